"""A training set made ready for fitting, and the rule that a fit leaves behind."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from adnipype.learning.adjustment import Adjustment, Confounds, fit_adjustment
from adnipype.learning.classifiers import Classifier, balanced
from adnipype.learning.factors import project
from adnipype.learning.folds import visit_weights
from adnipype.learning.samples import Samples
from adnipype.learning.selection import MIN_INTENSITY, take, usable_voxels
from adnipype.learning.settings import Settings

# "adjusted" is the features with the covariates regressed out.
View = Literal["features", "adjusted", "regions", "maps", "covariates"]


@dataclass(frozen=True)
class Rule:
    """Every fitted step between a row of features and a two-class score, in order."""

    columns: np.ndarray
    fill: np.ndarray  # for missing values
    adjustment: Adjustment | None
    patterns: np.ndarray | None  # factor patterns, for images
    classifier: Classifier

    def inputs(self, X: np.ndarray, rows: np.ndarray, confounds: Confounds) -> np.ndarray:
        """What the classifier sees of `rows` of X. `confounds` describes those rows."""
        block = take(X, rows, self.columns, self.fill)
        if self.adjustment is not None:
            self.adjustment.apply(block, confounds)
        return block if self.patterns is None else project(block, self.patterns)

    def score(self, X: np.ndarray, rows: np.ndarray, confounds: Confounds) -> np.ndarray:
        return self.classifier.score(self.inputs(X, rows, confounds))


@dataclass(frozen=True)
class Training:
    """A copy of the training rows alone, masked, filled and adjusted. Nothing fitted from it can see anyone else."""

    X: np.ndarray
    positive: np.ndarray
    people: np.ndarray
    columns: np.ndarray  # of the matrix that X came from
    fill: np.ndarray
    adjustment: Adjustment | None

    @cached_property
    def visit_weights(self) -> np.ndarray:
        return visit_weights(self.people)

    @cached_property
    def weights(self) -> np.ndarray:
        """Equal for the people of a class, and equal in total for the classes."""
        return balanced(self.positive, self.visit_weights)

    def rule(self, used: np.ndarray, classifier: Classifier, patterns: np.ndarray | None = None) -> Rule:
        """The rule for a classifier that was fitted on the columns `used` of X."""
        adjustment = self.adjustment and self.adjustment.pick(used)
        return Rule(self.columns[used], self.fill[used], adjustment, patterns, classifier)


def view_of(samples: Samples, view: View, settings: Settings) -> tuple[np.ndarray, Confounds]:
    """The matrix that a method reads, and what is to be taken out of it."""
    n = len(samples.X)
    covariates = np.ascontiguousarray(samples.covariates.reindex(range(n)).to_numpy(dtype=float))
    sites = np.full(n, "", dtype=object)
    if settings.harmonize and view != "covariates":
        sites[samples.rows] = samples.scans["site"].to_numpy()
    confounds = Confounds(covariates if view == "adjusted" else covariates[:, :0], sites)
    if view == "regions" and samples.regions is not None:
        return samples.regions, confounds
    if view == "maps" and samples.maps is not None:
        return samples.maps, confounds
    return covariates if view == "covariates" else samples.X, confounds


def prepare(samples: Samples, view: View, rows: np.ndarray, positive: np.ndarray, settings: Settings) -> Training:
    X, confounds = view_of(samples, view, settings)
    people = samples.scans.loc[rows, "participant_id"].to_numpy(dtype=str)
    weights = visit_weights(people)
    if view == "maps" or (samples.voxels is not None and X is samples.X):
        peaks = None if samples.peaks is None else samples.peaks[rows]
        fill, usable = usable_voxels(X, rows, weights, peaks, MIN_INTENSITY)
    else:
        known = ~np.isnan(X[rows])
        fill = weights @ np.nan_to_num(X[rows]) / np.maximum(weights @ known, 1e-12)
        usable = np.ones(X.shape[1], dtype=bool)
    columns = np.flatnonzero(usable)
    block, adjustment = take(X, rows, columns, fill[columns]), None
    if view == "adjusted" or settings.harmonize:
        adjustment = fit_adjustment(block, confounds.pick(rows), weights)
        adjustment.apply(block, confounds.pick(rows))
    return Training(block, positive, people, columns, fill[columns], adjustment)
