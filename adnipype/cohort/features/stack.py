"""Images that are already in one space, as the rows of a matrix."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adnipype.cohort.images import read_volume
from adnipype.errors import InputError, ScanError
from adnipype.imaging.filters import blur_to
from adnipype.imaging.resample import canonical, resample
from adnipype.imaging.scaling import brightest
from adnipype.imaging.volume import Grid, Volume
from adnipype.learning.samples import Voxels
from adnipype.learning.selection import MIN_INTENSITY
from adnipype.progress import counted

# A grid with more voxels than this is filtered and sampled at the paper's 4 mm.
MAX_VOXELS = 200_000
_STEP_MM = 4.0


class Stack(NamedTuple):
    X: np.ndarray  # images by voxels; NaN for an image that has a problem
    voxels: Voxels
    peaks: np.ndarray  # of the rows of X
    divisors: np.ndarray  # what each image was divided by
    problems: list[str]


def working_grid(volume: Volume) -> Grid:
    grid = canonical(volume).grid
    if np.prod(grid.shape) <= MAX_VOXELS:
        return grid
    steps = np.maximum(_STEP_MM / np.linalg.norm(grid.affine[:3, :3], axis=0), 1)
    return Grid(tuple(int(n) for n in (np.array(grid.shape) - 1) // steps + 1), grid.affine @ np.diag([*steps, 1]))


def read_on_grid(path: Path, grid: Grid) -> Volume:
    """An image on `grid` of the same space, filtered first if it is finer. NaN where it has no data."""
    volume = canonical(read_volume(path))
    known = np.isfinite(volume.data)
    if volume.data.shape == tuple(grid.shape) and np.allclose(volume.affine, grid.affine, atol=1e-3):
        return Volume(np.where(known, volume.data, np.nan), grid.affine)
    step = float(np.linalg.norm(grid.affine[:3, :3], axis=0).min())
    total, weight = (
        resample(blur_to(Volume(data.astype(np.float32), volume.affine), step), grid).data
        for data in (np.where(known, volume.data, 0), known)
    )
    return Volume(np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 0.5), grid.affine)


def read_stack(paths: Sequence[Path], *, scale: bool, grid: Grid | None = None, keep_dim: bool = False) -> Stack:
    """With `scale`, each image is divided by its brightest 0.1%. The grid is the first readable image's.

    Unless `keep_dim`, voxels that reach the intensity mask's limit in no image go: no training mean could reach it.
    """
    n = len(paths)
    X, bright = np.empty((n, 0), np.float32), np.empty(0, dtype=bool)
    peaks, divisors, problems = np.ones(n), np.ones(n), [""] * n
    for row, path in enumerate(counted(paths, "Reading images")):
        try:
            grid = grid or working_grid(read_volume(path))
            if not X.size:
                X = np.full((n, int(np.prod(grid.shape))), np.nan, np.float32)
                bright = np.zeros(X.shape[1], dtype=bool)
            volume = read_on_grid(path, grid)
            if not (peak := brightest(volume)) > 0:
                raise ScanError(f"{path.name} has no positive values within the other images' grid")
        except ScanError as error:
            problems[row] = str(error)
            continue
        divisors[row], peaks[row] = (peak, 1) if scale else (1, peak)
        X[row] = volume.data.ravel() / np.float32(divisors[row])
        bright |= X[row] >= 0.999 * MIN_INTENSITY * peaks[row]
    if grid is None or not bright.any():
        raise InputError(f"None of the {n} images can be used. The first: {problems[0]}")
    indices = np.flatnonzero(bright | keep_dim)
    return Stack(X.take(indices, axis=1), Voxels(tuple(grid.shape), grid.affine, indices), peaks, divisors, problems)
