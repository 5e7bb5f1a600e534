"""DICOM and ECAT, written here with pydicom and nibabel, through the real dcm2niix."""

import json

import nibabel as nib
import numpy as np
import pydicom
import pytest
from nibabel import ecat
from pydicom import uid

from adnipype.cli import main
from adnipype.cohort.images import read_series, read_volume
from adnipype.cohort.staging import stage
from adnipype.cohort.study import read_study
from adnipype.errors import ScanError

VALUES = np.random.default_rng(0).uniform(0, 1000, (12, 10, 8)) * np.arange(1, 9)
RAS = np.array([[2.0, 0, 0, -10], [0, 3, 0, -20], [0, 0, 4, 5], [0, 0, 0, 1]])


def write_dicom(folder, frames, affine=RAS, *, modality="PT", tracer="Fluorodeoxyglucose", series=1, suffix=".dcm"):
    """Axial slices with a slope each, in files whose names are not in order."""
    folder.mkdir(parents=True, exist_ok=True)
    lps = np.diag([-1, -1, 1, 1]) @ affine
    sizes = np.linalg.norm(lps[:3, :3], axis=0)
    depth = frames[0].shape[2]
    for time, frame in enumerate(frames):
        for z in range(depth):
            number = time * depth + z + 1
            ds = pydicom.Dataset()
            ds.file_meta = pydicom.dataset.FileMetaDataset()
            ds.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            ds.SOPClassUID = uid.PositronEmissionTomographyImageStorage if modality == "PT" else uid.MRImageStorage
            ds.StudyInstanceUID, ds.SeriesInstanceUID = "1.2.3", f"1.2.3.{series}"
            ds.SOPInstanceUID = f"1.2.3.{series}.{number}"
            ds.PatientName, ds.PatientBirthDate, ds.PatientID = "Nemo^Quentin", "19310207", "Nemo"
            ds.ImageComments = ds.SeriesDescription = ds.ProtocolName = "Nemo 19310207"
            ds.Modality, ds.Manufacturer, ds.ImageType = modality, "SIEMENS", ["ORIGINAL", "PRIMARY"]
            ds.SeriesNumber, ds.InstanceNumber, ds.AcquisitionNumber = series, number, time + 1
            ds.StudyDate = ds.SeriesDate = ds.AcquisitionDate = "20100102"
            ds.StudyTime = ds.SeriesTime = "103000"
            ds.AcquisitionTime = f"10{30 + 5 * time}00"
            if modality == "PT":
                ds.ActualFrameDuration, ds.FrameReferenceTime = 300_000, 150_000 + 300_000 * time
                ds.NumberOfSlices, ds.NumberOfTimeSlices, ds.ImageIndex = depth, len(frames), number
                drug = pydicom.Dataset()
                drug.Radiopharmaceutical, drug.RadiopharmaceuticalStartTime = tracer, "100000"
                ds.RadiopharmaceuticalInformationSequence = [drug]
            ds.ImageOrientationPatient = [f"{v:.8f}" for v in (lps[:3, :2] / sizes[:2]).T.ravel()]
            ds.ImagePositionPatient = [f"{v:.5f}" for v in (lps @ [0, 0, z, 1])[:3]]
            ds.PixelSpacing, ds.SliceThickness = [f"{sizes[1]:.5f}", f"{sizes[0]:.5f}"], f"{sizes[2]:.5f}"
            ds.RescaleSlope, ds.RescaleIntercept = f"{max(frame[..., z].max(), 1) / 30000:.8g}", 0
            stored = np.rint(frame[..., z].T / float(ds.RescaleSlope)).astype("<i2")
            ds.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
            ds.save_as(folder / f"{series}{number * 7919 % 10007:05}{suffix}", enforce_file_format=True)


def staged(tmp_path):
    (scan,) = read_study(tmp_path / "in").kept
    return stage(scan, tmp_path / "scratch")


def assert_same_place(volume, expected):
    image = nib.as_closest_canonical(nib.Nifti1Image(volume.data, volume.affine))
    np.testing.assert_allclose(image.affine, RAS, atol=1e-3)
    np.testing.assert_allclose(image.get_fdata(), expected, atol=expected.max() * 1e-4)


@pytest.mark.parametrize(("modality", "name", "suffix"), [("PT", "fdg", ".dcm"), ("MR", "mprage", "")])
def test_dicom_keeps_each_slices_scale_and_left_and_right(tmp_path, modality, name, suffix):
    write_dicom(tmp_path / "in" / "p [1] é" / name, [VALUES], modality=modality, suffix=suffix)
    files, placement = staged(tmp_path)
    assert_same_place(read_volume(*files), VALUES)
    assert placement.left_right_verified


