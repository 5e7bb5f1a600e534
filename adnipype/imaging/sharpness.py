"""Bringing scans to one sharpness.

Blur fills sulci and smooths surfaces. One linear interpolation raises the compactness of grey matter by 0.01
to 0.02, as much as separates controls from MCI, and scanners differ by more than that.
"""

import numpy as np

from adnipype.imaging.filters import convolve, gaussian
from adnipype.imaging.volume import flat_steps

# Variances of a Gaussian edge, in square millimetres. The target is what a 1 mm clinical scan has.
TARGET_BLUR = 0.8
_MOST_SHARPENING, _MOST_BLURRING = 0.4, 0.65
PROBE_MM = 0.55


def measure_blur(image: np.ndarray, edge: np.ndarray) -> float:
    """The variance of the edges at the flat indices `edge`, from how much a known blur lowers their slope."""
    lags = flat_steps(image)[:, None]
    before, after = (
        data.take(edge + lags, mode="clip") - data.take(edge - lags, mode="clip")
        for data in (image, gaussian(image, PROBE_MM))
    )
    steepness = (after**2).sum(axis=0)
    clear = steepness >= max(np.median(steepness), 1e-12)
    ratio = np.median((before * after).sum(axis=0)[clear] / steepness[clear])
    return PROBE_MM**2 / max(float(ratio) ** 2 - 1, 0.01)


def equalize(image: np.ndarray, edge: np.ndarray, contrast_to_noise: float) -> tuple[np.ndarray, float]:
    """The image blurred or sharpened towards the target, and the blur that it had."""
    # Sharpening a noisy image would roughen its surfaces.
    most_sharpening = _MOST_SHARPENING * np.clip((contrast_to_noise - 3) / 7, 0, 1)
    result, found, added = image, [], 0.0
    for _ in range(3):
        found.append(measure_blur(result, edge))
        added = float(np.clip(added + TARGET_BLUR - found[-1], -most_sharpening, _MOST_BLURRING))
        result = convolve(image, [np.array([added / 2, 1 - added, added / 2])] * 3)
    return result, found[0]
