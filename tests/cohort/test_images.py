import gzip
import json
import tracemalloc

import nibabel as nib
import numpy as np
import pytest

from adnipype.cohort.images import open_image, read_labels, read_series, read_volume, write_volume
from adnipype.cohort.orientation import world_affine
from adnipype.errors import ScanError
from adnipype.imaging.volume import Volume

DATA = np.random.default_rng(0).uniform(0, 100, (6, 7, 8)).astype(np.float32)
AFFINE = np.array([[0, 0, -1.5, 10], [2, 0, 0, -20], [0, 1, 0, 30], [0, 0, 0, 1.0]])


def save(path, data=DATA, affine=AFFINE, kind=nib.Nifti1Image):
    nib.save(kind(data, affine), path)
    return path


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.nii", nib.Nifti1Image), ("a.nii.gz", nib.Nifti2Image), ("a.mgz", nib.MGHImage), ("a.hdr", nib.Nifti1Pair)],
)
def test_formats_give_the_same_volume(tmp_path, name, kind):
    volume = read_volume(save(tmp_path / name, kind=kind))
    np.testing.assert_array_equal(volume.data, DATA)
    np.testing.assert_allclose(volume.affine, AFFINE, atol=1e-5)


def test_scaled_big_endian_integers_and_a_trailing_axis(tmp_path):
    image = nib.Nifti1Image(DATA[..., None], AFFINE, nib.Nifti1Header(endianness=">"), dtype=np.int16)
    nib.save(image, tmp_path / "a.nii")
    assert nib.load(tmp_path / "a.nii").dataobj.slope != 1
    volume = read_volume(tmp_path / "a.nii")
    assert volume.data.dtype == np.float32
    np.testing.assert_allclose(volume.data, DATA, atol=0.01)


def test_nan_and_infinity_are_outside_the_field_of_view(tmp_path):
    data = DATA.copy()
    data[0, 0, :2] = np.nan, np.inf
    assert np.isnan(read_volume(save(tmp_path / "a.nii", data)).data).sum() == 2


@pytest.mark.parametrize(
    ("sform_code", "qform", "expected", "verified", "note"),
    [
        (1, AFFINE, "sform", True, ""),
        (1, nib.affines.from_matvec(np.eye(3), [25, 0, 0]) @ AFFINE, "sform", True, "differ by 25 mm"),
        (1, np.diag([-1, 1, 1, 1]) @ AFFINE, "sform", False, "mirrors"),
        (0, np.diag([-1, 1, 1, 1]) @ AFFINE, "qform", True, ""),
    ],
)
def test_the_sform_wins_when_it_is_set(tmp_path, sform_code, qform, expected, verified, note):
    image = nib.Nifti1Image(DATA, None)
    image.header.set_sform(AFFINE, sform_code)
    image.header.set_qform(qform, 1)
    nib.save(image, path := tmp_path / "a.nii")
    np.testing.assert_allclose(read_volume(path).affine, AFFINE if expected == "sform" else qform, atol=1e-4)
    placement = world_affine(open_image(path), path)
    assert placement.left_right_verified == verified
    assert note in placement.note if note else not placement.note


def test_metres_become_millimetres(tmp_path):
    image = nib.Nifti1Image(DATA, np.diag([0.002, 0.002, 0.002, 1]))
    image.header.set_xyzt_units("meter")
    nib.save(image, tmp_path / "a.nii")
    np.testing.assert_allclose(read_volume(tmp_path / "a.nii").voxel_mm, 2, rtol=1e-5)


def test_analyze_cannot_vouch_for_left_and_right(tmp_path):
    path = save(tmp_path / "a.hdr", affine=np.diag([-1, 2, 3, 1]), kind=nib.AnalyzeImage)
    np.testing.assert_array_equal(read_volume(path.with_suffix(".img")).data, DATA)
    assert "left and right unverified" in world_affine(open_image(path), path).note
    frame = read_series(path, axes="PIR").frames[0]
    assert nib.aff2axcodes(frame.affine) == ("P", "I", "R")
    np.testing.assert_allclose(frame.voxel_mm, [1, 2, 3])


