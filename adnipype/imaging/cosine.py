"""The nonlinear part of a registration: a sum of low-frequency 3-D cosines, held smooth by its bending energy."""

from dataclasses import dataclass

import numpy as np

from adnipype.imaging.descent import minimize
from adnipype.imaging.similarity import Mismatch
from adnipype.imaging.volume import Grid
from adnipype.jit import kernel

# The cosines span this box of template space, and keep their last value beyond it.
BOX = ((-88, -124, -78), (88, 92, 102))
_LOW, _EXTENT = np.array(BOX[0], float), np.subtract(BOX[1], BOX[0]).astype(float)

# Bending energy alone lets a warp fold beside very large ventricles, so squeezing tissue
# to less than this share of its volume costs extra.
_LEAST_VOLUME = 0.35
_SQUEEZE_COST = 100.0
# Roughly how fast the mismatch grows with a squared millimetre. It affects only the speed of descent.
_MISMATCH_CURVATURE = 0.003


@dataclass(frozen=True)
class Stage:
    """One round of fitting, coarse to fine."""

    step_mm: float  # between the template's samples
    wavelength_mm: float  # of the finest cosine
    stiffness: float  # the weight of the bending energy
    evaluations: int


def _bases(grid: Grid, counts: tuple[int, ...]) -> list[np.ndarray]:
    """For each axis, samples by frequencies, with a mean square of 1."""
    bases = []
    for axis, count in enumerate(counts):
        positions = grid.affine[axis, 3] + grid.affine[axis, axis] * np.arange(grid.shape[axis])
        phase = np.pi * np.clip((positions - _LOW[axis]) / _EXTENT[axis], 0, 1)
        basis = np.sqrt(2) * np.cos(np.outer(phase, np.arange(count)))
        basis[:, 0] = 1
        bases.append(basis.astype(np.float32))
    return bases


def _along_axes(matrices: list[np.ndarray], field: np.ndarray, growing: bool) -> np.ndarray:
    """Multiply the last three axes by their matrices, the costly last axis while the array is small."""
    x, y, z = matrices
    if growing:
        field = (field.reshape(-1, z.shape[1]) @ z.T).reshape(*field.shape[:3], -1)
        return (x @ (y @ field).reshape(3, x.shape[1], -1)).reshape(3, len(x), len(y), len(z))
    field = y @ (x @ field.reshape(3, x.shape[1], -1)).reshape(3, len(x), *field.shape[2:])
    return (field.reshape(-1, z.shape[1]) @ z.T).reshape(3, len(x), len(y), len(z))


def displacement(coefficients: np.ndarray, grid: Grid) -> np.ndarray:
    """Millimetres along each axis, of shape (3, *grid.shape)."""
    return _along_axes(_bases(grid, coefficients.shape[1:]), coefficients, growing=True)


@kernel
def _neighbours(data: np.ndarray, i: int, j: int) -> tuple:
    """The rows ahead of and behind the interior of row (i, j), along each axis."""
    return (
        data[i + 1, j, 1:],
        data[i - 1, j, 1:],
        data[i, j + 1, 1:],
        data[i, j - 1, 1:],
        data[i, j, 2:],
        data[i, j, 0:],
    )


@kernel
def _differences(rows: tuple, k: int, scale: float) -> tuple[float, float, float]:
    return (rows[0][k] - rows[1][k]) * scale, (rows[2][k] - rows[3][k]) * scale, (rows[4][k] - rows[5][k]) * scale


