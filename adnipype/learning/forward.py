"""Forward selection of features for an RBF support vector machine (Perez-Gonzalez et al., 2014)."""

from typing import NamedTuple

import numpy as np

from adnipype.jit import kernel
from adnipype.learning.classifiers import standardized
from adnipype.learning.svm import solve

# On a tie the smoother machine wins. Gamma is divided by the number of features in use.
COSTS = (1.0, 4.0, 16.0)
GAMMAS = tuple(4.0**power for power in (-2, -1, 0))


class Choice(NamedTuple):
    features: list[int]  # in the order that they were added
    cost: float
    gamma: float
    accuracy: float  # on the folds that made the choice, so optimistic


class Search:
    """Cross-validated searches on one set of rows. Accuracy is weighted by `weights`, and so are the machines."""

    def __init__(self, X: np.ndarray, positive: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> None:
        self._n_features = X.shape[1]
        self._total = weights.sum()
        self._splits = []
        for fold in np.unique(folds):
            train = np.flatnonzero(folds != fold)
            order = np.concatenate([train, np.flatnonzero(folds == fold)])
            _, mean, scale = standardized(X[train])
            columns = np.ascontiguousarray(((X[order] - mean) / scale).T)
            self._splits.append((columns, positive[order], weights[order], len(train)))

    def grid(self) -> Choice:
        """The best C and gamma for all the features."""
        return self._extend(list(range(self._n_features - 1)), [self._n_features - 1])

    def forward(self) -> Choice:
        """Add the best feature, with the best C and gamma for it, for as long as accuracy rises."""
        best = self._extend([], list(range(self._n_features)))
        while others := [feature for feature in range(self._n_features) if feature not in best.features]:
            if best.accuracy >= 1 or (larger := self._extend(best.features, others)).accuracy <= best.accuracy:
                break
            best = larger
        return best

    def _extend(self, chosen: list[int], candidates: list[int]) -> Choice:
        gammas = np.array(GAMMAS) / (len(chosen) + 1)
        arguments = np.array(chosen, dtype=np.int64), np.array(candidates), gammas, np.array(COSTS)
        hits = np.sum([_hits(*split, *arguments) for split in self._splits], axis=0)
        accuracy = np.round(hits / self._total, 9)  # so that the order of a sum breaks no tie
        candidate, gamma, cost = np.unravel_index(accuracy.argmax(), accuracy.shape)
        return Choice([*chosen, candidates[candidate]], COSTS[cost], float(gammas[gamma]), float(accuracy.max()))


@kernel
def _hits(
    columns: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray,
    n_train: int,
    chosen: np.ndarray,
    candidates: np.ndarray,
    gammas: np.ndarray,
    costs: np.ndarray,
) -> np.ndarray:
    """The weight of the test rows that are right, for each candidate, gamma and cost. Training rows come first."""
    n = columns.shape[1]
    distances = np.zeros((n, n_train))
    for feature in chosen:
        for i in range(n):
            for j in range(n_train):
                distances[i, j] += (columns[feature, i] - columns[feature, j]) ** 2
    hits = np.zeros((len(candidates), len(gammas), len(costs)))
    gram = np.empty((n, n_train))
    for f, feature in enumerate(candidates):
        for i in range(n):
            for j in range(min(i + 1, n_train)):
                gram[i, j] = np.exp(-gammas[0] * (distances[i, j] + (columns[feature, i] - columns[feature, j]) ** 2))
                if i < n_train:
                    gram[j, i] = gram[i, j]
        for g in range(len(gammas)):
            if g > 0:  # each gamma is four times the last, so its kernel is the fourth power
                gram *= gram
                gram *= gram
            for c, cost in enumerate(costs):
                coefficients, bias = solve(gram[:n_train], positive[:n_train], cost * weights[:n_train])
                for i in range(n_train, n):
                    if (np.dot(gram[i], coefficients) + bias > 0) == positive[i]:
                        hits[f, g, c] += weights[i]
    return hits
