"""The template's knowledge, carried to one person's head.

A T1 is measured on its working grid: 1 mm cubes, turned to the template's axes but at the head's own size.
Counts of voxels and faces are then the same however the head lay and whatever voxels the scanner used.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from adnipype.errors import ScanError
from adnipype.imaging.affine import rotation_of, shift
from adnipype.imaging.filters import gaussian
from adnipype.imaging.resample import NEAREST, grid_points, sample
from adnipype.imaging.templates import lattice, template
from adnipype.imaging.volume import Grid
from adnipype.imaging.warp import Warp

_MARGIN_MM = 8
_LONGEST_HEAD_MM = 280
WELL_INSIDE = 0.9  # a `depth`, about 3 mm under the expected surface
LABEL_IMAGES = ("atlas", "parcels")


def working_grid(warp: Warp) -> Grid:
    turn = rotation_of(warp.matrix)
    outline = warp(lattice("intracranial")) @ turn[:3, :3]
    low, high = outline.min(axis=0) - _MARGIN_MM, outline.max(axis=0) + _MARGIN_MM
    if (high - low).max() > _LONGEST_HEAD_MM:
        raise ScanError("No head of a human size was found. Check the voxel size in the image's header.")
    return Grid(tuple((2 * np.ceil((high - low) / 2) + 1).astype(int).tolist()), turn @ shift(low))


@dataclass(frozen=True)
class Priors:
    """The template's images of the same names, on the working grid. All but the two atlases lie in 0..1."""

    gm: np.ndarray
    wm: np.ndarray
    brain: np.ndarray
    intracranial: np.ndarray
    ventricular: np.ndarray
    atlas: np.ndarray
    parcels: np.ndarray
    affine: np.ndarray

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)[:-1]]

    @classmethod
    def through(cls, warp: Warp) -> "Priors":
        grid = working_grid(warp)
        points = warp.inverse(grid)(grid_points(grid))
        images = (sample(template(name), points, *([NEAREST] if name in LABEL_IMAGES else [])) for name in cls.names())
        return cls(*images, grid.affine)  # type: ignore[call-arg]

    @property
    def grid(self) -> Grid:
        return Grid(self.gm.shape, self.affine)

    @cached_property
    def depth(self) -> np.ndarray:
        """A half at the brain's expected surface, and nearly 0 and 1 at 5 mm outside and inside it."""
        return gaussian(self.brain, 2.5)
