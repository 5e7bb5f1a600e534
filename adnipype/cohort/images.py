"""Reading and writing image files. Whatever cannot be read raises ScanError with the cause."""

import json
import math
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from adnipype.cohort.files import PathLike, atomic_write, sidecar_of
from adnipype.cohort.orientation import world_affine
from adnipype.errors import ScanError
from adnipype.imaging.volume import Series, Volume

# A 0.4 mm T1 has 260 million voxels, and 60 PET frames of 400 x 400 x 109 have 1,050 million.
MAX_FRAME_VOXELS = 800_000_000
MAX_VOXELS = 4_000_000_000

_READ_ERRORS: Any = (OSError, ValueError, zlib.error, isal_zlib.error, HeaderDataError)


def read_volume(path: PathLike) -> Volume:
    """One 3-D image as float32, scaled, with its axes as they are stored."""
    image = open_image(path)
    if (count := _frame_count(image)) != 1:
        raise ScanError(f"{Path(path).name} holds {count} volumes, where one is expected")
    return _frames(image, Path(path))[0]


def read_labels(path: PathLike) -> Volume:
    """A mask or label image as integers. NaN is background."""
    volume = read_volume(path)
    values = np.nan_to_num(volume.data, copy=False)
    whole = np.rint(values)
    if np.abs(values - whole).max() > 1e-3:
        raise ScanError(f"{Path(path).name} holds fractions, so it is not a mask or a label image")
    small = whole.min() >= 0 and whole.max() <= 255
    return Volume(whole.astype(np.uint8 if small else np.int32), volume.affine)


def read_series(
    paths: PathLike | Sequence[PathLike], *, axes: str | None = None, timing: dict[str, Any] | None = None
) -> Series:
    """A PET scan from one 3-D or 4-D file, or from one file per frame, timed by the JSON sidecars.

    `axes` orients a header that states no orientation. `timing` stands in for the sidecars.
    """
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    images = [open_image(file) for file in files]
    if sum(math.prod(image.shape) for image in images) > MAX_VOXELS:
        raise ScanError(f"the {len(files)} frames hold more than the limit of {MAX_VOXELS:,} voxels")
    frames = [frame for image, file in zip(images, files, strict=True) for frame in _frames(image, file, axes)]
    timings = [_frame_times(fields) for fields in ([timing] if timing else map(own_timing, files))]
    starts, durations = ([value for times in timings for value in times[part]] for part in (0, 1))
    if len(frames) == 1 and (len(starts) > 1 or len(durations) > 1):
        return Series(frames)  # an average that kept the sidecar of its frames
    for name, values in (("FrameTimesStart", starts), ("FrameDuration", durations)):
        if values and len(values) != len(frames):
            raise ScanError(f"{files[0].name} has {len(frames)} frames, but {name} lists {len(values)}")
    order = np.argsort(starts, kind="stable") if starts else np.arange(len(frames))
    return Series(
        [frames[i] for i in order],
        [starts[i] for i in order] if starts else None,
        [durations[i] for i in order] if durations else None,
    )


def write_volume(volume: Volume, path: PathLike, *, intent: str | None = None, description: str = "") -> Path:
    """Save as `.nii` or `.nii.gz` in the data's own type. The same volume always gives the same bytes."""
    path = Path(path)
    data = volume.data.astype(np.uint8) if volume.data.dtype == bool else volume.data
    image = nib.Nifti1Image(data, volume.affine, dtype=data.dtype)
    image.set_sform(volume.affine, code="aligned")
    image.set_qform(volume.affine, code="aligned")
    if not np.allclose(image.get_qform(), volume.affine, atol=1e-2):
        image.set_qform(None)  # a qform cannot hold shear, and none is better than one that disagrees
    image.set_sform(volume.affine, code="aligned")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode()[:79]
    if intent:
        image.header.set_intent(intent)
    content = image.to_bytes()
    atomic_write(path, igzip.compress(content, compresslevel=1, mtime=0) if path.suffix == ".gz" else content)
    return path


