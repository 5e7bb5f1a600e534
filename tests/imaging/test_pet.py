import numpy as np
import pytest
from imaging.heads import miss_mm, moved, pose, stored_as

from adnipype.errors import ScanError
from adnipype.imaging import frames, pet
from adnipype.imaging.quality import check_pet
from adnipype.imaging.registration import FIELD_BOX
from adnipype.imaging.resample import NEAREST, grid_points, resample
from adnipype.imaging.targets import fdg_target, register_pet
from adnipype.imaging.templates import box, is_region, template
from adnipype.imaging.volume import Series, Volume
from adnipype.imaging.warp import Warp

FDG = moved(template("fdg"), pose(scale=0.9))
TRUE_WARP = Warp(grid_points(FDG.grid), template("fdg").affine)
PARCELS = resample(template("parcels"), template("fdg").grid, NEAREST).data


def normalized(scan, reference="brightest"):
    warp = register_pet(scan, fdg_target())
    image = pet.in_template_space(scan, warp)
    image = Volume(image.data / pet.reference_value(image, reference), image.affine)
    return image, check_pet(scan, warp, image, reference, [])


def with_data(data):
    return Volume(data.astype(np.float32), FDG.affine)


def test_the_brightest_thousandth_is_one_whatever_the_padding():
    image, verdict = normalized(FDG)
    assert verdict["status"] == "ok"
    assert np.sort(np.nan_to_num(image.data), axis=None)[-90:].mean() == pytest.approx(1)
    padded, _ = normalized(with_data(np.pad(FDG.data * 3000, [(0, 60)] * 3)))
    assert np.nanmean(np.abs(padded.data - image.data)) < 0.003


@pytest.mark.parametrize("reference", ["pons", "cerebellum", "brain"])
def test_a_reference_region_is_one(reference):
    means = pet.regional_means(normalized(FDG, reference)[0])
    assert means[reference] == pytest.approx(1, abs=1e-4)
    assert means["pons"] < 0.8 * means["frontal_L"]


@pytest.mark.parametrize("axes", ["RAS", "LAS", "PSR", "ILA"])
def test_a_lesion_on_the_left_stays_on_the_left(axes):
    lesion = is_region("temporal", side="L")[PARCELS]
    assert grid_points(FDG.grid)[lesion][:, 0].mean() < -20
    scan = with_data(FDG.data * (1 - 0.4 * lesion))
    image, verdict = normalized(stored_as(scan, axes))
    found, true = (pet.regional_means(image) for image in (image, pet.in_template_space(scan, TRUE_WARP)))
    assert found["temporal_L"] < 0.7 * found["temporal_R"]
    assert found["temporal_L"] / found["temporal_R"] == pytest.approx(
        true["temporal_L"] / true["temporal_R"], abs=0.025
    )
    assert verdict["status"] == "ok"


def test_severe_disease_is_no_reason_to_doubt_a_scan():
    ill = is_region("temporal", "parietal", "frontal")[PARCELS] & ~is_region("precentral", "postcentral")[PARCELS]
    assert normalized(with_data(FDG.data * (1 - 0.5 * ill)))[1]["status"] == "ok"


@pytest.mark.parametrize("filler", [0, np.nan])
def test_what_was_not_scanned_is_missing_and_bends_nothing(filler):
    data = FDG.data.copy()
    data[:, :, :14] = data[40, 50, 50] = filler
    image, whole = normalized(with_data(data))[0].data, normalized(FDG)[0].data
    assert np.isnan(image[20, 15, 3])
    assert np.isfinite(image[:, :, 8:]).all()
    assert np.abs(image - whole)[:, :, 8:].mean() < 0.005


@pytest.mark.parametrize("filler", [0, np.nan])
def test_a_cut_brain_fails(filler):
    data = FDG.data.copy()
    data[:, :, 62:] = filler
    verdict = normalized(with_data(data))[1]
    assert verdict["status"] == "failed"
    assert "of one lobe" in verdict["reasons"][0]


