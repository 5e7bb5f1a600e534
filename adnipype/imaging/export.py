"""Carrying a segmentation from the working grid to the scan's own grid, and to the template's."""

from collections.abc import Iterator

import numpy as np

from adnipype.imaging.filters import smooth
from adnipype.imaging.resample import LINEAR, NEAREST, corners, crop, resample
from adnipype.imaging.templates import BRAIN_BOX, box
from adnipype.imaging.tissues import GM, hard_labels
from adnipype.imaging.volume import Grid, Volume
from adnipype.imaging.warp import Warp

_MAP_STEP_MM = 2


def _rounded(data: np.ndarray) -> np.ndarray:
    """Digits beyond these mean nothing, and would triple the size of the file."""
    return np.rint(data * 256) / 256


def _embedded(block: Volume, grid: Grid) -> Volume:
    whole = np.zeros(grid.shape, block.data.dtype, order="F")  # as NIfTI stores it
    start = np.rint(np.linalg.solve(grid.affine, block.affine[:, 3])[:3]).astype(int)
    whole[tuple(map(slice, start, start + block.data.shape))] = block.data
    return Volume(whole, grid.affine)


def on_scan_grid(fractions: list[Volume], lobes: Volume, grid: Grid) -> Iterator[Volume]:
    """The tissue labels, the lobes' grey matter and the three fractions, one at a time since they can be large."""
    block = crop(Volume(np.broadcast_to(0, grid.shape), grid.affine), corners(lobes.grid)).grid
    shares = [resample(fraction, block, LINEAR).data for fraction in fractions]
    tissues = hard_labels(shares)
    for data in (tissues, resample(lobes, block, NEAREST).data * (tissues == GM), *map(_rounded, shares)):
        yield _embedded(Volume(data, block.affine), grid)


def modulated(fraction: Volume, warp: Warp) -> Volume:
    """A tissue in template space, scaled by the Jacobian so that its sum is still its volume."""
    grid = box(_MAP_STEP_MM, *BRAIN_BOX)
    warped = warp.pull(smooth(fraction, _MAP_STEP_MM), grid).data
    return Volume(_rounded(warped * resample(warp.volume_change(), grid).data), grid.affine)