def open_image(path: PathLike) -> Any:
    """The nibabel image, with its header checked and no voxel read."""
    path = Path(path)
    if re.search(r"\.i(\.hdr)?$", path.name, re.IGNORECASE):
        raise ScanError(f"{path.name} is HRRT Interfile, which is not supported: convert it to NIfTI")
    with _reading(path):
        if path.stat().st_size == 0:
            raise ScanError(f"{path.name} is empty")
        image: Any = nib.load(path, mmap=False)
        shape, kind = [int(n) for n in image.shape], image.get_data_dtype().kind
    size = " x ".join(map(str, shape))
    if len(shape) < 3 or min(shape[:3]) < 2 or min(shape) < 1:
        raise ScanError(f"{path.name} is not a volume: its size is {size}")
    if math.prod(shape[:3]) > MAX_FRAME_VOXELS or math.prod(shape) > MAX_VOXELS:
        raise ScanError(
            f"{path.name} is too large: {size} voxels, where the limit is "
            f"{MAX_FRAME_VOXELS:,} in a volume and {MAX_VOXELS:,} in all"
        )
    if kind not in "iuf":
        raise ScanError(f"{path.name} holds colours or complex numbers, not intensities")
    return image


def read_sidecar(path: Path) -> dict[str, Any]:
    """The contents of a JSON sidecar."""
    with _reading(path):
        content = json.loads(path.read_bytes())
    if not isinstance(content, dict):
        raise ScanError(f"{path.name} is not a JSON object")
    return content


def own_timing(image_path: Path) -> dict[str, Any]:
    """The frame times in the sidecar beside an image."""
    sidecar = sidecar_of(image_path)
    return timing_in(read_sidecar(sidecar)) if sidecar.exists() else {}


def timing_in(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: fields[key] for key in ("FrameTimesStart", "FrameDuration", "InjectionStart") if key in fields}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ScanError:
        raise
    except ImageFileError as error:
        raise ScanError(f"{path.name} is damaged, or is not a NIfTI, Analyze or MGZ image") from error
    except EOFError as error:
        raise ScanError(f"{path.name} is truncated") from error
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise ScanError(f"{path.name} cannot be read: {cause}") from error


def _frame_count(image: Any) -> int:
    return math.prod(int(n) for n in image.shape[3:])


def _frames(image: Any, path: Path, axes: str | None = None) -> list[Volume]:
    affine = world_affine(image, path, axes).affine
    proxy = image.dataobj
    source = Path(image.file_map["image"].filename)
    frames = []
    opener: Any = igzip.open if source.suffix.lower() in (".gz", ".mgz") else open
    with _reading(source), opener(source, "rb") as stream:
        stream.seek(proxy.offset)
        for _ in range(_frame_count(image)):
            stored = np.empty(math.prod(int(n) for n in image.shape[:3]), proxy.dtype)
            if stream.readinto(stored.view(np.uint8)) < stored.nbytes:
                raise EOFError
            data = stored.astype(np.float32, copy=False).reshape(image.shape[:3], order="F")
            if (proxy.slope, proxy.inter) != (1, 0):
                data *= np.float32(proxy.slope)
                data += np.float32(proxy.inter)
            if stored.dtype.kind == "f":
                data[np.isinf(data)] = np.nan
            frames.append(Volume(data, affine))
        stream.read(1 << 20)  # gzip verifies its checksum only at the end
    return frames


def _frame_times(fields: dict[str, Any]) -> tuple[list[float], list[float]]:
    """Frame starts from injection and durations, in seconds. Either is empty where it is not stated."""
    try:
        starts, lengths = (np.array(fields.get(key, []), float).ravel() for key in ("FrameTimesStart", "FrameDuration"))
        # BIDS counts both the frames and the injection from TimeZero.
        return (starts - float(fields.get("InjectionStart") or 0)).tolist(), lengths.tolist()
    except (TypeError, ValueError) as error:
        raise ScanError("the frame times in the JSON sidecar are not numbers") from error
