"""A map from template points to a scan's points, and what follows from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adnipype.imaging.resample import LINEAR, grid_points, sample, transform, trilinear
from adnipype.imaging.templates import lattice
from adnipype.imaging.volume import Grid, Volume
from adnipype.jit import kernel

_RAS_TO_LPS = np.array([-1, -1, 1], np.float32)
_NEWTON_STEPS = 40
_CLOSE_ENOUGH = 0.005  # voxels


@kernel
def _follow(field: np.ndarray, to_voxel: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(points)):
        x, y, z = transform(to_voxel, points[n, 0], points[n, 1], points[n, 2])
        out[n, 0] = trilinear(field[0], x, y, z)[0]
        out[n, 1] = trilinear(field[1], x, y, z)[0]
        out[n, 2] = trilinear(field[2], x, y, z)[0]


@kernel
def _solve_rows(field: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The voxel positions p at which p + field(p) meets each target, by Newton's method."""
    found = np.empty_like(targets)
    for row in range(len(targets)):
        u = v = w = 0.0
        for n in range(targets.shape[1]):
            tx, ty, tz = targets[row, n, 0], targets[row, n, 1], targets[row, n, 2]
            # Each search starts from its neighbour's answer.
            x, y, z = tx - u, ty - v, tz - w
            dx = dy = dz = 0.0
            least = np.inf
            for _ in range(_NEWTON_STEPS):
                u, a, b, c = trilinear(field[0], x, y, z)
                v, d, e, f = trilinear(field[1], x, y, z)
                w, g, h, m = trilinear(field[2], x, y, z)
                rx, ry, rz = tx - x - u, ty - y - v, tz - z - w
                miss = rx * rx + ry * ry + rz * rz
                if miss < _CLOSE_ENOUGH**2:
                    break
                if miss >= least:  # overshot: take half of the last step back
                    dx, dy, dz = dx / 2, dy / 2, dz / 2
                    x, y, z = x - dx, y - dy, z - dz
                    continue
                least, a, e, m = miss, a + 1, e + 1, m + 1
                volume = max(a * (e * m - f * h) - b * (d * m - f * g) + c * (d * h - e * g), 0.05)
                dx = (rx * (e * m - f * h) - b * (ry * m - f * rz) + c * (ry * h - e * rz)) / volume
                dy = (a * (ry * m - f * rz) - rx * (d * m - f * g) + c * (d * rz - ry * g)) / volume
                dz = (a * (e * rz - ry * h) - b * (d * rz - ry * g) + rx * (d * h - e * g)) / volume
                x, y, z = x + dx, y + dy, z + dz
            found[row, n, 0], found[row, n, 1], found[row, n, 2] = x, y, z
    return found


def _moved(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T.astype(np.float32) + matrix[:3, 3].astype(np.float32)


@dataclass(frozen=True)
class Warp:
    """For each voxel of a grid, the point that it maps to. Linear between the voxels."""

    points: np.ndarray  # (X, Y, Z, 3), RAS millimetres
    affine: np.ndarray

    @classmethod
    def from_itk(cls, field: Volume) -> "Warp":
        return cls(grid_points(field.grid) + field.data.reshape(*field.grid.shape, 3) * _RAS_TO_LPS, field.affine)

    def to_itk(self) -> Volume:
        """An ITK displacement field: (X, Y, Z, 1, 3), in LPS millimetres."""
        return Volume(((self.points - grid_points(self.grid)) * _RAS_TO_LPS)[:, :, :, None], self.affine)

    @property
    def grid(self) -> Grid:
        return Grid(self.points.shape[:3], self.affine)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        flat = np.ascontiguousarray(points, dtype=np.float32).reshape(-1, 3)
        field, out = np.ascontiguousarray(np.moveaxis(self.points, -1, 0)), np.empty_like(flat)
        _follow(field, np.linalg.inv(self.affine).astype(np.float32), flat, out)
        return out.reshape(points.shape)

    def then(self, matrix: np.ndarray) -> "Warp":
        return Warp(_moved(matrix, self.points), self.affine)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The affine map that best stands for the warp in the template's brain."""
        points = lattice("brain")
        design = np.column_stack([points, np.ones(len(points))])
        return np.vstack([np.linalg.lstsq(design, self(points), rcond=None)[0].T, [0, 0, 0, 1]])

    def pull(self, volume: Volume, grid: Grid, order: int = LINEAR, outside: float = 0) -> Volume:
        """A volume from the far side of the warp, on a grid of this side."""
        return Volume(sample(volume, self(grid_points(grid)), order, outside), grid.affine)

    def volume_change(self) -> Volume:
        """The Jacobian determinant."""
        x, y, z = np.gradient(self.points, axis=(0, 1, 2))
        return Volume((x * np.cross(y, z)).sum(axis=-1) / np.float32(np.linalg.det(self.affine)), self.affine)

    def inverse(self, cover: Grid, step_mm: float = 2) -> "Warp":
        """The map back, for a block of the scan's world."""
        steps = step_mm / np.linalg.norm(cover.affine[:3, :3], axis=0)
        shape = np.ceil((np.array(cover.shape) - 1) / steps).astype(int) + 1
        grid = Grid(tuple(shape.tolist()), cover.affine @ np.diag([*steps, 1]))
        to_voxel = np.linalg.inv(self.matrix @ self.affine)
        field = _moved(to_voxel, self.points) - grid_points(Grid(self.grid.shape, np.eye(4)))
        targets = grid_points(Grid(grid.shape, to_voxel @ grid.affine)).reshape(-1, grid.shape[2], 3)
        found = _solve_rows(np.ascontiguousarray(np.moveaxis(field, -1, 0)), targets)
        return Warp(_moved(self.affine, found).reshape(*grid.shape, 3), grid.affine)