def test_oasis_sagittal_analyze_is_recognized(tmp_path):
    data = np.zeros((256, 256, 160, 1), np.uint8)
    path = save(tmp_path / "OAS1_9999_MR1_mpr_n4_anon_sbj_111.hdr", data, np.eye(4), nib.AnalyzeImage)
    assert nib.aff2axcodes(world_affine(open_image(path), path).affine) == ("A", "S", "L")


def test_frames_are_ordered_by_time_and_counted_from_injection(tmp_path):
    for name, start in (("a", 600), ("b", 300)):
        save(tmp_path / f"{name}.nii", DATA + start)
        times = {"FrameTimesStart": [start], "FrameDuration": [start / 2], "InjectionStart": -1500}
        (tmp_path / f"{name}.json").write_text(json.dumps(times))
    series = read_series([tmp_path / "a.nii", tmp_path / "b.nii"])
    assert (series.starts_s, series.durations_s) == ([1800, 2100], [150, 300])
    np.testing.assert_array_equal(series.frames[0].data, DATA + 300)


def test_four_dimensions(tmp_path):
    path = save(tmp_path / "a.nii.gz", np.stack([DATA, 2 * DATA], axis=3))
    np.testing.assert_array_equal(read_series(path).frames[1].data, 2 * DATA)
    with pytest.raises(ScanError, match="2 volumes"):
        read_volume(path)
    (tmp_path / "a.json").write_text('{"FrameDuration": [1, 2, 3]}')
    with pytest.raises(ScanError, match="2 frames, but FrameDuration lists 3"):
        read_series(path)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mgz"])
@pytest.mark.parametrize(("kept", "cause"), [(0, "empty"), (0.01, "damaged|truncated"), (0.8, "truncated")])
def test_a_cut_file_is_named_with_the_cause(tmp_path, name, kept, cause):
    path = save(
        tmp_path / name,
        np.tile(DATA, (2, 2, 2)) + np.arange(16, dtype="f4"),
        kind=nib.MGHImage if "mgz" in name else nib.Nifti1Image,
    )
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(ScanError, match=f"{name} is ({cause})"):
        read_volume(path)


def test_a_changed_byte_in_a_compressed_file_is_noticed(tmp_path):
    big = np.tile(DATA, (6, 6, 6))
    content = bytearray(gzip.compress(nib.Nifti1Image(big, AFFINE).to_bytes(), compresslevel=0))
    content[-100] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(ScanError, match="cannot be read"):
        read_volume(tmp_path / "a.nii.gz")


def test_hrrt_is_refused_by_name(tmp_path):
    (tmp_path / "a.i.hdr").write_text("!INTERFILE")
    with pytest.raises(ScanError, match="HRRT Interfile"):
        read_series(tmp_path / "a.i.hdr")


@pytest.mark.parametrize(
    ("shape", "refused"),
    [((2000, 2000, 2000), True), ((256, 256, 207, 600), True), ((640, 640, 640), False), ((400, 400, 109, 60), False)],
)
def test_the_size_limit_needs_only_the_header(tmp_path, shape, refused):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    (path := tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    if not refused:
        assert open_image(path).shape == shape
        return
    tracemalloc.start()
    with pytest.raises(ScanError, match="too large"):
        read_series(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_labels_must_be_whole_numbers(tmp_path):
    assert read_labels(save(tmp_path / "a.nii", np.rint(DATA) * 20)).data.max() == np.rint(DATA).max() * 20
    with pytest.raises(ScanError, match="fractions"):
        read_labels(save(tmp_path / "b.nii"))


def test_written_files_are_reproducible_and_consistent(tmp_path):
    first, second = (write_volume(Volume(DATA.astype(np.int16), AFFINE), tmp_path / f"{n}.nii.gz") for n in "ab")
    assert first.read_bytes() == second.read_bytes()
    image = nib.load(first)
    assert image.get_data_dtype() == np.int16
    np.testing.assert_allclose(image.get_qform(coded=True)[0], image.get_sform(coded=True)[0], atol=1e-5)
    sheared = AFFINE + np.diag([0.3, 0, 0, 0])
    image = nib.load(write_volume(Volume(DATA, sheared), tmp_path / "c.nii"))
    assert image.header["qform_code"] == 0
    np.testing.assert_allclose(image.affine, sheared, atol=1e-6)
