"""Non-local means, so that a scanner's noise does not decide how ragged a tissue's surface is."""

from itertools import product

import numpy as np

from adnipype.imaging.filters import convolve, gaussian
from adnipype.imaging.volume import flat_steps
from adnipype.jit import kernel

_PATCH = [np.array([0.3, 0.4, 0.3])] * 3
_MAD_PER_SIGMA = 0.6745
# In noise variances: patches that differ by less than the first weigh in full, and the weight fades over the second.
_ALIKE, _FADE = 1.2, 2.4


def noise_level(data: np.ndarray, uniform: np.ndarray) -> float:
    """The noise's standard deviation, from the fine detail at voxels where anatomy has none."""
    return float(np.median(np.abs(data[uniform] - gaussian(data, 1.5)[uniform]))) / _MAD_PER_SIGMA


@kernel
def _squared_differences(here: np.ndarray, there: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(here)):
        out[n] = (here[n] - there[n]) ** 2


@kernel
def _weigh(distances: np.ndarray, allowed: np.float32, rate: np.float32) -> None:
    for n in range(len(distances)):
        closeness = max(np.float32(1) - max(distances[n] - allowed, np.float32(0)) * rate, np.float32(0))
        distances[n] = closeness * closeness


@kernel
def _add(weights: np.ndarray, values: np.ndarray, totals: np.ndarray, counts: np.ndarray) -> None:
    for n in range(len(values)):
        totals[n] += weights[n] * values[n]
        counts[n] += weights[n]


def denoise(data: np.ndarray, noise: float) -> np.ndarray:
    """Average each voxel with those of its 26 neighbours whose surroundings look the same."""
    padded = np.pad(data, 1, mode="edge")
    flat, squares = padded.ravel(), np.zeros_like(padded)
    totals, counts = flat.copy(), np.ones_like(flat)
    for offset in list(product((-1, 0, 1), repeat=3))[14:]:
        # In the flattened array a neighbour is a constant number of places on.
        lag = int(np.dot(offset, flat_steps(padded)))
        _squared_differences(flat[:-lag], flat[lag:], squares.ravel())
        weights = convolve(squares, _PATCH).ravel()
        _weigh(weights, np.float32(_ALIKE * noise**2), np.float32(1 / (_FADE * noise**2)))
        _add(weights, flat[lag:], totals, counts)
        _add(weights, flat[:-lag], totals[lag:], counts[lag:])
    return np.ascontiguousarray((totals / counts).reshape(padded.shape)[1:-1, 1:-1, 1:-1])
