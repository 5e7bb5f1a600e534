import numpy as np
import pytest
from imaging.heads import miss_mm, moved, pose, stored_as
from nibabel.affines import apply_affine

from adnipype.errors import ScanError
from adnipype.imaging import cosine
from adnipype.imaging.descent import minimize
from adnipype.imaging.filters import smooth
from adnipype.imaging.registration import FIELD_BOX, Pyramid
from adnipype.imaging.resample import grid_points, sample
from adnipype.imaging.similarity import Mismatch
from adnipype.imaging.targets import fdg_target, is_stripped, register_pet, register_t1
from adnipype.imaging.templates import PET_GRID, box, lattice, template
from adnipype.imaging.volume import Volume
from adnipype.imaging.warp import Warp

FDG = template("fdg")


def waves(points, size=3):
    """A smooth displacement that is no cosine of the basis."""
    return points + size * np.sin(points[..., [1, 2, 0]] / 17 + [0.3, 1.1, 2.0])


@pytest.mark.parametrize("seed", range(4))
def test_a_head_is_found_wherever_the_header_puts_it(seed):
    rng = np.random.default_rng(seed)
    truth = pose(rng.uniform(-1, 1, 3) * (30, 12, 12), rng.uniform(-400, 400, 3), rng.uniform(0.82, 1, 3))
    assert miss_mm(register_pet(moved(FDG, truth), fdg_target()), truth) < 0.7


@pytest.mark.parametrize("degrees", [(180, 0, 0), (90, 0, 90), (130, 40, -70)])
def test_a_head_is_found_any_way_up(degrees):
    assert miss_mm(register_pet(moved(FDG, pose(degrees)), fdg_target()), pose(degrees)) < 0.7


def test_a_known_warp_is_undone():
    warp = register_pet(Volume(sample(FDG, waves(grid_points(FDG.grid))), FDG.affine), fdg_target())
    points = lattice("brain")
    left = np.linalg.norm(waves(warp(points)) - points, axis=1).mean()
    by_affine_alone = np.linalg.norm(waves(apply_affine(warp.matrix, points)) - points, axis=1).mean()
    assert left < 1
    assert by_affine_alone > 3
    assert warp.volume_change().data.min() > 0


def test_axis_order_and_units_change_nothing():
    scan = moved(FDG, pose((10, 0, 5), scale=0.9))
    warp = register_pet(scan, fdg_target())
    np.testing.assert_allclose(register_pet(stored_as(scan, "SLP"), fdg_target()).points, warp.points, atol=0.05)
    for unit in (1e-6, 1e7):
        other = register_pet(Volume(scan.data * np.float32(unit), scan.affine), fdg_target())
        assert np.abs(other.points - warp.points).mean() < 0.05


def test_the_mismatch_has_the_gradient_that_it_reports():
    mismatch = Mismatch(fdg_target().level(4.0), Pyramid(FDG, 4.0)[4.0], pose((4, 0, 3), (2, -1, 1)))
    direction = waves(mismatch.points, 0.1).astype(np.float32) - mismatch.points
    measured = (mismatch(mismatch.points + direction)[0] - mismatch(mismatch.points - direction)[0]) / 2
    assert np.vdot(mismatch(mismatch.points)[1], direction) == pytest.approx(measured, rel=0.03)


def test_the_barrier_against_folding_has_the_gradient_that_it_reports():
    field, direction = np.random.default_rng(0).normal(0, 1.5, (2, 3, 6, 7, 8)).astype(np.float32)
    gradient = np.zeros_like(field)
    assert cosine._resist_squeezing(field, 2.0, 1.0, gradient) > 0
    up, down = (cosine._resist_squeezing(field + h * direction, 2.0, 1.0, np.zeros_like(field)) for h in (2e-3, -2e-3))
    assert np.vdot(gradient, direction) == pytest.approx((up - down) / 4e-3, rel=0.02)


def test_descent_finds_the_bottom_of_a_narrow_valley():
    curvature = np.logspace(0, 2, 10)
    found = minimize(lambda x: (curvature @ (x - 1) ** 2, 2 * curvature * (x - 1)), np.zeros(10), 80, 0.5, 1e-12)
    np.testing.assert_allclose(found, 1, atol=1e-3)


@pytest.fixture(scope="module")
def wavy():
    grid = box(2, *FIELD_BOX)
    return Warp(waves(grid_points(grid), 9).astype(np.float32), grid.affine).then(pose((20, 5, 0), (200, 0, -90), 0.9))


def test_the_inverse_leads_back(wavy):
    back = wavy.inverse(PET_GRID._replace(affine=wavy.matrix @ PET_GRID.affine))
    points = lattice("brain")[np.abs(lattice("brain") - [0, -16, 8]).max(axis=1) < 50]
    assert np.abs(back(wavy(points)) - points).max() < 0.1


def test_an_itk_field_is_in_lps_and_reads_back(wavy):
    grid = box(8, *FIELD_BOX)
    field = Warp(grid_points(grid), grid.affine).then(pose(offset=(1, 2, 3))).to_itk()
    assert field.data.shape == (*grid.shape, 1, 3)
    np.testing.assert_allclose(field.data[5, 5, 5, 0], [-1, -2, 3], atol=1e-4)
    np.testing.assert_allclose(Warp.from_itk(wavy.to_itk()).points, wavy.points, atol=1e-3)


def test_whole_heads_are_told_from_stripped_ones():
    head = template("t1")
    assert not is_stripped(head, np.eye(4))
    assert is_stripped(Volume(head.data * template("brain").data, head.affine), np.eye(4))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.zeros((60, 60, 60)), "blank"),
        (np.full((60, 60, 60), np.nan), "blank"),
        (np.ones((60, 60, 3)).cumsum(axis=0), "too few"),
        (np.random.default_rng(0).random((60, 70, 60)), "does not look like"),
        (np.pad(np.ones((30, 30, 30)), 15), "does not look like"),
    ],
)
def test_what_is_no_brain_is_refused(data, cause):
    with pytest.raises(ScanError, match=cause):
        register_pet(Volume(data.astype(np.float32), np.diag([3.0, 3, 3, 1])), fdg_target())


def test_each_modality_refuses_the_other():
    with pytest.raises(ScanError, match="T1-weighted"):
        register_t1(FDG)
    with pytest.raises(ScanError, match="FDG"):
        register_pet(smooth(template("t1"), 2, voxel_mm=2), fdg_target())


@pytest.mark.parametrize("voxel_mm", [0.002, 0.2, 20])
def test_a_wrong_voxel_size_is_refused(voxel_mm):
    with pytest.raises(ScanError):
        register_pet(Volume(FDG.data, np.diag([voxel_mm] * 3 + [1.0])), fdg_target())
