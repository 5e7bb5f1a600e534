"""Maximum-likelihood factor analysis of a correlation matrix, and the varimax rotation.

The model is R ~ S = L L' + diag(uniquenesses), and the misfit to minimize is log|S| + trace(S^-1 R). Loadings and
uniquenesses are optimized together by L-BFGS. A step then costs one product with R, where the usual search over the
uniquenesses alone costs an eigendecomposition. Nothing inverts R, so it may be singular.
"""

import numpy as np

from adnipype.jit import inner_kernel, kernel

MIN_UNIQUENESS = 0.005
_MEMORY = 5
_MAX_STEPS = 2000
_MAX_SWEEPS = 500


def max_factors(n_images: int, n_voxels: int) -> int:
    """The most factors that the data determine: Ledermann's bound, and fewer than the voxels."""
    return max(0, min(int((2 * n_images + 1 - np.sqrt(8 * n_images + 1)) / 2), n_voxels - 1))


def starting_loadings(correlation: np.ndarray, n_factors: int) -> np.ndarray:
    """Canonical factors. The first m columns start a fit of m factors, so one call serves a whole sweep."""
    n = len(correlation)
    # SciPy could find the leading vectors alone, but it holds the GIL, and folds run in threads.
    spread = 1 / np.sqrt(np.diag(np.linalg.inv(correlation + MIN_UNIQUENESS * np.eye(n))))
    values, vectors = np.linalg.eigh(correlation / np.outer(spread, spread))
    # A column of zeros would be a saddle point that the search never leaves.
    return (spread[:, None] * vectors * np.sqrt(np.maximum(values - 1, 0.01)))[:, ::-1][:, :n_factors]


