"""The files in which scans, warps, priors and corrected images pass from one node to the next."""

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
from adnipype.interfaces.sharing import read_once

XFM = "the ITK displacement field that resamples the scan into template space"
_STEPS_PER_MM = 32

load_scan = read_once(read_volume)
load_labels = read_once(read_labels)


class XfmOutputs(TraitedSpec):
    xfm_file = made_file(XFM)


def save_warp(warp: Warp, path: Path) -> Path:
    field = warp.to_itk()
    # Finer digits mean nothing, and would triple the size of the file.
    return write_volume(
        Volume(np.rint(field.data * _STEPS_PER_MM) / _STEPS_PER_MM, field.affine), path, intent="vector"
    )


@read_once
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
    return path


@read_once
def load_priors(path: str) -> Priors:
    with np.load(path) as stored:
        images = {
            name: stored[name] if name in LABEL_IMAGES else stored[name] / np.float32(255) for name in Priors.names()
        }
        return Priors(affine=stored["affine"], **images)


@read_once
def load_volume(path: str) -> Volume:
    """A volume on the working grid, laid out in memory as the loops expect."""
    volume = read_volume(path)
    return Volume(np.ascontiguousarray(volume.data), volume.affine)


def save_corrected(corrected: Corrected, path: Path) -> Path:
    """The image, with a description in its header that holds its levels, noise and blur."""
    numbers = " ".join(f"{number:.6f}" for number in (*corrected.levels, corrected.noise, corrected.blur))
    return write_volume(corrected.image, path, description=numbers)


@read_once
def load_corrected(path: str) -> Corrected:
    *levels, noise, blur = map(float, open_image(path).header["descrip"].item().split())
    return Corrected(load_volume(path), Levels(*levels), noise, blur)


def save_fractions(fractions: list[np.ndarray], affine: np.ndarray, folder: Path) -> list[Path]:
    shares = zip(TISSUES, fractions, strict=True)
    return [write_volume(Volume(share, affine), folder / f"{name}.nii") for name, share in shares]
