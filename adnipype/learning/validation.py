"""Nested cross-validation by person.

An experiment's score for a person comes from two-class rules: one for each pair of classes and each modality. The
same rule often serves several experiments, such as a pair, the three-class model and the fused one, and is fitted once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from adnipype.learning.contrasts import Contrast
from adnipype.learning.folds import deal
from adnipype.learning.methods import Method, fit_rules
from adnipype.learning.parallel import parallel_map
from adnipype.learning.samples import Samples
from adnipype.learning.settings import Settings
from adnipype.learning.training import View, prepare, view_of


class Part(NamedTuple):
    """One two-class problem within an experiment."""

    source: int
    pair: tuple[int, int]
    rows: np.ndarray
    positive: np.ndarray

    @property
    def key(self) -> tuple[bytes, bytes]:
        """Equal for parts of one modality that are the same training set."""
        return self.rows.tobytes(), self.positive.tobytes()


@dataclass(frozen=True)
class Experiment:
    """One method on one contrast. Every source holds the same people, and a fused experiment has two."""

    contrast: Contrast
    sources: tuple[Samples, ...]
    method: Method
    learners: tuple[str, ...]  # for each source

    @property
    def modality(self) -> str:
        return "+".join(source.modality for source in self.sources)

    @cached_property
    def people(self) -> pd.DataFrame:
        return self.sources[0].people

    @cached_property
    def truth(self) -> np.ndarray:
        return self.contrast.encode(self.people["diagnosis"])

    @cached_property
    def persons(self) -> list[np.ndarray]:
        """For each source, each scan's place in `people`."""
        order = pd.Index(self.people["participant_id"])
        return [order.get_indexer(source.scans["participant_id"]) for source in self.sources]

    def folds(self, settings: Settings) -> np.ndarray:
        """Repeats by people."""
        if settings.leave_site_out:
            return pd.factorize(self.people["site"], sort=True)[0][None]
        diagnoses = self.people["diagnosis"].to_numpy(dtype=str)
        n_folds, n_repeats = settings.splits(np.bincount(self.truth).tolist())
        return np.array([deal(diagnoses, n_folds, settings.seed, repeat) for repeat in range(n_repeats)])

    def parts(self, in_training: np.ndarray) -> Iterator[Part]:
        for source, (samples, person) in enumerate(zip(self.sources, self.persons, strict=True)):
            for pair in self.contrast.pairs:
                used = (in_training & np.isin(self.truth, pair))[person]
                yield Part(source, pair, samples.rows[used], self.truth[person[used]] == pair[1])


@dataclass
class Outcome:
    folds: np.ndarray  # repeats by people
    scores: np.ndarray  # repeats by people by classes; the highest is the prediction
    columns: list[np.ndarray] = field(default_factory=list)  # those that each fitted rule used
    n_factors: list[int] = field(default_factory=list)


@dataclass
class _Fit:
    """One training set, and all that is wanted of it."""

    samples: Samples
    view: View
    part: Part
    learners: set[str] = field(default_factory=set)
    scores: dict[str, np.ndarray] = field(default_factory=dict)  # for every row of the matrix; NaN if not tested
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    n_factors: dict[str, int] = field(default_factory=dict)
    sites: dict[int, str] = field(default_factory=dict)  # of the test rows

    def run(self, settings: Settings) -> None:
        training = prepare(self.samples, self.view, self.part.rows, self.part.positive, settings)
        X, confounds = view_of(self.samples, self.view, settings)
        rows = np.array(sorted(self.sites))
        confounds = confounds.pick(rows)._replace(sites=np.array([self.sites[row] for row in rows], dtype=object))
        for learner, rule in fit_rules(training, self.learners, settings).items():
            self.scores[learner] = np.full(len(X), np.nan)
            self.scores[learner][rows] = rule.score(X, rows, confounds)
            self.columns[learner] = rule.columns.astype(np.int32)
            self.n_factors[learner] = 0 if rule.patterns is None else rule.patterns.shape[1]


def class_scores(margins: np.ndarray, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """Each class's narrowest margin against the others, from margins of shape (sources, pairs, people).

    Modalities are fused by the mean of their margins. A class that wins all its pairs scores highest.
    """
    scores = np.full((margins.shape[2], pairs[-1][1] + 1), np.inf)
    for (negative, positive), margin in zip(pairs, margins.mean(axis=0), strict=True):
        scores[:, positive] = np.minimum(scores[:, positive], margin)
        scores[:, negative] = np.minimum(scores[:, negative], -margin)
    return scores


def cross_validate(experiments: Sequence[Experiment], settings: Settings, n_threads: int = 1) -> list[Outcome]:
    fits: dict[tuple, _Fit] = {}
    outcomes, plan = [], []
    for experiment in experiments:
        folds = experiment.folds(settings)
        outcomes.append(Outcome(folds, np.empty((*folds.shape, len(experiment.contrast.groups)))))
        for repeat, assignment in enumerate(folds):
            for fold in np.unique(assignment):
                tested = assignment == fold
                needed = [(part, _request(fits, experiment, part, tested)) for part in experiment.parts(~tested)]
                plan.append((experiment, outcomes[-1], repeat, tested, needed))

    parallel_map(lambda fit: fit.run(settings), fits.values(), n_threads)

    for experiment, outcome, repeat, tested, needed in plan:
        margins = []
        for part, fit in needed:
            learner, person = experiment.learners[part.source], experiment.persons[part.source]
            by_scan = fit.scores[learner][experiment.sources[part.source].rows]
            margins.append((np.bincount(person, by_scan) / np.bincount(person))[tested])
            outcome.columns.append(fit.columns[learner])
            outcome.n_factors.append(fit.n_factors[learner])
        pairs = experiment.contrast.pairs
        outcome.scores[repeat, tested] = class_scores(np.reshape(margins, (-1, len(pairs), tested.sum())), pairs)
    return outcomes


def _request(fits: dict[tuple, _Fit], experiment: Experiment, part: Part, tested: np.ndarray) -> _Fit:
    samples, view = experiment.sources[part.source], experiment.method.view
    fit = fits.setdefault((samples.modality, view, *part.key), _Fit(samples, view, part))
    fit.learners.add(experiment.learners[part.source])
    fit.sites.update(samples.scans["site"][tested[experiment.persons[part.source]]].items())
    return fit
