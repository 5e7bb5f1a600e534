"""From a raw T1 to a clean image on the working grid, in units of tissue."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adnipype.errors import ScanError
from adnipype.imaging.bias import Levels, fit_bias
from adnipype.imaging.denoise import denoise, noise_level
from adnipype.imaging.filters import blur_to, gaussian
from adnipype.imaging.priors import WELL_INSIDE, Priors
from adnipype.imaging.registration import usable
from adnipype.imaging.resample import CUBIC, NEAREST, corners, crop, resample
from adnipype.imaging.sharpness import PROBE_MM, equalize
from adnipype.imaging.volume import Volume


@dataclass(frozen=True)
class Corrected:
    """A denoised image of standard sharpness without its bias field, in which white matter is 1."""

    image: Volume
    levels: Levels
    noise: float  # before denoising
    blur: float  # the variance of its edges as it came, in square millimetres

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

    image, levels = fit_bias(image, priors, rounds=4)
    contrast = levels.wm - levels.gm
    white_border = np.flatnonzero(
        (np.abs(gaussian(image, PROBE_MM) - levels.gm - contrast / 2) < contrast / 10) & (priors.depth > WELL_INSIDE)
    )
    image, blur = equalize(image, white_border, contrast / noise)
    # Blur moves the levels, so they are found again. The noisier the image, the less local its field can be.
    image, levels = fit_bias(image, priors, rounds=4, local_mm=4 + 80 * noise)
    return Corrected(Volume(image, priors.affine), levels, noise, blur)
