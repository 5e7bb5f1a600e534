"""From a raw T1 to a clean image on the working grid, in units of tissue."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adnipype.errors import ScanError
from adnipype.imaging.bias import Levels, fit_bias
from adnipype.imaging.denoise import denoise, noise_level
from adnipype.imaging.filters import blur_to, gaussian
from adnipype.imaging.priors import Priors
from adnipype.imaging.registration import usable
from adnipype.imaging.resample import CUBIC, NEAREST, corners, crop, resample
from adnipype.imaging.volume import Volume

_EVERY_OTHER = np.s_[::2, ::2, ::2]
_LEAST_CONTRAST = 0.04


@dataclass(frozen=True)
class Corrected:
    """A denoised image without its bias field, in which white matter is 1."""

    image: Volume
    levels: Levels
    noise: float  # before denoising

    @cached_property
    def tone(self) -> np.ndarray:
        """Intensity on a scale where CSF is 0, GM 1 and WM 2, so that a half is an even mixture."""
        csf, gm, wm = self.levels
        above = self.image.data - np.float32(gm)
        return 1 + above * np.where(above > 0, np.float32(1 / (wm - gm)), np.float32(1 / (gm - csf)))


def correct(scan: Volume, priors: Priors) -> Corrected:
    scan = blur_to(usable(crop(scan, corners(priors.grid))), 1.0)
    deep_white = Volume((gaussian(priors.wm, 2) > 0.9).view(np.uint8), priors.affine)
    uniform = (resample(deep_white, scan.grid, NEAREST).data > 0) & (scan.data > 0)
    if not uniform.any():
        raise ScanError("The image is empty where the white matter should be.")
    # Noise is removed on the scanner's own grid, where it is independent from voxel to voxel.
    scan = Volume(scan.data / np.median(scan.data[uniform]), scan.affine)
    noise = max(noise_level(scan.data, uniform), 1e-3)
    image = resample(Volume(denoise(scan.data, noise), scan.affine), priors.grid, CUBIC).data

    slope = np.sqrt(sum(change[_EVERY_OTHER] ** 2 for change in np.gradient(gaussian(image, 0.7))))
    gm, wm, brain = (prior[_EVERY_OTHER] for prior in (priors.gm, priors.wm, priors.brain))
    field, levels = fit_bias(image[_EVERY_OTHER], slope, np.stack([np.maximum(brain - gm - wm, 0), gm, wm]), 2.0)
    if np.diff(levels).min() < _LEAST_CONTRAST:
        raise ScanError("This is not a T1-weighted brain: white matter is not brighter than grey, or grey than CSF.")
    image /= resample(Volume(field, priors.affine @ np.diag([2, 2, 2, 1])), priors.grid).data
    return Corrected(Volume(image, priors.affine), levels, noise)
