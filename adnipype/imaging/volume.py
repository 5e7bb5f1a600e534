"""A 3-D array placed in the world."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Grid(NamedTuple):
    """Voxel centres: `affine` takes an index to RAS millimetres."""

    shape: tuple[int, ...]
    affine: np.ndarray


@dataclass(frozen=True)
class Volume:
    """Values on a grid, in any axis order. NaN marks voxels outside the field of view."""

    data: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.data.shape[:3], self.affine)

    @property
    def voxel_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    def seen_through(self, matrix: np.ndarray) -> "Volume":
        """The same voxels, placed in the world that `matrix` maps from."""
        return Volume(self.data, np.linalg.inv(matrix) @ self.affine)


@dataclass(frozen=True)
class Series:
    """The frames of a PET scan in time order. A static scan has one."""

    frames: list[Volume]
    starts_s: list[float] | None = None  # seconds from injection
    durations_s: list[float] | None = None


def flat_steps(data: np.ndarray) -> np.ndarray:
    """For each axis, how many places on the next voxel lies in the flattened array."""
    return np.array(data.strides) // data.itemsize
