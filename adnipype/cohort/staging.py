"""Turning a scan as it is stored into files that the workflows read. The originals are only read."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import dcm2niix

from adnipype.cohort.bids import stated_tracer
from adnipype.cohort.files import write_json
from adnipype.cohort.images import open_image, own_timing, read_series, read_sidecar, timing_in, write_volume
from adnipype.cohort.names import PET, natural_order, tracer_objection
from adnipype.cohort.orientation import Placement, world_affine
from adnipype.cohort.scan import Scan
from adnipype.errors import ScanError

_DCM2NIIX_FAILURES = {
    1: "a file is damaged, or of a kind that it does not know",
    2: "no file holds an image",
    4: "a file is damaged",
    8: "some of the files could not be converted",
    10: "slices are missing",
}


class ConversionError(ScanError):
    """dcm2niix failed. The fault may not be the scan's, since a full disk looks the same."""


class Staged(NamedTuple):
    files: list[Path]
    placement: Placement


def stage(scan: Scan, scratch: Path, axes: str | None = None) -> Staged:
    """The scan's files, or copies in `scratch` where the format, the orientation or the timing needs it."""
    files = scan.files if scan.format == "image" else _convert(scan, scratch)
    placement = world_affine(open_image(files[0]), files[0], axes)
    if scan.format == "ecat":
        placement = Placement(placement.affine, False, "ECAT states no orientation: left and right unverified")
    if scan.modality != PET and len(files) > 1:
        raise ScanError(f"the scan is {len(files)} images, where one is expected")
    if (axes and not placement.stated) or (scan.timing and scan.timing != own_timing(files[0])):
        series = read_series(files, axes=axes, timing=scan.timing)
        if scan.modality != PET and len(series.frames) > 1:
            raise ScanError(f"{files[0].name} holds {len(series.frames)} volumes, where one is expected")
        files = [write_volume(frame, scratch / f"frame{i}.nii") for i, frame in enumerate(series.frames)]
        times = {"FrameTimesStart": series.starts_s, "FrameDuration": series.durations_s}
        for i, file in enumerate(files):
            write_json({key: [values[i]] for key, values in times.items() if values}, file.with_suffix(".json"))
    return Staged(files, placement)


def _convert(scan: Scan, scratch: Path) -> list[Path]:
    """Of the headers, only the geometry and the frame times go further: the rest may name the patient."""
    source, target = scratch / "stored", scratch / "converted"
    source.mkdir(parents=True)
    target.mkdir()
    # Short neutral names: dcm2niix cuts long paths, and would take in a folder's other series.
    suffix = ".v" if scan.format == "ecat" else ".dcm"
    links = [source / f"{number:06}{suffix}" for number in range(len(scan.files))]
    for link, file in zip(links, scan.files, strict=True):
        link.symlink_to(file)
    for item in links if scan.format == "ecat" else [source]:
        options = ["-g", "i", "-b", "y", "-ba", "y", "-z", "n", "-c", "", "-f", f"{item.stem}_%s", "-o", target.name]
        done = subprocess.run([dcm2niix.bin, *options, item.relative_to(scratch)], cwd=scratch, capture_output=True)
        if done.returncode:
            cause = _DCM2NIIX_FAILURES.get(done.returncode, f"it ended with status {done.returncode}")
            raise ConversionError(f"dcm2niix cannot convert this {scan.format.upper()} scan: {cause}")
    images = sorted(target.glob("*.nii"), key=lambda path: natural_order(path.name))
    if not images or any("_Eq" in image.name for image in images):
        raise ConversionError("slices are missing, damaged or unevenly spaced")
    headers = [
        read_sidecar(image.with_suffix(".json")) if image.with_suffix(".json").exists() else {} for image in images
    ]
    if scan.format == "dicom":
        _check_series(scan, images, headers)
    for image, header in zip(images, headers, strict=True):
        if scan.modality == PET and (objection := tracer_objection([], stated_tracer(header))):
            raise ScanError(objection)
        write_json(timing_in(header), image.with_suffix(".json"))
    return images


def _check_series(scan: Scan, images: list[Path], headers: list[dict]) -> None:
    expected = "PT" if scan.modality == PET else "MR"
    if other := {str(header.get("Modality")) for header in headers} & ({"PT", "MR", "CT"} - {expected}):
        raise ScanError(f"the DICOM files are {min(other)}, not {expected}")
    shapes = [open_image(image).shape for image in images]
    starts = {str(header.get("FrameTimesStart") or header.get("AcquisitionTime")) for header in headers}
    frames = scan.modality == PET and len(set(shapes)) == 1 and len(shapes[0]) == 3 and len(starts) == len(images)
    if len(images) > 1 and not frames:
        raise ScanError(f"the folder holds {len(images)} DICOM series: give each its own folder")
    slices = sum(shape[2] * (shape[3] if len(shape) > 3 else 1) for shape in shapes)
    if slices < len(scan.files):
        raise ConversionError(f"only {slices} of the {len(scan.files)} DICOM files are usable slices")
