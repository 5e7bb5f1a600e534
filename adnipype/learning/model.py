"""A trained model: plain arrays that turn features into a class and its probability."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from adnipype.errors import InputError
from adnipype.learning.adjustment import Confounds
from adnipype.learning.contrasts import Contrast
from adnipype.learning.samples import Voxels, fingerprint
from adnipype.learning.statistics import probabilities
from adnipype.learning.training import Rule
from adnipype.learning.validation import class_scores


@dataclass(frozen=True)
class Norms:
    """A group's mean and spread in each feature, as a straight line in age where ages were known."""

    n_people: int
    mean: np.ndarray
    spread: np.ndarray
    mean_age: float | None = None
    age_slope: np.ndarray | None = None
    spread_at_age: np.ndarray | None = None

    def expected(self, age: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Mean and spread for a person of that age, or for the whole group when it is unknown."""
        if age is None or np.isnan(age) or self.age_slope is None or self.spread_at_age is None or not self.mean_age:
            return self.mean, self.spread
        return self.mean + (age - self.mean_age) * self.age_slope, self.spread_at_age

    def z_scores(self, row: np.ndarray, age: float | None = None) -> np.ndarray:
        """NaN for a feature that is missing, or that the group does not describe."""
        mean, spread = self.expected(age)
        return (row - mean) / spread


@dataclass(frozen=True)
class Source:
    """The part of a model that reads one modality."""

    modality: str
    features: tuple[str, ...]  # for measures
    voxels: Voxels | None  # for images
    preprocessing: dict[str, Any]
    rules: tuple[Rule, ...]  # one for each pair of classes
    everyone: Norms
    controls: Norms | None
    distance_limit: float
    fingerprints: tuple[str, ...]  # of the training people's rows, and of the raw scans behind them

    def matrix(self, data: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Rows of features, from a table with the measures' names or from a stack of images on the model's grid."""
        if self.voxels is not None:
            images = np.asarray(data, dtype=np.float32)
            if images.shape[1:] != self.voxels.shape:
                raise InputError(f"The model reads a stack of {self.voxels.shape} images, not an array {images.shape}")
            rows = images.reshape(len(images), -1)[:, self.voxels.indices]
        elif not isinstance(data, pd.DataFrame):
            raise InputError(f"The model matches {self.modality} measures by name, so pass them as a DataFrame")
        elif absent := [name for name in self.features if name not in data]:
            raise InputError(f"The table lacks {len(absent)} of the model's columns: {', '.join(absent[:10])}")
        else:
            rows = data[list(self.features)].to_numpy(dtype=float)
        return np.ascontiguousarray(np.where(np.isfinite(rows), rows, np.nan))

    def distances(self, X: np.ndarray) -> np.ndarray:
        """Each row's root mean square z-score against the training cohort. Compare it with `distance_limit`."""
        return np.array([root_mean_square(self.everyone.z_scores(row)) for row in X])

    def missing_share(self, X: np.ndarray) -> np.ndarray:
        """The share of the features in use that each row lacks."""
        return np.isnan(X[:, np.unique(np.concatenate([rule.columns for rule in self.rules]))]).mean(axis=1)


@dataclass(frozen=True)
class Model:
    """One contrast and modality, fitted on everyone. `adnipype.learning.storage` saves and loads it."""

    contrast: Contrast
    sources: tuple[Source, ...]
    sharpness: float  # calibrated on out-of-fold scores
    performance: dict[str, float]  # nested, as in results.tsv
    cohort: dict[str, Any]
    settings: dict[str, Any]
    simulated: bool
    adnipype_version: str

    @property
    def classes(self) -> list[str]:
        return self.contrast.classes

    @property
    def modality(self) -> str:
        return "+".join(source.modality for source in self.sources)

    def predict(
        self, data: pd.DataFrame | ArrayLike | Mapping[str, Any], sites: ArrayLike | None = None
    ) -> pd.DataFrame:
        """A row for each person: `predicted`, `p_<class>`, `score`, `n_missing`, `far` and `seen`.

        `data` is what `Source.matrix` takes; a fused model takes a dict of those by modality. Probabilities are for
        equally common classes. `far` marks a row unlike the training cohort, and `seen` one that was in it. A row
        that lacks over half of the features in use gets no prediction. `sites` matters to a harmonized model only.
        """
        given = data if isinstance(data, Mapping) else {self.sources[0].modality: data}
        if absent := [source.modality for source in self.sources if source.modality not in given]:
            raise InputError(f"This {self.modality} model needs {' and '.join(absent)} too: pass a dict by modality")
        matrices = [source.matrix(given[source.modality]) for source in self.sources]
        n = len(matrices[0])
        confounds = Confounds(np.empty((n, 0)), np.full(n, "") if sites is None else np.asarray(sites, dtype=str))
        if any(len(rows) != n for rows in (*matrices, confounds.sites)):
            raise InputError("Every modality, and the sites, must list the same people in the same order")
        pairs = list(zip(self.sources, matrices, strict=True))
        margins = np.array([[rule.score(X, np.arange(n), confounds) for rule in source.rules] for source, X in pairs])
        return self.decide(matrices, margins)

    def decide(self, matrices: Sequence[np.ndarray], margins: np.ndarray) -> pd.DataFrame:
        """The table of `predict`, from each source's rows and its rules' scores: (sources, rules, people)."""
        pairs = list(zip(self.sources, matrices, strict=True))
        scores = class_scores(margins, self.contrast.pairs)
        unusable = np.any([source.missing_share(X) > 0.5 for source, X in pairs], axis=0)
        scores[unusable] = np.nan
        chances = probabilities(scores, self.sharpness)
        return pd.DataFrame(
            {
                "predicted": np.where(unusable, "", np.array(self.classes)[scores.argmax(axis=1)]),
                **{f"p_{name}": chances[:, k] for k, name in enumerate(self.classes)},
                "score": scores[:, 1] if len(self.classes) == 2 else np.nan,
                "n_missing": sum((np.isnan(X) & ~np.isnan(source.everyone.mean)).sum(axis=1) for source, X in pairs),
                "far": np.any([source.distances(X) > source.distance_limit for source, X in pairs], axis=0),
                "seen": np.any([np.isin([*map(fingerprint, X)], source.fingerprints) for source, X in pairs], axis=0),
            }
        )


def root_mean_square(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(np.sqrt(known @ known / len(known))) if len(known) else 0.0
