"""The files in which scans, warps, priors and corrected images pass from one node to the next."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from nipype.interfaces.base import TraitedSpec

from adnipype.cohort.images import open_image, read_labels, read_series, read_volume, write_volume
from adnipype.errors import ScanError
from adnipype.imaging.bias import Levels
from adnipype.imaging.correction import Corrected
from adnipype.imaging.priors import LABEL_IMAGES, Priors
from adnipype.imaging.tissues import TISSUES
from adnipype.imaging.volume import Volume
from adnipype.imaging.warp import Warp
from adnipype.interfaces.base import made_file
from adnipype.interfaces.sharing import SharedReader

XFM = "the ITK displacement field that resamples the scan into template space"
_STEPS_PER_MM = 32

load_scan = SharedReader(read_volume)
load_labels = SharedReader(read_labels)


class XfmOutputs(TraitedSpec):
    xfm_file = made_file(XFM)


def save_scan(scan: Volume, path: Path) -> Path:
    return load_scan.written(write_volume(scan, path), _as_stored(scan))


def save_warp(warp: Warp, path: Path) -> Path:
    field = warp.to_itk()
    # Finer digits mean nothing, and would triple the size of the file.
    field = Volume(np.rint(field.data * _STEPS_PER_MM) / _STEPS_PER_MM, field.affine)
    return load_warp.written(write_volume(field, path, intent="vector"), Warp.from_itk(_as_stored(field)))


@SharedReader
def load_warp(path: str) -> Warp:
    components = read_series(path).frames
    if len(components) != 3:
        raise ScanError(f"{Path(path).name} is not an ITK displacement field")
    return Warp.from_itk(Volume(np.stack([part.data for part in components], axis=-1), components[0].affine))


def save_priors(priors: Priors, path: Path) -> Path:
    images = {name: getattr(priors, name) for name in Priors.names()}
    for name in images.keys() - LABEL_IMAGES:
        images[name] = (images[name] * 255 + 0.5).astype(np.uint8)
    np.savez(path, affine=priors.affine, **images)
    return load_priors.written(path, _unpacked(images, priors.affine))


@SharedReader
def load_priors(path: str) -> Priors:
    with np.load(path) as stored:
        return _unpacked(stored, stored["affine"])


def _unpacked(stored: Mapping[str, np.ndarray], affine: np.ndarray) -> Priors:
    images = {name: stored[name] if name in LABEL_IMAGES else stored[name] / np.float32(255) for name in Priors.names()}
    return Priors(affine=affine, **images)


@SharedReader
def load_volume(path: str) -> Volume:
    """A volume on the working grid, laid out in memory as the loops expect."""
    volume = read_volume(path)
    return Volume(np.ascontiguousarray(volume.data), volume.affine)


def save_corrected(corrected: Corrected, path: Path) -> Path:
    """The image, with a description in its header that holds its levels, noise and blur."""
    numbers = " ".join(f"{number:.6f}" for number in (*corrected.levels, corrected.noise, corrected.blur))
    write_volume(corrected.image, path, description=numbers)
    return load_volume.written(path, _as_stored(corrected.image))


@SharedReader
def load_corrected(path: str) -> Corrected:
    *levels, noise, blur = map(float, open_image(path).header["descrip"].item().split())
    return Corrected(load_volume(path), Levels(*levels), noise, blur)


def save_fractions(fractions: list[np.ndarray], affine: np.ndarray, folder: Path) -> list[Path]:
    volumes = {folder / f"{name}.nii": Volume(share, affine) for name, share in zip(TISSUES, fractions, strict=True)}
    return [load_volume.written(write_volume(volume, path), _as_stored(volume)) for path, volume in volumes.items()]


def _as_stored(volume: Volume) -> Volume:
    """A NIfTI header holds its affine in single precision."""
    return Volume(volume.data.astype(np.float32, copy=False), volume.affine.astype(np.float32).astype(float))
