"""The scans of one modality as a matrix, and which of them an evaluation uses."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from adnipype.errors import InputError
from adnipype.learning.settings import Settings

HEAD_SIZE = "head size"  # the covariate
STRUCTURES = ("GM", "WM", "FL", "FR", "TL", "TR", "PL", "PR", "OL", "OR")
PAPER_MEASURES = tuple(f"{structure}_{index}" for index in ("nv", "dc") for structure in STRUCTURES)
LATER_VISIT = "not the person's earliest usable one"
_SCAN_DEFAULTS = {
    "session_id": "",
    "diagnosis": "",
    "sex": "",
    "site": "",
    "age": np.nan,
    "date": pd.NaT,
    "flagged": False,
    "problem": "",  # why it cannot be used
    "key": "",
    "raw_fingerprint": "",  # of the files that were measured
    "partner": "",  # the key of the other modality's scan that goes with it
}


@dataclass(frozen=True)
class Voxels:
    """Where the columns of a matrix lie: flat, C-order indices into a grid."""

    shape: tuple[int, ...]
    affine: np.ndarray
    indices: np.ndarray

    def image(self, values: np.ndarray, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Values of some columns, one row each, laid out on the grid with 0 elsewhere."""
        flat = np.zeros((int(np.prod(self.shape)), *values.shape[1:]), np.float32)
        flat[self.indices[columns]] = values
        return flat.reshape(*self.shape, *values.shape[1:])


@dataclass(frozen=True)
class Samples:
    """Measures or images, a row per scan. NaN is a missing value.

    `scans` needs participant_id, and lists each person's scans in time order. Its index picks rows of the arrays,
    so a subset shares them.
    """

    modality: str
    X: np.ndarray
    scans: pd.DataFrame
    features: tuple[str, ...] = ()  # the columns' names, for measures
    voxels: Voxels | None = None  # the columns' places, for images
    peaks: np.ndarray | None = None  # the mean of each image's brightest 0.1%, where that is not 1
    regions: np.ndarray | None = None  # regional measures for the logistic baseline, where they are not X itself
    maps: np.ndarray | None = None  # images for the voxel baseline, where X holds measures
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)  # numbers, indexed like `scans`
    preprocessing: dict[str, Any] = field(default_factory=dict)  # settings and versions, for saved models

    def __post_init__(self) -> None:
        defaults = _SCAN_DEFAULTS | {"name": self.scans["participant_id"]}
        if missing := {name: value for name, value in defaults.items() if name not in self.scans}:
            object.__setattr__(self, "scans", self.scans.assign(**missing))

    @property
    def rows(self) -> np.ndarray:
        return self.scans.index.to_numpy()

    @property
    def people(self) -> pd.DataFrame:
        """Each person's first scan, in order of participant_id."""
        return self.scans.drop_duplicates("participant_id").sort_values("participant_id")

    def where(self, keep: pd.Series | np.ndarray) -> "Samples":
        return replace(self, scans=self.scans[keep])


def fingerprint(values: np.ndarray) -> str:
    """Recognizes a row of features again, and cannot be turned back into it."""
    plain = np.nan_to_num(values.astype(np.float32), nan=-np.inf) + np.float32(0)  # one NaN and one zero
    return hashlib.sha256(plain.astype("<f4").tobytes()).hexdigest()[:16]


def exclusions(samples: Samples, settings: Settings) -> pd.Series:
    """Why each scan is left out, or "" for one that is used."""
    scans = samples.scans
    reasons = scans["problem"].astype(object).copy()

    def leave_out(which: pd.Series, reason: str) -> None:
        reasons[which.reindex(scans.index, fill_value=False) & (reasons == "")] = reason

    leave_out(scans["diagnosis"] == "", "no diagnosis")
    if settings.age_range:
        if (reasons == "").any() and scans["age"].isna().all():
            raise InputError("--age-range needs ages, and the labels have no age column")
        leave_out(scans["age"].isna(), "no age")
        leave_out(~scans["age"].between(*settings.age_range), "outside the age range")
    if samples.voxels is None:
        missing = np.isnan(samples.X[samples.rows]).mean(axis=1)
        leave_out(pd.Series(missing > 0.5, scans.index), "more than half of the measures are missing")
    if settings.leave_site_out:
        leave_out(scans["site"] == "", "no site")

    kept = scans[reasons == ""]
    content = _contents(samples, kept.index.to_numpy())
    leave_out(kept.groupby(content)["diagnosis"].transform("nunique") > 1, "a copy of it has another diagnosis")
    leave_out(content.duplicated(), "a copy of an earlier one")

    kept = scans[reasons == ""]
    by_person = kept.groupby("participant_id")
    if settings.all_visits:
        changed = kept["diagnosis"] != by_person["diagnosis"].transform("first")
        leave_out(changed, "the diagnosis differs from the person's first")
    else:
        leave_out(by_person.cumcount() > 0, LATER_VISIT)
    return reasons


def _contents(samples: Samples, rows: np.ndarray) -> pd.Series:
    """Equal for rows that are copies. Two people who merely share a few coarse measures are not."""
    contents = pd.Series([fingerprint(samples.X[row]) for row in rows], rows, dtype=object)
    if samples.voxels is None and len(rows):
        table = pd.DataFrame(samples.X[rows], rows).fillna(np.inf)
        others = table.apply(lambda column: column.map(column.value_counts()) - 1).clip(lower=1)
        expected_by_chance = (others / len(rows)).prod(axis=1) * len(rows) ** 2 / 2
        by_chance = expected_by_chance > 0.02
        visits = samples.scans.loc[rows]
        contents[by_chance] += (visits["participant_id"] + "/" + visits["session_id"])[by_chance]
    return contents


class Features(NamedTuple):
    """All that an input offers to an evaluation."""

    samples: list[Samples]
    notes: list[str]
    simulated: bool