def test_a_cut_cerebellum_fails_only_as_the_reference():
    cut = Volume(FDG.data[:, :, 17:], FDG.affine @ pose(offset=(0, 0, 17)))
    assert normalized(cut)[1]["status"] != "failed"
    assert normalized(cut, "cerebellum")[1]["status"] == "failed"


def test_a_hot_spot_outside_the_brain_fails():
    data = FDG.data.copy()
    data[14:24, 92:102, 8:18] = 2
    assert "brightest" in normalized(with_data(data))[1]["reasons"][0]


def test_a_template_of_another_size_leads_to_our_space():
    target = pet.own_target(moved(template("fdg"), pose((8, 0, 0), (5, 9, -4), 0.85)))
    assert miss_mm(register_pet(FDG, target), pose(scale=0.9)) < 1


def test_a_pet_follows_its_t1():
    grid, t1_pose = box(4, *FIELD_BOX), pose((15, 0, -8), (100, -50, 20), 0.9)
    t1_warp = Warp(grid_points(grid), grid.affine).then(t1_pose)
    move = pose((-12, 6, 3), (-200, 40, 0))
    assert miss_mm(pet.register_through_t1(moved(FDG, move), t1_warp), move @ pose(scale=0.9)) < 0.5


@pytest.mark.parametrize("padded", [slice(32), slice(62, None)])
def test_padding_does_not_pull_a_pet_off_its_t1(padded):
    grid, data = box(4, *FIELD_BOX), FDG.data.copy()
    data[:, :, padded] = 0
    t1_warp = Warp(grid_points(grid), grid.affine).then(pose(scale=0.9))
    assert miss_mm(pet.register_through_t1(Volume(data, FDG.affine), t1_warp), pose(scale=0.9)) < 0.1


def flat_series(values, starts=None, durations=None):
    volumes = [Volume(np.full((2, 2, 2), value, np.float32), np.eye(4)) for value in values]
    return Series(volumes, starts and [60.0 * t for t in starts], durations and [60.0 * t for t in durations])


@pytest.mark.parametrize(
    ("series", "mean", "doubted"),
    [
        (flat_series([10, 11], [30, 40], [10, 30]), 10.75, False),
        (flat_series([10, 11, 12], [0, 10, 20], [10, 10, 10]), 11, False),  # timed from its own first frame
        (flat_series([1, 9, 10, 12, 20], [0, 5, 20, 40, 60], [5, 15, 20, 20, 30]), 34 / 3, False),  # 30 to 60 minutes
        (flat_series([1, 9, 10, 12], [0, 10, 30, 45]), 11, False),
        (flat_series([10, 12]), 11, False),
        (flat_series([1, 5, 10, 10, 10]), 10, True),
    ],
)
def test_late_frames_are_averaged_by_duration(series, mean, doubted):
    late, weights, doubts = frames.late_frames(series)
    np.testing.assert_allclose(frames.average(late, weights).data, mean, rtol=1e-5)
    assert bool(doubts) == doubted


def test_frames_without_duration_are_refused():
    with pytest.raises(ScanError, match="duration"):
        frames.late_frames(flat_series([1, 1], [30, 30], [0, 0]))


def test_motion_between_frames_is_undone():
    rng, poses = np.random.default_rng(0), [pose((4, 0, 2), (3, -2, 4)), np.eye(4), pose((-3, 2, 0), (-4, 1, 0))]
    noisy = [resample(moved(FDG, move), FDG.grid).data + rng.normal(0, 0.1, FDG.data.shape) for move in poses]
    for frame, move in zip(frames.realign([with_data(data) for data in noisy]), poses, strict=True):
        still = Warp(grid_points(FDG.grid), FDG.affine).then(frame.affine @ np.linalg.inv(FDG.affine) @ move)
        assert miss_mm(still, np.eye(4)) < 0.4
