"""A saved model's verdict on new people, and how well it does on those whose diagnosis is known."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from adnipype.learning.evaluation import RESULT_COLUMNS
from adnipype.learning.model import Model, Source
from adnipype.learning.samples import Samples, exclusions
from adnipype.learning.settings import Settings
from adnipype.learning.statistics import performance
from adnipype.learning.validation import class_scores

_BY_GRAVITY = ("ok", "flagged", "failed", "excluded")
# A few voxels at the edge of the field of view change nothing. One missing measure may.
_TOLERATED_VOXELS = 0.05


@dataclass
class Case:
    """What one prediction is made from: a scan, a PET with its T1, an image or a row."""

    name: str
    status: str = "ok"
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fingerprints: list[str] = field(default_factory=list)  # of its raw scans
    overlays: dict[str, Path] = field(default_factory=dict)  # by modality

    @property
    def usable(self) -> bool:
        return self.status in ("ok", "flagged")

    @property
    def reason(self) -> str:
        return "; ".join(reason.removesuffix(".") for reason in self.reasons)

    def mark(self, status: str, reason: str) -> None:
        self.status = max(self.status, status, key=_BY_GRAVITY.index)
        self.reasons.append(reason)


@dataclass
class Cases:
    people: pd.DataFrame  # each person's rows in time order; the index picks from `each` and from the matrices
    each: list[Case]
    matrices: list[np.ndarray]  # for each of the model's sources; NaN where a case gave nothing
    notes: list[str]
    simulated: bool

    @property
    def sites(self) -> np.ndarray:
        return self.people["site"].sort_index().to_numpy(dtype=str)

    def flag_all(self, reason: str) -> None:
        for case in self.each:
            if case.usable:
                case.mark("flagged", reason)


@dataclass(frozen=True)
class Assessment:
    model: Model
    cases: Cases
    predictions: pd.DataFrame  # a row for each case
    results: pd.DataFrame  # of the external validation: one row, or none
    notes: list[str]


def assess(model: Model, cases: Cases, margins: np.ndarray) -> Assessment:
    """`margins` are as `Model.decide` takes them. The cases get their flags here."""
    decided = model.decide(cases.matrices, margins)
    known = {mark for source in model.sources for mark in source.fingerprints}
    decided["seen"] |= np.array([not known.isdisjoint(case.fingerprints) for case in cases.each])
    decided["seen"] = decided["seen"].groupby(cases.people["participant_id"]).transform("any")
    for number, (case, site) in enumerate(zip(cases.each, cases.sites, strict=True)):
        if case.usable and not decided.at[number, "predicted"]:
            case.mark("failed", "over half of the features that the model uses are missing")
        if not case.usable:
            continue
        if decided.at[number, "seen"]:
            case.mark("flagged", "this person was in the training set, so the prediction proves nothing")
        for source, X in zip(model.sources, cases.matrices, strict=True):
            for doubt in _doubts(source, X[[number]], site):
                case.mark("flagged", f"{source.modality}: {doubt}" if len(model.sources) > 1 else doubt)
    if model.simulated and not cases.simulated:
        cases.flag_all("the model learned from simulated data, and says nothing about real people")

    usable = pd.Series([case.usable for case in cases.each])
    people = cases.people.sort_index()
    in_validation, results, notes = _validate(model, cases, decided["seen"], margins)
    predictions = people[["participant_id", "session_id"]].assign(
        **decided.drop(columns=["n_missing", "far", "seen"]).where(usable),
        status=[case.status for case in cases.each],
        reason=[case.reason for case in cases.each],
        far=decided["far"].astype(object).where(usable),
        seen=decided["seen"].astype(object).where(usable),
        diagnosis=people["diagnosis"].replace("", None),
        in_validation=in_validation,
        age=people["age"],
        path=[case.name for case in cases.each],
        contrast=model.contrast.name,
        modality=model.modality,
        simulated=model.simulated or cases.simulated,
    )
    return Assessment(model, cases, predictions, results, [*cases.notes, *notes])


def _doubts(source: Source, row: np.ndarray, site: str) -> list[str]:
    doubts = []
    if (distance := source.distances(row)[0]) > source.distance_limit:
        doubts.append(
            f"it lies far from the training cohort (distance {distance:.1f}, limit {source.distance_limit:.1f})"
        )
    if (missing := source.missing_share(row)[0]) > (0 if source.voxels is None else _TOLERATED_VOXELS):
        doubts.append(f"{missing:.0%} of the features in use are missing, and got the training mean")
    harmonized = [rule.adjustment.sites for rule in source.rules if rule.adjustment and rule.adjustment.sites]
    if any(site not in sites for sites in harmonized):
        unknown = f"knows none for {site}" if site else "no site is given"
        doubts.append(f"the model removes site effects, and {unknown}")
    return doubts


def _validate(
    model: Model, cases: Cases, seen: pd.Series, margins: np.ndarray
) -> tuple[pd.Series, pd.DataFrame, list[str]]:
    """Who counts, the row of results, and notes. As in training, a person counts once, by their earliest scan."""
    people, source = cases.people, model.sources[0]
    nobody, nothing = pd.Series(False, people.index), pd.DataFrame(columns=RESULT_COLUMNS)
    if not people["diagnosis"].any():
        return nobody, nothing, []
    problems = pd.Series(["" if case.usable else "no prediction" for case in cases.each], dtype=object)
    problems[seen] = "the person was in the training set"
    samples = Samples(source.modality, cases.matrices[0], people.assign(problem=problems), voxels=source.voxels)
    reasons = exclusions(samples, Settings()).sort_index()
    truth = model.contrast.encode(people["diagnosis"].sort_index())
    reasons[(reasons == "") & (truth < 0)] = "a diagnosis that the model does not know"
    used = (reasons == "").to_numpy()
    notes = [f"Left out of the validation, {n}: {why}." for why, n in Counter(reasons[~used]).items()]
    if absent := [name for k, name in enumerate(model.classes) if k not in truth[used]]:
        return nobody, nothing, [*notes, f"There is no external validation: it needs new people with {absent[0]}."]
    row = performance(truth[used], class_scores(margins, model.contrast.pairs)[used][None], n_folds=1)
    described = {
        "contrast": model.contrast.name,
        "modality": model.modality,
        "method": "saved-model",
        "primary": True,
        "protocol": "external",
        "role": "primary",
        "description": "The saved model, on new people",
    }
    return pd.Series(used), pd.DataFrame([described | row], columns=RESULT_COLUMNS), notes
