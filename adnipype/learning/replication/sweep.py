"""The PET paper's classifiers against the number of factors, under either protocol."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adnipype.learning.classifiers import PAPER_CLASSIFIERS
from adnipype.learning.factors import sweep_loadings
from adnipype.learning.likelihood import max_factors
from adnipype.learning.parallel import parallel_map
from adnipype.learning.samples import Samples
from adnipype.learning.selection import strongest, t_statistics, take
from adnipype.learning.settings import Settings
from adnipype.learning.training import Training, prepare


class Key(NamedTuple):
    features: str  # "factors", "pca" or "voxels"
    n_voxels: int  # 0: all within the mask
    n_factors: int
    classifier: str = "svm"


Scores = dict[Key, np.ndarray]


@dataclass(frozen=True)
class Sweep:
    """What to try: for each number of voxels, some numbers of factors; and the two baselines."""

    samples: Samples
    factors: dict[int, Sequence[int]]
    components: Sequence[int] = ()
    all_voxels: bool = False
    classifiers: Sequence[str] = tuple(PAPER_CLASSIFIERS)

    def nested(self, rows: np.ndarray, positive: np.ndarray, folds: np.ndarray, n_threads: int = 1) -> Scores:
        tests = [folds == fold for fold in np.unique(folds)]
        return _gather(tests, parallel_map(lambda test: self.fold(rows, positive, test), tests, n_threads))

    def fold(self, rows: np.ndarray, positive: np.ndarray, test: np.ndarray) -> Scores:
        """The scores of the rows marked `test`. A fold starts from nothing but its own training images."""
        training = self.prepare(rows[~test], positive[~test])
        held_out = take(self.samples.X, rows[test], training.columns, training.fill)
        scores: Scores = {}
        for key, fitted, new in _Features(self, training, held_out):
            scores |= self._classify(key, fitted, training.positive, new)
        return scores

    def paper(self, rows: np.ndarray, positive: np.ndarray, folds: np.ndarray, n_threads: int = 1) -> Scores:
        """Features from everyone, with the classifier alone cross-validated."""
        everyone = self.prepare(rows, positive)
        features = [(key, fitted) for key, fitted, _ in _Features(self, everyone, everyone.X[:1])]

        def run(test: np.ndarray) -> Scores:
            scores: Scores = {}
            for key, fitted in features:
                scores |= self._classify(key, fitted[~test], positive[~test], fitted[test])
            return scores

        tests = [folds == fold for fold in np.unique(folds)]
        return _gather(tests, parallel_map(run, tests, n_threads))

    def prepare(self, rows: np.ndarray, positive: np.ndarray) -> Training:
        return prepare(self.samples, "features", rows, positive, Settings())

    def _classify(self, key: Key, train: np.ndarray, positive: np.ndarray, test: np.ndarray) -> Scores:
        weights, smaller_class = np.ones(len(train)), min(np.count_nonzero(positive), np.count_nonzero(~positive))
        return {
            key._replace(classifier=name): PAPER_CLASSIFIERS[name](train, positive, weights).score(test)
            for name in (self.classifiers if key.features == "factors" else ["svm"])
            if name != "qda" or key.n_factors < smaller_class  # or that class's covariance is singular
        }


@dataclass(frozen=True)
class _Features:
    """Every feature set of a sweep that this training set can hold, for it and for some other images."""

    sweep: Sweep
    training: Training
    others: np.ndarray

    @cached_property
    def t(self) -> np.ndarray:
        n = len(self.training.X)
        return t_statistics(self.training.X, np.arange(n), self.training.positive, np.ones(n))

    def __iter__(self) -> Iterator[tuple[Key, np.ndarray, np.ndarray]]:
        X, n = self.training.X, len(self.training.X)
        for n_voxels, wanted in self.sweep.factors.items():
            voxels = strongest(self.t, n_voxels)
            if counts := [count for count in wanted if count <= max_factors(n, len(voxels))]:
                loadings = sweep_loadings(X.take(voxels, axis=1), self.others.take(voxels, axis=1), counts)
                for count, (fitted, new) in zip(counts, loadings, strict=True):
                    yield Key("factors", n_voxels, count), fitted, new
        if counts := [count for count in self.sweep.components if count < min(X.shape)]:
            fitted, new = _principal_components(X, self.others, max(counts))
            for count in counts:
                yield Key("pca", 0, count), fitted[:, :count], new[:, :count]
        if self.sweep.all_voxels:
            yield Key("voxels", 0, 0), X, self.others


def _principal_components(train: np.ndarray, others: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Through the images' Gram matrix, which is far smaller than the voxels' covariance."""
    mean = train.mean(axis=0)
    centred = train - mean
    values, vectors = np.linalg.eigh((centred @ centred.T).astype(np.float64))
    lengths, vectors = np.sqrt(np.maximum(values[::-1][:count], 1e-12)), vectors[:, ::-1][:, :count]
    return vectors * lengths, (others - mean) @ centred.T @ vectors / lengths


def _gather(tests: list[np.ndarray], by_fold: list[Scores]) -> Scores:
    """Everyone's scores, for what every fold could fit."""
    scores = {key: np.empty(len(tests[0])) for key in by_fold[0] if all(key in fold for fold in by_fold)}
    for test, fold in zip(tests, by_fold, strict=True):
        for key, values in scores.items():
            values[test] = fold[key]
    return scores
