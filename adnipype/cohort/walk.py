"""Finding the images under a folder, by their names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from adnipype.cohort.files import IMAGE_SUFFIX, stem
from adnipype.cohort.names import natural_order
from adnipype.cohort.outputs import written_by

_DICOM_SUFFIX = re.compile(r"\.(dcm|ima|dicom)$", re.IGNORECASE)
_NO_SUFFIX = re.compile(r"[^.]*(\.\d+)*")
_ADNI_IMAGE = re.compile(r"_I(\d+)\.\w+$")


class Found(NamedTuple):
    """An image file, or a folder that is one DICOM series or cannot be listed."""

    path: Path
    files: list[Path]
    format: str = "image"
    error: str = ""


def walk(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Found]:
    """Every image under `folder`, in a fixed order. Links are followed; hidden files and our outputs are not seen."""
    real = folder.resolve()
    if real in _above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing if not entry.name.startswith("."))
    except OSError as error:
        yield Found(folder, [], error=f"the folder cannot be read: {error.strerror}")
        return
    names = [name for name, is_folder in entries if not is_folder]
    if _above and "dataset_description.json" in names and written_by(folder):
        return
    yield from _images(folder, names)
    yield from _dicom_series(folder, names)
    for name, is_folder in entries:
        if is_folder and name != "__MACOSX":
            yield from walk(folder / name, _above | {real})


def single(path: Path) -> Found:
    """The image in one named file."""
    if _DICOM_SUFFIX.search(path.name):
        return Found(path, [path], "dicom")
    return Found(path, [path], "ecat" if path.suffix.lower() == ".v" else "image")


def _images(folder: Path, names: list[str]) -> Iterator[Found]:
    """A header and its data file count once."""
    images = sorted(filter(IMAGE_SUFFIX.search, names), key=natural_order)
    headers = {stem(Path(name)) for name in images if re.search(r"\.hdr(\.gz)?$", name, re.IGNORECASE)}
    for name in images:
        if not (re.search(r"\.(img(\.gz)?|i)$", name, re.IGNORECASE) and stem(Path(name)) in headers):
            yield single(folder / name)


def _dicom_series(folder: Path, names: list[str]) -> Iterator[Found]:
    slices = list(filter(_DICOM_SUFFIX.search, names))
    bare = [name for name in names if _NO_SUFFIX.fullmatch(name) and name != "DICOMDIR"] if not slices else []
    if bare and _is_dicom(folder / bare[len(bare) // 2]):
        slices = bare
    by_image = defaultdict(list)
    for name in slices:
        by_image[match[1] if (match := _ADNI_IMAGE.search(name)) else ""].append(folder / name)
    for files in by_image.values():
        yield Found(folder if len(by_image) == 1 else files[0], files, "dicom")


def _is_dicom(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as stream:
        return stream.read(132)[128:] == b"DICM"
