"""Two-class rules as plain arrays. A score above 0 means the positive class.

Every `fit_*` takes features, a boolean label and a weight for each row, and standardizes the features itself.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from adnipype.learning.svm import solve

LOGISTIC_COST = 0.1
# Keeps a covariance of standardized features invertible, and changes nothing else.
_RIDGE = 1e-6


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    bias: float

    def score(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights + self.bias


@dataclass(frozen=True)
class Quadratic:
    """The log-likelihood ratio of two normal densities. Each array holds the negative class, then the positive."""

    means: np.ndarray
    precisions: np.ndarray
    bias: float

    def score(self, X: np.ndarray) -> np.ndarray:
        offsets = X - self.means[:, None]
        distances = (offsets @ self.precisions * offsets).sum(axis=2)
        return (distances[0] - distances[1]) / 2 + self.bias


@dataclass(frozen=True)
class Radial:
    """A support vector machine with a Gaussian kernel."""

    mean: np.ndarray
    scale: np.ndarray
    support: np.ndarray
    coefficients: np.ndarray
    gamma: float
    bias: float

    def score(self, X: np.ndarray) -> np.ndarray:
        distances = cdist((X - self.mean) / self.scale, self.support, "sqeuclidean")
        return np.exp(-self.gamma * distances) @ self.coefficients + self.bias


Classifier = Linear | Quadratic | Radial
Fit = Callable[[np.ndarray, np.ndarray, np.ndarray], Classifier]


def standardized(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Columns with mean 0 and variance 1, and the means and scales that make them so."""
    mean = X.mean(axis=0, dtype=np.float64)
    scaled = X - mean.astype(X.dtype)
    scale = np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / len(X))
    scale[scale <= 10 * np.finfo(X.dtype).eps * np.abs(mean)] = 1
    scaled /= scale
    return scaled, mean, scale


def balanced(positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weights of the same total, shared equally between the classes."""
    return weights * weights.sum() / (2 * np.where(positive, weights[positive].sum(), weights[~positive].sum()))


def fit_linear_svm(X: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Linear:
    """C is 1."""
    scaled, mean, scale = standardized(X)
    coefficients, bias = solve((scaled @ scaled.T).astype(np.float64, copy=False), positive, weights)
    return _unscaled(coefficients.astype(X.dtype) @ scaled, bias, mean, scale)


def fit_logistic(X: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Linear:
    from sklearn.linear_model import LogisticRegression  # slow to import, and a saved model needs none of it

    scaled, mean, scale = standardized(X)
    # Scaling the weights is the same as setting C, whose name changes between scikit-learn's versions.
    model = LogisticRegression(max_iter=1000).fit(scaled, positive, LOGISTIC_COST * weights)
    return _unscaled(model.coef_[0], model.intercept_[0], mean, scale)


def fit_radial_svm(X: np.ndarray, positive: np.ndarray, weights: np.ndarray, cost: float, gamma: float) -> Radial:
    scaled, mean, scale = standardized(X)
    coefficients, bias = solve(np.exp(-gamma * cdist(scaled, scaled, "sqeuclidean")), positive, cost * weights)
    used = coefficients != 0
    return Radial(mean, scale, scaled[used], coefficients[used], gamma, bias)


def fit_linear_discriminant(X: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Linear:
    """Normal densities with a pooled covariance, and equal priors."""
    means, scatters, ridge = _class_moments(X, positive, weights)
    direction = np.linalg.solve(scatters.sum(axis=0) / (len(X) - 2) + ridge, means[1] - means[0])
    return Linear(direction, -float(direction @ (means[0] + means[1])) / 2)


def fit_quadratic_discriminant(X: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Quadratic:
    """Normal densities with a covariance for each class, and equal priors."""
    means, scatters, ridge = _class_moments(X, positive, weights)
    n_positive = np.count_nonzero(positive)
    covariances = scatters / np.array([len(X) - n_positive - 1, n_positive - 1])[:, None, None] + ridge
    log_determinants = np.linalg.slogdet(covariances)[1]
    return Quadratic(means, np.linalg.inv(covariances), float(log_determinants[0] - log_determinants[1]) / 2)


def _unscaled(weights: np.ndarray, bias: float, mean: np.ndarray, scale: np.ndarray) -> Linear:
    weights = weights.astype(np.float64) / scale
    return Linear(weights, float(bias - weights @ mean))


def _class_moments(
    X: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's mean and scatter matrix, and a ridge. Weights count within a class only."""
    means, scatters = np.empty((2, X.shape[1])), np.empty((2, X.shape[1], X.shape[1]))
    for k, members in enumerate((~positive, positive)):
        rows, share = X[members], weights[members]
        share = share / share.sum()
        means[k] = share @ rows
        centred = rows - means[k]
        scatters[k] = (centred.T * (share * len(rows))) @ centred
    variances = (scatters[0].diagonal() + scatters[1].diagonal()) / len(X)
    return means, scatters, np.diag(_RIDGE * np.where(variances > 1e-24, variances, 1))


PAPER_CLASSIFIERS: dict[str, Fit] = {
    "svm": fit_linear_svm,
    "lda": fit_linear_discriminant,
    "qda": fit_quadratic_discriminant,
}
