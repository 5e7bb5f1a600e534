"""Linear registration. A matrix takes template points to scan points."""

import numpy as np
from nibabel.affines import from_matvec
from scipy.linalg import expm, expm_frechet, polar

from adnipype.imaging.descent import minimize
from adnipype.imaging.similarity import Level, Mismatch
from adnipype.imaging.volume import Volume

RIGID, SIMILARITY, AFFINE = 6, 7, 12

# Parameters are scaled so that one unit moves the cortex by about a millimetre.
_RADIUS_MM = 55.0


def _generators() -> np.ndarray:
    """Three shifts, three turns, size, two stretches and three shears."""
    generators = np.zeros((12, 4, 4))
    for axis in range(3):
        a, b = (axis + 1) % 3, (axis + 2) % 3
        generators[axis, axis, 3] = _RADIUS_MM
        generators[3 + axis, a, b], generators[3 + axis, b, a] = -1, 1
        generators[9 + axis, a, b] = generators[9 + axis, b, a] = 1
    generators[6:9, [0, 1, 2], [0, 1, 2]] = np.array([[0.8, 0.8, 0.8], [1, -1, 0], [0.6, 0.6, -1.2]])
    return generators / _RADIUS_MM


_GENERATORS = _generators()


def shift(offset: np.ndarray) -> np.ndarray:
    return from_matvec(np.eye(3), offset)


def rotation_of(matrix: np.ndarray) -> np.ndarray:
    """The rotation that is left when scaling and shear are taken out, as a 4 x 4 matrix."""
    return from_matvec(polar(matrix[:3, :3])[0])


def fit_linear(
    level: Level, scan: Volume, start: np.ndarray, freedom: int = AFFINE, evaluations: int = 30
) -> tuple[np.ndarray, float]:
    """Refine `start`. Gives the matrix and its fit, in which what the scan does not cover counts as no match."""
    mismatch = Mismatch(level, scan, start)
    centre = shift(level.points.mean(axis=0, dtype=float))
    generators = centre @ _GENERATORS[:freedom] @ np.linalg.inv(centre)
    points = np.column_stack([mismatch.points, np.ones(len(mismatch.points), np.float32)])
    costs = []

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logarithm = np.tensordot(parameters, generators, 1)
        cost, pull = mismatch(points @ expm(logarithm)[:3].T.astype(np.float32))
        by_matrix = np.vstack([pull.T @ points, np.zeros(4)])
        costs.append(cost)
        return cost, np.tensordot(generators, expm_frechet(logarithm.T, by_matrix, compute_expm=False))

    step_mm = float(np.linalg.norm(level.grid.affine[:3, 0]))
    best = minimize(objective, np.zeros(freedom), evaluations, first_step=step_mm / 3, tolerance=1e-5)
    return start @ expm(np.tensordot(best, generators, 1)), -min(costs) * mismatch.coverage
