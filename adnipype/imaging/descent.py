"""Limited-memory BFGS in single precision. SciPy's takes longer over a step than a warp takes to evaluate."""

from collections import deque
from collections.abc import Callable

import numpy as np

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
_MEMORY = 6
_LONGEST_STEP = 8  # in first steps: on a flat cost, the curvature calls for absurd ones
_SUFFICIENT_DECREASE = 1e-4


def _direction(gradient: np.ndarray, history: deque) -> np.ndarray:
    direction, weights = -gradient, []
    for step, change, curvature in reversed(history):
        weights.append(step @ direction / curvature)
        direction -= weights[-1] * change
    _, change, curvature = history[-1]
    direction *= curvature / (change @ change)
    for (step, change, curvature), weight in zip(history, reversed(weights), strict=True):
        direction += (weight - change @ direction / curvature) * step
    return direction


def minimize(
    objective: Objective, start: np.ndarray, evaluations: int, first_step: float, tolerance: float
) -> np.ndarray:
    """Descend until a full step gains less than `tolerance`, or the evaluations are used up."""
    position, history = start, deque[tuple](maxlen=_MEMORY)
    cost, gradient = objective(position)
    step = gradient * (-first_step / max(float(np.linalg.norm(gradient)), 1e-20))
    backtracked = True
    for _ in range(evaluations - 1):
        if (length := float(np.linalg.norm(step))) > _LONGEST_STEP * first_step:
            step = step * (_LONGEST_STEP * first_step / length)
        new_cost, new_gradient = objective(position + step)
        if not new_cost <= cost + _SUFFICIENT_DECREASE * float(gradient @ step):
            step, backtracked = step * 0.3, True
            continue
        position, change, gain = position + step, new_gradient - gradient, cost - new_cost
        cost, gradient = new_cost, new_gradient
        if gain < tolerance and not backtracked:
            break
        if (curvature := step @ change) > 0:
            history.append((step, change, curvature))
        step, backtracked = _direction(gradient, history) if history else step * 2, False
    return position