def maximize_likelihood(correlation: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Unrotated loadings, uniquenesses and the misfit, from starting loadings."""
    n, m = start.shape
    excess = np.maximum(np.diag(correlation) - (start**2).sum(axis=1) - MIN_UNIQUENESS, MIN_UNIQUENESS)
    # The misfit sums over n x m parameters, and so does the improvement that is too small to pursue.
    point, misfit = _descend(correlation, np.vstack([start.T, np.sqrt(excess)]).copy(), 1e-14 * (n * m) ** 2)
    loadings, uniquenesses = point[:m].T, MIN_UNIQUENESS + point[m] ** 2
    # Turn to the canonical axes, from which R and MATLAB start their rotation.
    axes = np.linalg.eigh((loadings.T / uniquenesses) @ loadings)[1][:, ::-1]
    return loadings @ axes, np.minimum(uniquenesses, 1), misfit


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Rotate with Kaiser's normalization; sort the columns by their sum of squares and sign them to a positive sum."""
    lengths = np.maximum(np.linalg.norm(loadings, axis=1), 1e-12)
    factors = np.ascontiguousarray(loadings.T / lengths)
    _rotate_pairs(factors)
    rotated = (factors * lengths).T
    rotated = rotated[:, np.argsort(-(rotated**2).sum(axis=0), kind="stable")]
    return rotated * np.where(rotated.sum(axis=0) < 0, -1, 1)


@inner_kernel
def _misfit(correlation: np.ndarray, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The misfit, its gradient, and the diagonal of S^-1.

    `point` holds a row per factor, then a row u with uniqueness = MIN_UNIQUENESS + u^2, which keeps the bound.
    """
    m, n = point.shape[0] - 1, point.shape[1]
    loadings, root = point[:m], point[m]
    precision = 1 / (MIN_UNIQUENESS + root * root)
    scaled = np.empty((m, n))
    for j in range(m):
        for i in range(n):
            scaled[j, i] = loadings[j, i] * precision[i]
    inverse, value = _invert_shifted(scaled @ loadings.T)
    weights = inverse @ scaled  # L' S^-1
    projected = weights @ correlation
    back = (projected @ weights.T) @ scaled
    gradient = np.empty_like(point)
    diagonal = precision.copy()
    sandwich = np.diag(correlation) * precision * precision  # becomes the diagonal of S^-1 R S^-1
    for i in range(n):
        value += correlation[i, i] * precision[i] - np.log(precision[i])
    for j in range(m):
        for i in range(n):
            value -= scaled[j, i] * projected[j, i]
            gradient[j, i] = 2 * (weights[j, i] - projected[j, i] * precision[i] + back[j, i])
            diagonal[i] -= scaled[j, i] * weights[j, i]
            sandwich[i] += scaled[j, i] * (back[j, i] - 2 * precision[i] * projected[j, i])
    for i in range(n):
        gradient[m, i] = 2 * root[i] * (diagonal[i] - sandwich[i])
    return value, gradient, diagonal


@inner_kernel
def _invert_shifted(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse and log-determinant of I + matrix, in place. At this size LAPACK's overhead would dominate."""
    m = len(matrix)
    log_determinant = 0.0
    row = np.empty(m)
    for k in range(m):
        matrix[k, k] += 1
    for k in range(m):
        pivot = matrix[k, k]
        log_determinant += np.log(pivot)
        matrix[k, k] = 1
        for j in range(m):
            row[j] = matrix[k, j] / pivot
        for i in range(m):
            factor = matrix[i, k]
            matrix[i, k] = 0
            for j in range(m):
                matrix[i, j] -= factor * row[j]
        for j in range(m):
            matrix[k, j] = row[j]
    return matrix, log_determinant


@inner_kernel
def _precondition(point: np.ndarray, diagonal: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Apply roughly the inverse of the Fisher information."""
    m, n = point.shape[0] - 1, point.shape[1]
    common = (direction[:m] @ point[:m].T) @ point[:m]
    uniqueness = MIN_UNIQUENESS + point[m] * point[m]
    result = np.empty_like(direction)
    for j in range(m):
        strength = 0.0
        for i in range(n):
            strength += point[j, i] ** 2 / uniqueness[i]
        gain = (1 + 1 / max(strength, 0.2)) / 2
        for i in range(n):
            result[j, i] = common[j, i] / 4 + gain * uniqueness[i] * direction[j, i]
    for i in range(n):
        result[m, i] = direction[m, i] / (4 * uniqueness[i] * diagonal[i] ** 2)
    return result


@inner_kernel
def _inner(a: np.ndarray, b: np.ndarray) -> float:
    return np.dot(a.ravel(), b.ravel())


@inner_kernel
def _add(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    flat, other = target.ravel(), source.ravel()
    for i in range(len(flat)):
        flat[i] += factor * other[i]


@kernel
def _descend(correlation: np.ndarray, point: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
    """Preconditioned L-BFGS with backtracking (Nocedal and Wright, algorithm 7.4)."""
    value, gradient, diagonal = _misfit(correlation, point)
    moves, changes = np.empty((_MEMORY, *point.shape)), np.empty((_MEMORY, *point.shape))
    curvatures, shares = np.empty(_MEMORY), np.empty(_MEMORY)
    stored = 0
    for _ in range(_MAX_STEPS):
        direction = gradient.copy()
        history = np.arange(max(0, stored - _MEMORY), stored) % _MEMORY
        for k in history[::-1]:
            shares[k] = _inner(moves[k], direction) / curvatures[k]
            _add(direction, -shares[k], changes[k])
        direction = _precondition(point, diagonal, direction)
        for k in history:
            _add(direction, shares[k] - _inner(changes[k], direction) / curvatures[k], moves[k])
        slope = _inner(gradient, direction)
        if slope < tolerance:
            break
        step = 1.0
        while True:
            trial = point.copy()
            _add(trial, -step, direction)
            new_value, new_gradient, diagonal = _misfit(correlation, trial)
            if new_value <= value - 1e-4 * step * slope:
                break
            step *= 0.3
            if step < 1e-8:  # rounding hides any further gain
                return point, value
        k = stored % _MEMORY
        np.subtract(trial, point, moves[k])
        np.subtract(new_gradient, gradient, changes[k])
        curvatures[k] = _inner(moves[k], changes[k])
        stored = stored + 1 if curvatures[k] > 0 else 0
        point, value, gradient = trial, new_value, new_gradient
    return point, value


@kernel
def _rotate_pairs(factors: np.ndarray) -> None:
    """Kaiser's (1958) planar rotations of each pair of rows, in place, until the criterion stops rising."""
    m, n = factors.shape
    for _ in range(_MAX_SWEEPS):
        gain = 0.0
        for j in range(m - 1):
            for k in range(j + 1, m):
                x, y = factors[j], factors[k]
                sum_u = sum_v = squares = products = 0.0
                for i in range(n):
                    u, v = x[i] * x[i] - y[i] * y[i], 2 * x[i] * y[i]
                    sum_u += u
                    sum_v += v
                    squares += u * u - v * v
                    products += u * v
                sine = 2 * (products - sum_u * sum_v / n)
                cosine = squares - (sum_u * sum_u - sum_v * sum_v) / n
                rise = np.sqrt(sine * sine + cosine * cosine) - cosine
                if rise < 1e-11 * n:
                    continue
                gain += rise
                angle = np.arctan2(sine, cosine) / 4
                c, s = np.cos(angle), np.sin(angle)
                for i in range(n):
                    x[i], y[i] = c * x[i] + s * y[i], c * y[i] - s * x[i]
        if gain < 1e-7 * n:
            break
