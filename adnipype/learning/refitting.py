"""From validated experiments to models fitted on everyone."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from adnipype import __version__
from adnipype.learning.classifiers import fit_linear_svm
from adnipype.learning.contrasts import CONTROL
from adnipype.learning.evaluation import Evaluation, Validated
from adnipype.learning.methods import choose_n_factors, fit_rules
from adnipype.learning.model import Model, Norms, Source, root_mean_square
from adnipype.learning.parallel import parallel_map
from adnipype.learning.planning import Plan, head_counts
from adnipype.learning.samples import Samples, fingerprint
from adnipype.learning.statistics import calibrate
from adnipype.learning.training import Rule, Training, prepare
from adnipype.learning.validation import Experiment, Part

Key = tuple[str, bytes, bytes]
_MIN_CONTROLS = 5
_MIN_PEOPLE_FOR_AGE = 10


@dataclass(frozen=True)
class ImageFit:
    """An image rule that waits for its voxels and loadings, which the workflow's own nodes fit."""

    training: Training  # without its images
    n_factors: int
    places: np.ndarray  # on the grid, of the training columns
    handle: str  # from `hand_over`

    def finish(self, places: np.ndarray, patterns: np.ndarray, loadings: np.ndarray) -> Rule:
        machine = fit_linear_svm(loadings, self.training.positive, self.training.weights)
        return self.training.rule(np.searchsorted(self.places, places), machine, patterns)


def parts_on_everyone(experiment: Experiment) -> dict[Key, Part]:
    parts = experiment.parts(np.ones(len(experiment.truth), dtype=bool))
    return {(experiment.sources[part.source].modality, *part.key): part for part in parts}


def start_fits(
    evaluation: Evaluation, hand_over: Callable[[int, Training, Samples], str], n_threads: int = 1
) -> dict[Key, Rule | ImageFit]:
    """Fit the rules on measures. For images, choose the number of factors and hand the training set over."""
    settings = evaluation.settings
    needed = {
        key: (done.experiment, part)
        for done in evaluation.primaries
        for key, part in parts_on_everyone(done.experiment).items()
    }

    def start(task: tuple[int, tuple[Experiment, Part]]) -> Rule | ImageFit:
        number, (experiment, part) = task
        samples, learner = experiment.sources[part.source], experiment.learners[part.source]
        training = prepare(samples, "features", part.rows, part.positive, settings)
        if samples.voxels is None:
            return fit_rules(training, [learner], settings)[learner]
        n_factors = choose_n_factors(training, ["svm"], settings)["svm"]
        places, handle = samples.voxels.indices[training.columns], hand_over(number, training, samples)
        return ImageFit(replace(training, X=np.empty((0, 0))), n_factors, places, handle)

    return dict(zip(needed, parallel_map(start, enumerate(needed.values()), n_threads), strict=True))


def assemble(evaluation: Evaluation, done: Validated, rules: Mapping[Key, Rule], simulated: bool) -> Model:
    experiment, sources = done.experiment, []
    parts = parts_on_everyone(experiment)
    for index, samples in enumerate(experiment.sources):
        own = tuple(rules[key] for key, part in parts.items() if part.source == index)
        whole = next(other for other in evaluation.plan.samples if other.modality == samples.modality)
        controls = whole.where(whole.scans["diagnosis"] == CONTROL)
        everyone = _norms(samples, by_age=False)
        source = Source(
            modality=samples.modality,
            features=samples.features,
            voxels=samples.voxels,
            preprocessing=samples.preprocessing,
            rules=own,
            everyone=everyone,
            controls=_norms(controls, by_age=True) if len(controls.people) >= _MIN_CONTROLS else None,
            distance_limit=_distance_limit(samples, everyone),
            fingerprints=_fingerprints(evaluation.plan, samples),
        )
        sources.append(source)
    ages = experiment.people["age"].dropna()
    cohort: dict[str, Any] = {"people": head_counts(experiment.sources[0])}
    if len(ages) > 1:
        cohort["age"] = {"mean": ages.mean(), "sd": ages.std(), "min": np.floor(ages.min()), "max": np.ceil(ages.max())}
    settings = {name: value for name, value in asdict(evaluation.settings).items() if "replicate" not in name}
    sharpness = calibrate(experiment.truth, done.outcome.scores)
    return Model(
        experiment.contrast, tuple(sources), sharpness, done.performance, cohort, settings, simulated, __version__
    )


def _fingerprints(plan: Plan, trained: Samples) -> tuple[str, ...]:
    """Of every scan of the training people, since a later visit is no fair test either.

    Features recognize a scan that was saved in another format, and raw files one measured on another processor.
    """
    offered = next(samples for samples in plan.offered if samples.modality == trained.modality)
    theirs = offered.scans[offered.scans["participant_id"].isin(trained.scans["participant_id"])]
    of_rows = [fingerprint(offered.X[row]) for row in theirs.index if not np.isnan(offered.X[row]).all()]
    return tuple(sorted([*of_rows, *filter(None, theirs["raw_fingerprint"])]))


def _norms(samples: Samples, by_age: bool) -> Norms:
    """From each person's first scan. NaN for a feature that is constant or often missing."""
    people = samples.people
    centred = samples.X[people.index.to_numpy()]
    missing = np.isnan(centred)
    centred[missing] = 0
    n = len(people) - missing.sum(axis=0)
    mean = centred.sum(axis=0, dtype=np.float64) / np.maximum(n, 1)
    centred -= mean.astype(centred.dtype)
    centred[missing] = 0
    scatter = np.einsum("ij,ij->j", centred, centred).astype(np.float64)
    described = (n > max(2, len(people) / 2)) & (scatter > n * (1e-6 * mean) ** 2)

    def kept(values: np.ndarray) -> np.ndarray:
        return np.where(described, values, np.nan).astype(samples.X.dtype)

    norms = Norms(len(people), kept(mean), kept(np.sqrt(scatter / np.maximum(n - 1, 1))))
    ages = people["age"]
    if not by_age or ages.count() < _MIN_PEOPLE_FOR_AGE or ages.nunique() < 3:
        return norms
    years = (ages - ages.mean()).fillna(0).to_numpy()
    slope = years @ centred / (years @ years)
    spread = np.sqrt(np.maximum(scatter - slope**2 * (years @ years), 1e-30) / np.maximum(n - 2, 1))
    return replace(norms, mean_age=float(ages.mean()), age_slope=kept(slope), spread_at_age=kept(spread))


def _distance_limit(samples: Samples, norms: Norms) -> float:
    """A quarter more than the 99th percentile of the training people's distances, each taken without that person."""
    n, distances = norms.n_people, []
    for row in samples.people.index:
        z = norms.z_scores(samples.X[row])
        others_variance = np.maximum((n - 1 - z**2 * n / (n - 1)) / (n - 2), 0.01)
        distances.append(root_mean_square(z * n / (n - 1) / np.sqrt(others_variance)))
    return 1.25 * float(np.percentile(distances, 99))