@kernel
def _resist_squeezing(field: np.ndarray, step_mm: float, weight: float, gradient: np.ndarray) -> float:
    """The cost of Jacobian determinants under `_LEAST_VOLUME`. Its gradient is added to `gradient`."""
    _, nx, ny, nz = field.shape
    one, per_mm = np.float32(1), np.float32(0.5 / step_mm)
    volumes, jacobian, total = np.empty(nz - 2, np.float32), np.empty((3, 3), np.float32), 0.0
    for i in range(1, nx - 1):
        for j in range(1, ny - 1):
            u, v, w = _neighbours(field[0], i, j), _neighbours(field[1], i, j), _neighbours(field[2], i, j)
            for k in range(nz - 2):
                a, b, c = _differences(u, k, per_mm)
                d, e, f = _differences(v, k, per_mm)
                g, h, m = _differences(w, k, per_mm)
                a, e, m = a + one, e + one, m + one
                volumes[k] = a * (e * m - f * h) - b * (d * m - f * g) + c * (d * h - e * g)
            for k in range(nz - 2):
                shortfall = _LEAST_VOLUME - volumes[k]
                if shortfall <= 0:
                    continue
                total += weight * shortfall**2
                for row, rows in enumerate((u, v, w)):
                    jacobian[row, 0], jacobian[row, 1], jacobian[row, 2] = _differences(rows, k, per_mm)
                    jacobian[row, row] += 1
                for row in range(3):
                    for column, (x, y, z) in enumerate(((1, 0, 0), (0, 1, 0), (0, 0, 1))):
                        p, q, r, s = (row + 1) % 3, (row + 2) % 3, (column + 1) % 3, (column + 2) % 3
                        cofactor = jacobian[p, r] * jacobian[q, s] - jacobian[p, s] * jacobian[q, r]
                        push = 2 * weight * shortfall * cofactor * per_mm
                        gradient[row, i + x, j + y, k + 1 + z] -= push
                        gradient[row, i - x, j - y, k + 1 - z] += push
    return total


@kernel
def _displace(points: np.ndarray, field: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    moved = np.empty_like(points)
    for n, voxel in enumerate(voxels):
        for axis in range(3):
            moved[n, axis] = points[n, axis] + field[axis, voxel]
    return moved


@kernel
def _scatter(pull: np.ndarray, voxels: np.ndarray, gradient: np.ndarray) -> None:
    for n, voxel in enumerate(voxels):
        for axis in range(3):
            gradient[axis, voxel] = pull[n, axis]


def fit_cosines(mismatch: Mismatch, stage: Stage, start: np.ndarray) -> np.ndarray:
    """The coefficients, of shape (3, kx, ky, kz), that minimize mismatch plus bending energy."""
    grid = mismatch.level.grid
    counts = tuple(int(count) for count in 2 * _EXTENT / stage.wavelength_mm + 1)
    bases = _bases(grid, counts)
    transposed = [np.ascontiguousarray(basis.T) for basis in bases]
    kx, ky, kz = np.ix_(*(np.pi * np.arange(count) / extent for count, extent in zip(counts, _EXTENT, strict=True)))
    # Cosines are eigenfunctions of the Laplacian, so the bending energy is a weighted sum of squares.
    frequency_squared = kx**2 + ky**2 + kz**2
    bending = (stage.stiffness * frequency_squared**2).astype(np.float32)
    # Descending in these units moves the long waves first, and evens out the curvature.
    unit = (1 / np.sqrt(1 + bending / _MISMATCH_CURVATURE)).astype(np.float32)
    field_gradient = np.empty((3, *grid.shape), np.float32)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = scaled.reshape(3, *counts) * unit
        field = _along_axes(bases, coefficients, growing=True)
        cost, pull = mismatch(_displace(mismatch.points, field.reshape(3, -1), mismatch.voxels))
        field_gradient.fill(0)
        _scatter(pull, mismatch.voxels, field_gradient.reshape(3, -1))
        cost += _resist_squeezing(field, stage.step_mm, _SQUEEZE_COST / field[0].size, field_gradient)
        resistance = bending * coefficients
        gradient = _along_axes(transposed, field_gradient, growing=False) + 2 * resistance
        return cost + float(np.vdot(resistance, coefficients)), (gradient * unit).ravel()

    padded = np.pad(start, [(0, 0), *((0, new - old) for new, old in zip(counts, start.shape[1:], strict=True))])
    best = minimize(objective, (padded / unit).ravel(), stage.evaluations, stage.step_mm / 20, tolerance=1e-5)
    return best.reshape(3, *counts) * unit
