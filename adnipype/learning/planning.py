"""Who is analysed, and which experiments they allow. Whatever is left out or reduced gets a note with its count."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from adnipype.errors import InputError
from adnipype.learning.adjustment import MIN_SITE_PEOPLE
from adnipype.learning.contrasts import Contrast, by_severity, default_contrasts, parse_contrast
from adnipype.learning.likelihood import max_factors
from adnipype.learning.methods import (
    FACTOR_COUNTS,
    MAX_SEARCH_FEATURES,
    MAX_SEARCH_PEOPLE,
    Method,
    other_methods,
    primary_method,
)
from adnipype.learning.samples import LATER_VISIT, Samples, exclusions
from adnipype.learning.selection import MIN_INTENSITY, usable_voxels
from adnipype.learning.settings import Settings
from adnipype.learning.validation import Experiment

MIN_TRAINING_PEOPLE = 3  # of each class, so that an inner fold still has two


@dataclass
class Plan:
    samples: list[Samples] = field(default_factory=list)  # the scans in use, by modality
    offered: list[Samples] = field(default_factory=list)  # likewise, with those that are left out
    analysed: pd.DataFrame = field(default_factory=pd.DataFrame)  # every scan offered, and why it is not used
    comparisons: list[list[Experiment]] = field(default_factory=list)  # a primary experiment, then those beside it
    notes: list[str] = field(default_factory=list)


def make_plan(offered: Sequence[Samples], settings: Settings) -> Plan:
    plan, accounts, with_later_visits = Plan(offered=list(offered)), [], []
    for samples in offered:
        reasons = exclusions(samples, settings)
        accounts.append(samples.scans.assign(modality=samples.modality, used=reasons == "", reason=reasons))
        for reason, count in reasons[reasons != ""].value_counts().items():
            plan.notes.append(f"{samples.modality}: {count} of {len(reasons)} left out: {reason}.")
        if (reasons == "").any():
            used = _with_usable_covariates(samples.where(reasons == ""), settings, plan.notes)
            plan.notes += _site_notes(used, settings) + _feature_notes(used, settings)
            plan.samples.append(used)
            with_later_visits.append(replace(used, scans=samples.scans[reasons.isin(["", LATER_VISIT])]))
    columns = ["participant_id", "session_id", "modality", "name", "diagnosis", "age", "sex", "used", "reason"]
    plan.analysed = pd.concat(accounts, ignore_index=True)[columns] if accounts else pd.DataFrame(columns=columns)

    diagnoses = {diagnosis for samples in plan.samples for diagnosis in samples.scans["diagnosis"]}
    chosen = [parse_contrast(text, diagnoses) for text in settings.contrasts]
    cohorts: list[tuple[Samples, ...]] = [(samples,) for samples in plan.samples]
    if len(plan.samples) == 2:
        cohorts.append(_with_both(with_later_visits[0], with_later_visits[1], settings, plan.notes))
    for sources in cohorts:
        counts = sources[0].people["diagnosis"].value_counts()
        if len(counts) == 1 and len(sources) == 1:
            only = f"all {counts.iloc[0]} people are {counts.index[0]}"
            plan.notes.append(f"{sources[0].modality}: nothing to compare, since {only}.")
        for contrast in dict.fromkeys(chosen) or default_contrasts(counts.index):
            if comparison := _comparison(contrast, sources, settings, plan.notes):
                plan.comparisons.append(comparison)
    return plan


def within(samples: Samples, contrast: Contrast) -> Samples:
    return samples.where(contrast.encode(samples.scans["diagnosis"]) >= 0)


def primary_experiment(contrast: Contrast, sources: Sequence[Samples]) -> Experiment:
    method = primary_method(sources[0])
    if len(sources) > 1:
        method = Method("fused", "primary", "Mean of both modalities' primary scores", "")
    learners = tuple(primary_method(source).learner for source in sources)
    return Experiment(contrast, tuple(within(source, contrast) for source in sources), method, learners)


def shortfall(experiment: Experiment, settings: Settings) -> str:
    """Why the groups are too small for the folds, or "" when they are large enough."""
    classes = experiment.contrast.classes
    sizes = np.bincount(experiment.truth, minlength=len(classes))
    counts = ", ".join(f"{size} {name}" for size, name in zip(sizes, classes, strict=True))
    if not sizes.all():
        return f"it has {counts}"
    if not settings.leave_site_out and sizes.min() < (n_folds := settings.splits(sizes.tolist())[0]):
        return f"it has {counts}, and {n_folds} folds need {n_folds} people in each group"
    if (fewest := _training_sizes(experiment, settings).min()) < MIN_TRAINING_PEOPLE:
        return f"it has {counts}, so a fold would train on {fewest} of one group, and {MIN_TRAINING_PEOPLE} are needed"
    return ""


def _training_sizes(experiment: Experiment, settings: Settings) -> np.ndarray:
    """Folds by classes. Every repeat has the same."""
    folds, n_classes = experiment.folds(settings)[0], len(experiment.contrast.groups)
    return np.array([np.bincount(experiment.truth[folds != fold], minlength=n_classes) for fold in np.unique(folds)])


def _comparison(
    contrast: Contrast, sources: tuple[Samples, ...], settings: Settings, notes: list[str]
) -> list[Experiment]:
    primary = primary_experiment(contrast, sources)
    where = f"{primary.modality}, {contrast.name}"
    if problem := shortfall(primary, settings):
        notes.append(f"{where} was not evaluated: {problem}.")
        return []
    if len(sources) > 1:
        alone = [
            Experiment(
                contrast,
                (source,),
                Method(f"{source.modality}-alone", "baseline", f"{source.modality} alone, same people", learner),
                (learner,),
            )
            for source, learner in zip(primary.sources, primary.learners, strict=True)
        ]
        return [primary, *alone]
    (samples,) = primary.sources
    if samples.voxels is not None:
        notes += _factor_notes(primary, settings, where)
    others = [Experiment(contrast, primary.sources, method, (method.learner,)) for method in other_methods(samples)]
    if samples.scans["flagged"].any():
        method = replace(
            primary.method,
            name=f"{primary.method.name}-unflagged",
            role="unflagged",
            description="Primary, without the flagged scans",
        )
        unflagged = replace(primary, sources=(samples.where(~samples.scans["flagged"]),), method=method)
        if problem := shortfall(unflagged, settings) or _excess(unflagged, settings):
            notes.append(f"{where} has no result without the flagged scans: {problem}.")
        else:
            others.append(unflagged)
    return [primary, *others]


def _fewest_in_training(experiment: Experiment, settings: Settings) -> int:
    return int(np.sort(_training_sizes(experiment, settings), axis=1)[:, :2].sum(axis=1).min())


def _excess(experiment: Experiment, settings: Settings) -> str:
    """Why a fixed number of factors is too many, or ""."""
    fewest = _fewest_in_training(experiment, settings)
    limit = max_factors(fewest, settings.n_voxels)
    if experiment.sources[0].voxels is None or (settings.n_factors or 0) <= limit:
        return ""
    return (
        f"--n-factors {settings.n_factors} is more than a fold can hold: "
        f"{fewest} training people and {settings.n_voxels} voxels allow {limit}"
    )


def _factor_notes(experiment: Experiment, settings: Settings, where: str) -> list[str]:
    if problem := _excess(experiment, settings):
        raise InputError(f"{where}: {problem}")
    fewest = _fewest_in_training(experiment, settings)
    limit = max_factors(fewest * 4 // 5, settings.n_voxels)
    if settings.n_factors or limit >= FACTOR_COUNTS[-1]:
        return []
    return [f"{where}: with {fewest} people in training, the inner folds could try no more than about {limit} factors."]


def _with_both(first: Samples, second: Samples, settings: Settings, notes: list[str]) -> tuple[Samples, Samples]:
    """Each person's earliest pair of scans that belong together and share a diagnosis, or all such pairs."""
    ones, others = (samples.scans.reset_index(names="row") for samples in (first, second))
    pairs = ones.merge(
        others, left_on=["participant_id", "diagnosis", "partner"], right_on=["participant_id", "diagnosis", "key"]
    )
    if not settings.all_visits:
        pairs = pairs.drop_duplicates("participant_id")
    with_both = len(set(ones["participant_id"]) & set(others["participant_id"]))
    if unpaired := with_both - pairs["participant_id"].nunique():
        notes.append(
            f"{first.modality}+{second.modality}: {unpaired} of {with_both} people left out: they have no pair of "
            "scans that are close in time and share a diagnosis."
        )
    return first.where(first.scans.index.isin(pairs["row_x"])), second.where(second.scans.index.isin(pairs["row_y"]))


