"""Choosing voxels by a two-sample t-test."""

import numpy as np

from adnipype.errors import InputError
from adnipype.jit import kernel

MIN_INTENSITY = 0.35
# A voxel must lie in the field of view of this share of the training images.
MIN_COVERAGE = 0.9


def usable_voxels(
    images: np.ndarray, rows: np.ndarray, weights: np.ndarray, peaks: np.ndarray | None, min_intensity: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's mean over `rows`, and whether it is bright enough and in view often enough to use.

    With `peaks`, brightness is judged after dividing each of the rows by its peak.
    """
    total, scaled, seen = _sum_rows(images, rows, weights, np.ones(len(rows)) if peaks is None else 1 / peaks)
    usable = seen >= MIN_COVERAGE * weights.sum() - 1e-9
    if min_intensity is not None:
        usable &= scaled >= min_intensity * seen
    if not usable.any():
        raise InputError(
            f"No voxel is in view in {MIN_COVERAGE:.0%} of the images with a mean of {min_intensity} or more. "
            "Scale each image so that its brightest voxels are near 1"
        )
    return total / np.maximum(seen, 1e-12), usable


def t_statistics(images: np.ndarray, rows: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Student's t with pooled variance for each column, positive minus negative, over `rows`. 0 where constant."""
    origin = images[rows[0]]  # sums about a typical value keep their precision
    sums, squares = zip(*(_moments(images, rows[k], weights[k], origin) for k in (~positive, positive)), strict=True)
    n = weights[~positive].sum(), weights[positive].sum()
    scatter = squares[0] - sums[0] ** 2 / n[0] + squares[1] - sums[1] ** 2 / n[1]
    variance = scatter / max(n[0] + n[1] - 2, 1e-12) * (1 / n[0] + 1 / n[1])
    return (sums[1] / n[1] - sums[0] / n[0]) / np.sqrt(np.maximum(variance, 1e-60))


def strongest(t: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` largest |t|, ascending. Ties go to the first."""
    size = np.abs(t)
    if count >= len(t):
        return np.arange(len(t))
    limit = np.partition(size, -count)[-count]
    above = np.flatnonzero(size > limit)
    return np.sort(np.concatenate([above, np.flatnonzero(size == limit)[: count - len(above)]]))


@kernel
def take(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, fill: np.ndarray) -> np.ndarray:
    """A block of `matrix`, with each column's `fill` in place of NaN."""
    block = np.empty((len(rows), len(columns)), matrix.dtype)
    for i, row in enumerate(rows):
        for j, column in enumerate(columns):
            value = matrix[row, column]
            block[i, j] = fill[j] if np.isnan(value) else value
    return block


@kernel
def _sum_rows(images: np.ndarray, rows: np.ndarray, weights: np.ndarray, gains: np.ndarray) -> np.ndarray:
    sums = np.zeros((3, images.shape[1]))
    total, scaled, seen = sums[0], sums[1], sums[2]
    for i, row in enumerate(rows):
        image, weight, gain = images[row], weights[i], gains[i]
        for j in range(len(image)):
            missing = np.isnan(image[j])
            value = 0.0 if missing else weight * image[j]
            total[j] += value
            scaled[j] += value * gain
            seen[j] += 0.0 if missing else weight
    return sums


@kernel
def _moments(
    images: np.ndarray, rows: np.ndarray, weights: np.ndarray, origin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sums, squares = np.zeros(len(origin)), np.zeros(len(origin))
    for i, row in enumerate(rows):
        image, weight = images[row], weights[i]
        for j in range(len(origin)):
            value = np.float64(image[j]) - origin[j]
            sums[j] += weight * value
            squares[j] += weight * value * value
    return sums, squares
