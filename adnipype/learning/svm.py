"""The support vector machine's dual problem, solved as LIBSVM solves it (Fan, Chen and Lin, 2005).

Validation fits hundreds of thousands of tiny machines. Through scikit-learn, nearly all of that time is overhead.
"""

import numpy as np

from adnipype.jit import kernel

_TOLERANCE = 1e-3
_MAX_STEPS = 10_000_000


@kernel
def solve(gram: np.ndarray, positive: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, float]:
    """Coefficients and bias, such that the decision is kernel(x, training) @ coefficients + bias.

    `costs` holds C times each sample's weight.
    """
    n = len(positive)
    upper, lower = np.where(positive, costs, 0.0), np.where(positive, 0.0, -costs)
    diagonal = np.diag(gram).copy()
    coefficients = np.zeros(n)
    residual = np.where(positive, 1.0, -1.0)  # label minus decision, without the bias
    # Added to a residual, these rule out a sample whose coefficient cannot rise or fall any further.
    no_rise, no_fall = np.where(positive, 0.0, -np.inf), np.where(positive, np.inf, 0.0)
    scratch = np.empty(n)
    highest = lowest = 0.0
    for _ in range(_MAX_STEPS):
        for k in range(n):
            scratch[k] = residual[k] + no_rise[k]
        i = _last_maximum(scratch)
        highest, row = scratch[i], gram[i]
        violations = 0
        for k in range(n):
            gap = max(highest - residual[k] - no_fall[k], 0.0)
            violations += gap >= _TOLERANCE
            scratch[k] = gap * gap / max(diagonal[i] + diagonal[k] - 2 * row[k], 1e-12)
        if violations == 0:
            break
        j = _last_maximum(scratch)
        other = gram[j]
        room_i, room_j = upper[i] - coefficients[i], coefficients[j] - lower[j]
        step = min((highest - residual[j]) / max(diagonal[i] + diagonal[j] - 2 * row[j], 1e-12), room_i, room_j)
        coefficients[i] = upper[i] if step == room_i else coefficients[i] + step
        coefficients[j] = lower[j] if step == room_j else coefficients[j] - step
        for k in (i, j):
            no_rise[k] = 0.0 if coefficients[k] < upper[k] else -np.inf
            no_fall[k] = 0.0 if coefficients[k] > lower[k] else np.inf
        for k in range(n):
            residual[k] -= step * (row[k] - other[k])
    total, free, lowest = 0.0, 0, np.inf
    for k in range(n):
        lowest = min(lowest, residual[k] + no_fall[k])
        if lower[k] < coefficients[k] < upper[k]:
            total += residual[k]
            free += 1
    return coefficients, total / free if free else (highest + lowest) / 2


@kernel
def _last_maximum(values: np.ndarray) -> int:
    """Found by comparing bits as integers, which the compiler can vectorize; it cannot for floats."""
    bits = values.view(np.int64)
    best = np.int64(-(2**63))
    for k in range(len(bits)):
        best = max(best, _ordered(bits[k]))
    found = 0
    target = _ordered(best)
    for k in range(len(bits)):
        found = max(found, k if bits[k] == target else 0)
    return found


@kernel
def _ordered(bits: np.int64) -> np.int64:
    """Maps a float's bits to an integer in the same order as the float, and back."""
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))
