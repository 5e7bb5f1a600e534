"""Separable filters on 3-D arrays. Edges repeat their last value."""

import math
from collections.abc import Sequence

import numpy as np

from adnipype.imaging.volume import Volume
from adnipype.jit import kernel

FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))


@kernel
def _convolve_across_rows(data: np.ndarray, taps: np.ndarray, step: int, out: np.ndarray) -> None:
    reach = len(taps) // 2
    for slab in range(out.shape[0]):
        for row in range(out.shape[1]):
            total = out[slab, row]
            total[:] = 0
            for tap, weight in enumerate(taps):
                source = data[slab, min(max(row * step + tap - reach, 0), data.shape[1] - 1)]
                for k in range(len(total)):
                    total[k] += weight * source[k]


@kernel
def _convolve_along_rows(data: np.ndarray, taps: np.ndarray, step: int, out: np.ndarray) -> None:
    reach, length = len(taps) // 2, data.shape[1]
    padded, total = np.empty(length + 2 * reach, np.float32), np.empty(length, np.float32)
    for row in range(len(data)):
        source, middle, result = data[row], padded[reach:], out[row]
        for k in range(reach):
            padded[k], middle[length + k] = source[0], source[-1]
        for k in range(length):
            middle[k], total[k] = source[k], 0
        for tap, weight in enumerate(taps):
            shifted = padded[tap:]
            for k in range(length):
                total[k] += weight * shifted[k]
        for k in range(len(result)):
            result[k] = total[k * step]


def convolve(data: np.ndarray, taps: Sequence[np.ndarray], steps: Sequence[int] = (1, 1, 1)) -> np.ndarray:
    """Filter each of the first three axes with its odd number of taps, and keep every `steps`-th sample."""
    data = np.ascontiguousarray(data, dtype=np.float32)
    for axis, (weights, step) in enumerate(zip(taps, steps, strict=True)):
        if len(weights) == 1 and step == 1:
            continue
        before, length, after = data.shape[:axis], data.shape[axis], data.shape[axis + 1 :]
        out = np.empty((*before, -(-length // step), *after), np.float32)
        rows = (math.prod(before), -1, math.prod(after)) if after else (math.prod(before), -1)
        run = _convolve_across_rows if after else _convolve_along_rows
        run(data.reshape(rows), np.asarray(weights, np.float32), int(step), out.reshape(rows))
        data = out
    return data


def gaussian_taps(sigma: float) -> np.ndarray:
    """A sampled Gaussian. One too narrow to sample becomes three taps with the same variance."""
    if sigma < 0.05:
        return np.ones(1)
    if sigma < 0.6:
        return np.array([sigma**2 / 2, 1 - sigma**2, sigma**2 / 2])
    reach = int(np.ceil(2.7 * sigma))
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return taps / taps.sum()


def gaussian(data: np.ndarray, sigma: float | np.ndarray) -> np.ndarray:
    """Blur by `sigma` voxels, one number or one for each axis."""
    return convolve(data, [gaussian_taps(width) for width in np.broadcast_to(sigma, 3)])


def smooth(volume: Volume, fwhm_mm: float | np.ndarray, voxel_mm: float = 0) -> Volume:
    """Blur, and drop samples for as long as voxels stay no larger than `voxel_mm`."""
    steps = np.maximum(1, (voxel_mm / volume.voxel_mm + 0.05).astype(int))
    taps = [gaussian_taps(sigma) for sigma in fwhm_mm / FWHM_PER_SIGMA / volume.voxel_mm]
    return Volume(convolve(volume.data, taps, steps.tolist()), volume.affine @ np.diag([*steps, 1]))


def blur_to(volume: Volume, fwhm_mm: float, voxel_mm: float = 0) -> Volume:
    """Like `smooth`, but count the width of a voxel as blur that is already there."""
    return smooth(volume, np.sqrt(np.maximum(fwhm_mm**2 - volume.voxel_mm**2, 0)), voxel_mm)
