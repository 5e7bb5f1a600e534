"""The segmentation of Perez-Gonzalez et al. 2014: mean-shift filtering weighted by edge confidence, then regions.

It works on tone, in which the tissues lie 1 apart, so the bandwidths follow each scan's own contrast.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from adnipype.imaging.correction import Corrected
from adnipype.imaging.regions import find_regions
from adnipype.imaging.tissues import Evidence
from adnipype.imaging.volume import flat_steps
from adnipype.jit import kernel

_SPATIAL_BANDWIDTH = 2  # voxels
_LEAST_BANDWIDTH, _MOST_BANDWIDTH = 0.2, 0.35
_MOST_STEPS = 10
_SETTLED = 0.01  # a squared step, in bandwidths
_RANK_SHARE = 0.7

_WINDOW = np.array(list(product((-1, 0, 1), repeat=3)))
_BALL = np.array(
    [
        offset
        for offset in product(range(-_SPATIAL_BANDWIDTH, _SPATIAL_BANDWIDTH + 1), repeat=3)
        if np.dot(offset, offset) <= _SPATIAL_BANDWIDTH**2
    ]
)


@kernel
def _edges(tone: np.ndarray, voxels: np.ndarray, lags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's gradient magnitude, and its window's correlation with an ideal step across that gradient."""
    magnitude, confidence = np.zeros((2, len(voxels)), np.float32)
    for n, voxel in enumerate(voxels):
        x = y = z = total = squares = 0.0
        for (i, j, k), lag in zip(_WINDOW, lags):  # noqa: B905 (numba has no `strict`)
            value = tone[voxel + lag]
            x, y, z, total, squares = x + i * value, y + j * value, z + k * value, total + value, squares + value**2
        magnitude[n] = np.sqrt(x * x + y * y + z * z)
        if magnitude[n] > 1e-4:
            match = step_squares = 0.0
            for m, lag in enumerate(lags):
                step = min(max((_WINDOW[m, 0] * x + _WINDOW[m, 1] * y + _WINDOW[m, 2] * z) / magnitude[n], -0.5), 0.5)
                match, step_squares = match + step * tone[voxel + lag], step_squares + step**2
            confidence[n] = min(match / np.sqrt(step_squares * max(squares - total**2 / len(lags), 1e-12)), 1)
    return magnitude, confidence


def edge_weights(tone: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """A blend of the gradient's rank and the confidence that it is an edge. It is 1 away from `voxels`."""
    magnitude, confidence = _edges(tone.ravel(), voxels, _WINDOW @ flat_steps(tone))
    quantiles = np.linspace(0, 1, 256)
    rank = np.interp(magnitude, np.quantile(magnitude[::7], quantiles), quantiles)
    weights = np.ones_like(tone)
    weights.ravel()[voxels] = _RANK_SHARE * rank + (1 - _RANK_SHARE) * confidence
    return weights


@kernel
def _climb(tone: np.ndarray, edges: np.ndarray, voxels: np.ndarray, lags: np.ndarray, bandwidth: float) -> np.ndarray:
    (nx, ny, nz), flat, flat_edges, reach = tone.shape, tone.ravel(), edges.ravel(), _SPATIAL_BANDWIDTH
    modes = np.empty(len(voxels), np.float32)
    for n, voxel in enumerate(voxels):
        x, y, z, value = float(voxel // (ny * nz)), float(voxel // nz % ny), float(voxel % nz), float(flat[voxel])
        for _ in range(_MOST_STEPS):
            i = min(max(round(x), reach), nx - reach - 1)
            j = min(max(round(y), reach), ny - reach - 1)
            k = min(max(round(z), reach), nz - reach - 1)
            centre, total, di, dj, dk, dv = (i * ny + j) * nz + k, 1e-9, 0.0, 0.0, 0.0, 0.0
            for m, lag in enumerate(lags):
                difference = flat[centre + lag] - value
                weight = (1 - flat_edges[centre + lag]) * (abs(difference) <= bandwidth)
                total, dv = total + weight, dv + weight * difference
                di, dj, dk = di + weight * _BALL[m, 0], dj + weight * _BALL[m, 1], dk + weight * _BALL[m, 2]
            di, dj, dk, dv = i + di / total - x, j + dj / total - y, k + dk / total - z, dv / total
            x, y, z, value = x + di, y + dj, z + dk, value + dv
            if (di * di + dj * dj + dk * dk) / reach**2 + (dv / bandwidth) ** 2 < _SETTLED:
                break
        modes[n] = value
    return modes


def filter_modes(tone: np.ndarray, edges: np.ndarray, voxels: np.ndarray, bandwidth: float) -> np.ndarray:
    """Move each voxel to the mean of its like neighbours, weighted by 1 - edge, until it settles."""
    modes = np.zeros_like(tone)
    modes.ravel()[voxels] = _climb(tone, edges, voxels, _BALL @ flat_steps(tone), bandwidth)
    return modes


def by_regions(corrected: Corrected, evidence: Evidence) -> Evidence:
    """The evidence of intensity and priors pooled over regions, so that each region takes one tissue."""
    tone, zone = corrected.tone, np.pad(evidence.zone[1:-1, 1:-1, 1:-1], 1)
    voxels = np.flatnonzero(zone)
    noise = corrected.noise / (corrected.levels.wm - corrected.levels.gm)
    bandwidth = float(np.clip(2 * noise, _LEAST_BANDWIDTH, _MOST_BANDWIDTH))
    edges = edge_weights(tone, voxels)
    regions = find_regions(filter_modes(tone, edges, voxels, bandwidth), edges, zone, bandwidth)
    sizes = np.bincount(regions)

    def pooled(answer: np.ndarray) -> np.ndarray:
        result = answer.copy()
        result.ravel()[voxels] = (np.bincount(regions, answer.ravel()[voxels]) / sizes)[regions]
        return result

    return replace(evidence, brain=pooled(evidence.brain), white=pooled(evidence.white))
