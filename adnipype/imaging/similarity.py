"""How well a scan matches a template: their correlation within small windows, averaged over the head.

Each window has a gain and an offset of its own, so neither a bias field nor a region of low uptake
looks like a misalignment.
"""

from dataclasses import dataclass, replace

import numpy as np

from adnipype.imaging.filters import convolve
from adnipype.imaging.resample import grid_points, sample, transform, trilinear
from adnipype.imaging.volume import Grid, Volume
from adnipype.jit import kernel

# A window is three blocks wide, and a block two samples.
_WINDOW = [np.full(3, 1 / 3)] * 3


@dataclass(frozen=True)
class Level:
    """A template sampled at one resolution, wherever it is to be matched."""

    grid: Grid
    voxels: np.ndarray  # flat indices into the grid
    points: np.ndarray
    values: np.ndarray  # with a mean of 1
    blocks: np.ndarray
    weights: np.ndarray  # of each block's window, with a mean of 1 over the points
    flatness: float  # a window whose intensities vary less than this counts for little

    @classmethod
    def within(cls, image: Volume, weights: np.ndarray, flatness: float) -> "Level":
        """The voxels whose weight is over a half."""
        mask = weights > 0.5
        blocks = np.ravel_multi_index([index // 2 for index in np.nonzero(mask)], _block_shape(image.grid))
        values = image.data[mask]
        points = grid_points(image.grid)[mask]
        voxels = np.flatnonzero(mask).astype(np.uint32)
        by_block = np.maximum(weights[::2, ::2, ::2], 1, dtype=np.float32).ravel()
        by_block /= by_block[blocks].mean()
        return cls(image.grid, voxels, points, values / values.mean(), blocks.astype(np.uint32), by_block, flatness)

    def only(self, kept: np.ndarray) -> "Level":
        """The same level with only the points at the indices `kept`."""
        points, voxels = self.points.take(kept, axis=0), self.voxels[kept]
        return replace(self, voxels=voxels, points=points, values=self.values[kept], blocks=self.blocks[kept])


def _block_shape(grid: Grid) -> tuple[int, ...]:
    return tuple((length + 1) // 2 for length in grid.shape)


@kernel
def _gather(
    scan: np.ndarray,
    to_voxel: np.ndarray,
    gain: np.float32,
    points: np.ndarray,
    fixed: np.ndarray,
    blocks: np.ndarray,
    samples: np.ndarray,
    sums: np.ndarray,
) -> None:
    for n in range(len(points)):
        x, y, z = transform(to_voxel, points[n, 0], points[n, 1], points[n, 2])
        value, samples[n, 1], samples[n, 2], samples[n, 3] = trilinear(scan, x, y, z)
        samples[n, 0] = value * gain
    for n in range(len(points)):
        block, f, m = blocks[n], fixed[n], samples[n, 0]
        sums[block, 0] += 1
        sums[block, 1] += f
        sums[block, 2] += f * f
        sums[block, 3] += m
        sums[block, 4] += m * m
        sums[block, 5] += f * m


@kernel
def _correlate(sums: np.ndarray, weights: np.ndarray, floor: float, slopes: np.ndarray) -> float:
    """The sum of the windows' correlations, each by its size and weight, and its slopes by the last three sums."""
    total = 0.0
    for window in range(len(sums)):
        n = sums[window, 0]
        if n == 0:
            continue
        f, m = sums[window, 1] / n, sums[window, 3] / n
        f_variance = max(sums[window, 2] / n - f * f, 0) + floor
        m_variance = max(sums[window, 4] / n - m * m, 0) + floor
        scale = weights[window] / np.sqrt(f_variance * m_variance)
        correlation = (sums[window, 5] / n - f * m) * scale
        total += n * correlation
        slopes[window, 0] = correlation * m / m_variance - f * scale
        slopes[window, 1] = -correlation / m_variance
        slopes[window, 2] = scale
    return total


@kernel
def _pull(
    samples: np.ndarray, fixed: np.ndarray, blocks: np.ndarray, slopes: np.ndarray, axes: np.ndarray, out: np.ndarray
) -> None:
    for n in range(len(samples)):
        block = blocks[n]
        slope = slopes[block, 0] + slopes[block, 1] * samples[n, 0] + slopes[block, 2] * fixed[n]
        for axis in range(3):
            along = axes[0, axis] * samples[n, 1] + axes[1, axis] * samples[n, 2] + axes[2, axis] * samples[n, 3]
            out[n, axis] = slope * along


class Mismatch:
    """Minus the mean local correlation, as a function of the template's points before `matrix` moves them.

    Points that start outside the scan's field of view take no part, so a cut-off scan is not stretched.
    """

    def __init__(self, level: Level, scan: Volume, matrix: np.ndarray) -> None:
        seen = sample(scan.seen_through(matrix), level.points, outside=np.nan)
        inside = np.flatnonzero(np.isfinite(seen))
        self.level, self.coverage = level.only(inside), len(inside) / max(len(seen), 1)
        self.voxels, self.points = self.level.voxels, self.level.points
        self._scan, self._to_voxel = scan.data, (np.linalg.inv(scan.affine) @ matrix).astype(np.float32)
        self._gain = np.float32(len(inside) / max(np.abs(seen[inside]).sum(), 1e-20))
        self._samples = np.empty((len(inside), 4), np.float32)

    def __call__(self, points: np.ndarray) -> tuple[float, np.ndarray]:
        """The cost, and its gradient at each point."""
        shape, count = _block_shape(self.level.grid), max(len(points), 1)
        sums, slopes = np.zeros((*shape, 6), np.float32), np.zeros((*shape, 3), np.float32)
        fixed, blocks, samples = self.level.values, self.level.blocks, self._samples
        _gather(self._scan, self._to_voxel, self._gain, points, fixed, blocks, samples, sums.reshape(-1, 6))
        windows = convolve(sums, _WINDOW).reshape(-1, 6)
        total = _correlate(windows, self.level.weights, self.level.flatness**2, slopes.reshape(-1, 3))
        gradient = np.empty_like(points)
        axes = self._to_voxel * (-self._gain / np.float32(count))
        _pull(samples, fixed, blocks, convolve(slopes, _WINDOW).reshape(-1, 3), axes, gradient)
        return -total / count, gradient
