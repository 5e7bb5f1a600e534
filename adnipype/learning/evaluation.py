"""The default evaluation: run a plan's experiments and tabulate them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from adnipype.learning import statistics
from adnipype.learning.planning import Plan, make_plan
from adnipype.learning.samples import Samples
from adnipype.learning.settings import Settings
from adnipype.learning.validation import Experiment, Outcome, cross_validate
from adnipype.progress import counted

_WITH_INTERVALS = ("auc", "sensitivity", "specificity")
RESULT_COLUMNS = (
    *("contrast", "modality", "method", "primary", "protocol", "n_people", "balanced_accuracy", "ci_low", "ci_high"),
    *("accuracy", "sensitivity", "specificity", "auc"),
    *(f"{name}_ci_{end}" for name in _WITH_INTERVALS for end in ("low", "high")),
    *(f"{name}{end}" for name in ("difference", "auc_difference") for end in ("", "_ci_low", "_ci_high")),
    *("p_value", "role", "description"),
)
PREDICTION_COLUMNS = (
    *("contrast", "modality", "method", "primary", "repeat", "fold", "participant_id", "session_id", "diagnosis"),
    *("truth", "predicted", "score"),
)


class Validated(NamedTuple):
    """A primary experiment with what came of it."""

    experiment: Experiment
    outcome: Outcome
    performance: dict[str, float]


@dataclass(frozen=True)
class Evaluation:
    settings: Settings
    plan: Plan
    results: pd.DataFrame
    predictions: pd.DataFrame
    primaries: list[Validated]


def evaluate(offered: Sequence[Samples], settings: Settings, n_threads: int = 1) -> Evaluation:
    """Validate every method on every contrast. Two modalities are also fused."""
    plan = make_plan(offered, settings)
    experiments = [experiment for comparison in plan.comparisons for experiment in comparison]
    outcomes = iter(cross_validate(experiments, settings, n_threads))
    results, predictions, primaries = [], [], []
    for comparison in plan.comparisons:
        for experiment in comparison:
            outcome, method = next(outcomes), experiment.method
            n_folds = len(np.unique(outcome.folds))
            measures = statistics.performance(experiment.truth, outcome.scores, n_folds)
            if method.role == "primary":
                if settings.permutations:
                    measures["p_value"] = permutation_p(experiment, outcome, settings, n_threads)
                primaries.append(Validated(experiment, outcome, measures))
            elif method.role != "unflagged":  # which has other people
                reference = primaries[-1].outcome.scores
                measures |= statistics.paired_differences(experiment.truth, outcome.scores, reference, n_folds)
            names: dict[str, Any] = {"contrast": experiment.contrast.name, "modality": comparison[0].modality}
            names |= {"method": method.name, "primary": method.role == "primary"}
            about = {"protocol": "nested", "role": method.role, "description": method.description}
            results.append(names | about | measures)
            predictions.append(_predictions(experiment, outcome).assign(**names))
    table = pd.concat(predictions, ignore_index=True) if predictions else pd.DataFrame(columns=PREDICTION_COLUMNS)
    table = table[[*PREDICTION_COLUMNS, *(name for name in table if name.startswith("p_"))]]
    return Evaluation(settings, plan, pd.DataFrame(results, columns=RESULT_COLUMNS), table, primaries)


def permutation_p(experiment: Experiment, outcome: Outcome, settings: Settings, n_threads: int = 1) -> float:
    """How often the whole nested procedure does as well with the diagnoses shuffled between people."""
    random = np.random.default_rng(settings.seed)
    people = experiment.people
    observed = statistics.balanced_accuracy(experiment.truth, outcome.scores)
    # A fold that is a site keeps its mix of diagnoses, so that it can always be fitted.
    blocks = people["site"] if settings.leave_site_out else np.zeros(len(people))
    as_good = 0
    for _ in counted(range(settings.permutations), f"Permuting {experiment.contrast.name}, {experiment.modality}"):
        shuffled = people["diagnosis"].groupby(blocks).transform(lambda block: random.permutation(block.to_numpy()))
        diagnosis = dict(zip(people["participant_id"], shuffled, strict=True))
        sources = tuple(
            replace(source, scans=source.scans.assign(diagnosis=source.scans["participant_id"].map(diagnosis)))
            for source in experiment.sources
        )
        null = replace(experiment, sources=sources)
        (result,) = cross_validate([null], settings, n_threads)
        as_good += statistics.balanced_accuracy(null.truth, result.scores) >= observed - 1e-12
    return (1 + as_good) / (1 + settings.permutations)


def selection_frequency(validated: Validated) -> np.ndarray:
    """The share of folds that used each column. For an experiment of one modality and two classes."""
    used = validated.outcome.columns
    return np.bincount(np.concatenate(used), minlength=validated.experiment.sources[0].X.shape[1]) / len(used)


def _predictions(experiment: Experiment, outcome: Outcome) -> pd.DataFrame:
    classes = np.array(experiment.contrast.classes)
    n_repeats, n_people, _ = outcome.scores.shape
    # Like the scores, a person's probabilities come from a calibration that was not fitted to that person.
    chances = np.empty_like(outcome.scores)
    for repeat, folds in enumerate(outcome.folds):
        for fold in np.unique(folds):
            sharpness = statistics.calibrate(
                experiment.truth[folds != fold], outcome.scores[[repeat]][:, folds != fold]
            )
            chances[repeat, folds == fold] = statistics.probabilities(outcome.scores[repeat, folds == fold], sharpness)
    people = experiment.people[["participant_id", "session_id", "diagnosis"]].assign(truth=classes[experiment.truth])
    return pd.concat([people] * n_repeats, ignore_index=True).assign(
        repeat=np.repeat(np.arange(n_repeats) + 1, n_people),
        fold=outcome.folds.ravel() + 1,
        predicted=classes[outcome.scores.argmax(axis=2).ravel()],
        score=outcome.scores[..., 1].ravel() if len(classes) == 2 else np.nan,
        **{f"p_{name}": chances[..., k].ravel() for k, name in enumerate(classes)},
    )