def _with_usable_covariates(samples: Samples, settings: Settings, notes: list[str]) -> Samples:
    values = samples.covariates.reindex(samples.rows)
    kept = []
    for name, column in values.items():
        covariate, missing = str(name).partition("=")[0], int(column.isna().sum())
        if missing * 2 >= len(column):
            note = f"{covariate} is unknown for {missing} of {len(column)}, so it cannot be a covariate"
            if settings.covariates:
                raise InputError(f"--covariates: {note} for {samples.modality}")
        elif column.nunique() < 2:
            note = f"{name} is the same for everyone, so it is not a covariate"
        else:
            kept.append(name)
            note = (
                f"{covariate} is unknown for {missing} of {len(column)}, who get the training mean" if missing else ""
            )
        if note and missing < len(column) and (note := f"{samples.modality}: {note}.") not in notes:
            notes.append(note)
    return replace(samples, covariates=samples.covariates[kept])


def _site_notes(samples: Samples, settings: Settings) -> list[str]:
    if not (settings.harmonize or settings.leave_site_out):
        return []
    sites = samples.people["site"]
    sizes = sites[sites != ""].value_counts()
    if len(sizes) < 2:
        option = "--harmonize" if settings.harmonize else "--leave-site-out"
        raise InputError(
            f"{option} needs a site column with two sites or more, and {samples.modality} has {len(sizes)}"
        )
    if not settings.harmonize:
        return []
    tiny = sizes[sizes < MIN_SITE_PEOPLE]
    return [
        f"{samples.modality}: of {len(sizes)} sites, {len(tiny)} ({tiny.sum()} people) are too small to harmonize, and "
        f"{(sites == '').sum()} people have no site. They are left as they are, like any site with fewer than "
        f"{MIN_SITE_PEOPLE} people in a training fold."
    ]


