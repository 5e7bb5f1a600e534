"""A table of measures, and which of its columns may be features."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from adnipype.cohort.columns import LabelOptions, descriptive_columns, plain, read_people_table
from adnipype.cohort.features.covariates import read_covariates
from adnipype.cohort.features.people import describe_rows
from adnipype.cohort.labels import read_label_tables
from adnipype.cohort.outputs import comes_from_simulation
from adnipype.cohort.tables import numbers_or_none
from adnipype.errors import InputError
from adnipype.learning.samples import PAPER_MEASURES, Features, Samples
from adnipype.learning.settings import Settings

# Matched against each word of a column's name, so that MMSE_bl is caught and `supramarginal` is not.
_CLINICAL = re.compile(
    r"(\w*(cdr|mmse)|adas|moca|ravlt|ecog|mpacc|cdglobal|npi|faq|dx)\w*|mms|mmscore|gds|gdtotal|sumbox|sob|ldeltotal"
    r"|limmtotal|digitscor|trabscor|cd(memory|orient|judge|commun|home|care|sob)|memory|orient|judgment|commun"
    r"|homehobb|perscare|mem|ef|diagnosis|label|target|outcome|class|group|converter|conversion|dementia|demented"
)
_BOOKKEEPING = re.compile(
    r"id|[lr]id|(image|loni|series|study|scan|subj|subject|site)u?id|unnamed|visit|session|month|years?"
    r"|days|delay|date|version|fldstreng|age|sex|gender|(pt)?educ(at|ation)?|ses|apoe\w*"
)
# Only as a whole name: a gyrification index is a measure.
_BOOKKEEPING_NAMES = ("index", "row", "m", "no", "number", "phase", "fold", "split")


def read_measures(path: Path, label_files: Sequence[Path], options: LabelOptions, settings: Settings) -> Features:
    table = read_people_table(path, options)
    if table.empty:
        raise InputError(f"{path} has no rows")
    labels = read_label_tables(label_files, options, own_tables=[table] if label_files else ())
    labels = labels if label_files else read_label_tables([path], options)
    scans = describe_rows(table, labels, options)
    scans["name"] = [f"{path.name}, row {table.index[row]}" for row in scans.index]
    others = [read_people_table(file, options) for file in label_files]
    covariates = read_covariates(scans, table, others, options, settings)
    measures, left_out = _measures(table, scans["diagnosis"].sort_index().to_numpy(), options, settings)
    notes = [f"{len(names)} column(s) are not features, {why}: {_listed(names)}." for why, names in left_out.items()]
    if measures.columns.empty:
        raise InputError(f"{path} has no column that can be a feature. {' '.join(notes)}")
    features, regions = measures, None
    if not settings.columns and set(PAPER_MEASURES) <= set(measures):
        features, regions = measures[list(PAPER_MEASURES)], measures.filter(regex="_(nv|dc)$").to_numpy().copy()
    notes.append(f"{features.shape[1]} column(s) are features: {_listed(list(features))}.")
    X = np.array(features, order="C")
    samples = Samples("table", X, scans, tuple(features), regions=regions, covariates=covariates)
    return Features([samples], labels.notices + notes, is_simulated_table(path, table))


def is_simulated_table(path: Path, table: pd.DataFrame) -> bool:
    return comes_from_simulation(path) or ("simulated" in table and bool((table["simulated"] == "true").any()))


def _measures(
    table: pd.DataFrame, diagnoses: np.ndarray, options: LabelOptions, settings: Settings
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The usable columns as numbers, and the others by the reason."""
    descriptive = descriptive_columns(table, options)
    asked = _matching(table, settings.columns, "--columns")
    by_name = {plain(name) for name in settings.columns}
    excluded = _matching(table, settings.exclude_columns, "--exclude-columns")
    bookkeeping = {*_BOOKKEEPING_NAMES, *map(plain, settings.covariates or ())}
    measures, left_out = {}, defaultdict(list)
    for name in asked or table.columns:
        words = re.split(r"[\W_]+", name.lower())
        insisted = plain(name) in by_name  # a pattern such as * does not bring in a clinical score
        if name in excluded:
            why = "as asked"
        elif name in descriptive:
            why = "as they say who, when or what diagnosis"
        elif not insisted and any(map(_CLINICAL.fullmatch, words)):
            why = "as they are clinical scores that go into a diagnosis (--columns can name one)"
        elif not insisted and (plain(name) in bookkeeping or any(map(_BOOKKEEPING.fullmatch, words))):
            why = "as they are identifiers, times or covariates (--columns can name one)"
        elif (values := numbers_or_none(table[name])) is None:
            why = "as they hold text"
        elif not (why := _unusable(values.to_numpy(), diagnoses, insisted)):
            measures[name] = values
            continue
        left_out[why].append(name)
    return pd.DataFrame(measures, index=table.index), left_out


def _unusable(values: np.ndarray, diagnoses: np.ndarray, insisted: bool) -> str:
    labelled = diagnoses != "" if (diagnoses != "").any() else np.ones(len(values), dtype=bool)
    known = labelled & ~np.isnan(values)
    if known.sum() * 2 < labelled.sum():
        return "as they are empty in over half of the labelled rows"
    if len(np.unique(values[known])) < 2:
        return "as they are constant"
    if pd.Series(values[known]).groupby(diagnoses[known]).nunique().max() == 1:
        return "as they repeat the diagnosis"
    if not insisted and len(values) > 5 and (np.diff(np.sort(values)) == 1).all():
        return "as they number the rows"
    return ""


def _matching(table: pd.DataFrame, patterns: Sequence[str], option: str) -> list[str]:
    found: list[str] = []
    for pattern in patterns:
        names = [
            name for name in table if name.lower() == pattern.lower() or fnmatchcase(name.lower(), pattern.lower())
        ]
        if not names:
            raise InputError(f"{option}: {table.attrs['source']} has no column like {pattern!r}")
        found += names
    return [name for name in table if name in found]


def _listed(names: list[str]) -> str:
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")