def test_dynamic_dicom_keeps_its_frames_and_their_times(tmp_path):
    write_dicom(tmp_path / "in/p1/fdg", [VALUES, 2 * VALUES, 3 * VALUES])
    series = read_series(staged(tmp_path).files)
    assert_same_place(series.frames[2], 3 * VALUES)
    assert series.durations_s == [300] * 3
    assert series.starts_s == [0, 300, 600]  # from the start of the series: DICOM has no reliable time of injection


@pytest.mark.parametrize(
    ("options", "cause"), [({"tracer": "Florbetapir"}, "not FDG"), ({"modality": "MR"}, "are MR, not PT")]
)
def test_the_header_overrules_the_folders_name(tmp_path, options, cause):
    write_dicom(tmp_path / "in/p1/pet", [VALUES], **options)
    with pytest.raises(ScanError, match=cause):
        staged(tmp_path)


def test_two_series_in_one_folder_are_refused(tmp_path):
    for series in (1, 2):
        write_dicom(tmp_path / "in/p1/pet", [VALUES], series=series)
    with pytest.raises(ScanError, match="2 DICOM series"):
        staged(tmp_path)


@pytest.mark.parametrize(("instance", "kept"), [(4, None), (4, 0), (4, 0.9), (8, 0.9), (8, 0)])
def test_a_lost_or_cut_slice_fails_the_scan(tmp_path, instance, kept):
    write_dicom(tmp_path / "in/p1/fdg", [VALUES])
    (path,) = (p for p in (tmp_path / "in/p1/fdg").iterdir() if pydicom.dcmread(p).InstanceNumber == instance)
    if kept is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(ScanError, match=r"slices|damaged"):
        staged(tmp_path)


def test_ecat_is_read_and_says_that_left_and_right_are_unverified(tmp_path):
    main_header = ecat.EcatHeader()
    main_header["num_frames"], main_header["file_type"], main_header["ecat_calibration_factor"] = 1, 7, 1
    main_header["patient_name"] = b"Nemo"
    directory = np.zeros((32, 4), ">i4")
    directory[:2] = [30, 2, 0, 1], [0x1010001, 3, 3 + VALUES.size * 2 // 512 + 1, 1]
    frame = np.zeros((), ecat.subhdr_dtype.newbyteorder(">"))
    frame["data_type"], frame["num_dimensions"], frame["scale_factor"], frame["frame_duration"] = 6, 3, 0.5, 300_000
    for axis, count, centimetres in zip("xyz", VALUES.shape, (0.2, 0.3, 0.4), strict=True):
        frame[f"{axis}_dimension"], frame[f"{axis}_pixel_size"] = count, centimetres
    stored = np.rint(VALUES * 2).astype(">i2")
    blocks = [main_header.as_byteswapped(">").binaryblock, directory.tobytes(), frame.tobytes(), stored.tobytes("F")]
    (tmp_path / "in").mkdir()
    (tmp_path / "in/p1.v").write_bytes(b"".join(block + bytes(-len(block) % 512) for block in blocks))
    files, placement = staged(tmp_path)
    volume = read_series(files).frames[0]
    np.testing.assert_allclose(np.sort(volume.data, None), np.sort(stored, None) / 2)
    np.testing.assert_allclose(volume.voxel_mm, [2, 3, 4], rtol=1e-5)
    assert not placement.left_right_verified


def test_no_name_or_birth_date_reaches_an_output(tmp_path, pets, measured, capfd):
    scan = nib.as_closest_canonical(nib.load(next(pets.glob("sub-*/pet/*.nii.gz"))))
    write_dicom(tmp_path / "in/p1/fdg", [scan.get_fdata().clip(0)], scan.affine)
    write_dicom(tmp_path / "in/p2/fdg", [VALUES], tracer="Florbetapir")
    assert main(["run", str(tmp_path / "in"), str(tmp_path / "out"), "-v"]) == 1
    assert json.loads((tmp_path / "out/sub-p1/pet/sub-p1_record.json").read_text())["status"] == "ok"
    contents = ["".join(capfd.readouterr()).encode()]
    for path in filter(lambda path: path.is_file(), (tmp_path / "out").rglob("*")):
        with nib.openers.Opener(path) as stream:
            contents += [path.name.encode(), stream.read()]
    assert len(contents) > 20
    assert not [
        word for word in (b"Nemo 1", b"Nemo_", b"Quentin", b"19310207", b"1931-02") if word in b" ".join(contents)
    ]