def _feature_notes(samples: Samples, settings: Settings) -> list[str]:
    notes, n_features = [], samples.X.shape[1]
    if samples.voxels is not None:
        peaks = None if samples.peaks is None else samples.peaks[samples.rows]
        usable = usable_voxels(samples.X, samples.rows, np.ones(len(samples.rows)), peaks, MIN_INTENSITY)[1]
        if usable.sum() < settings.n_voxels:
            notes.append(f"only about {usable.sum()} voxels pass the intensity mask, so all of them are selected")
        if partial := sum(np.isnan(samples.X[row, usable]).any() for row in samples.rows):
            notes.append(f"{partial} images miss some voxels, which get the training mean")
    else:
        missing = np.isnan(samples.X[samples.rows])
        if missing.any():
            notes.append(f"{missing.sum()} missing values in {missing.any(axis=1).sum()} rows get the training mean")
        if n_features > MAX_SEARCH_FEATURES:
            notes.append(f"forward selection searches the {MAX_SEARCH_FEATURES} of {n_features} with the largest |t|")
        if len(samples.people) > MAX_SEARCH_PEOPLE:
            notes.append(
                f"features, C and gamma are chosen on at most {MAX_SEARCH_PEOPLE} of each fold's training people"
            )
    return [f"{samples.modality}: {note}." for note in notes]


def head_counts(samples: Samples) -> dict[str, int]:
    counts = samples.people["diagnosis"].value_counts()
    return {name: int(counts[name]) for name in by_severity(counts.index)}
