"""What is known of each scan apart from its features: whose it is, when it was taken, and the covariates."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from adnipype.cohort.columns import LabelOptions, column_for, named_column, occasions, plain
from adnipype.cohort.ids import days_from_baseline, loose_keys
from adnipype.cohort.labels import Labels, label_rows, moment_of
from adnipype.cohort.names import natural_order
from adnipype.cohort.outputs import is_simulated
from adnipype.cohort.tables import as_numbers
from adnipype.errors import InputError
from adnipype.learning.samples import HEAD_SIZE, Samples
from adnipype.learning.settings import Settings

_HEAD_SIZES = ("icvvolumeml", "icv", "etiv", "tiv", "estimatedtotalintracranialvol", "intracranialvolume", "headsize")
_MAX_LEVELS = 100
MISSING_CODES = (-1, -4)  # as ADNI and AIBL write a missing value


class Features(NamedTuple):
    samples: list[Samples]
    notes: list[str]
    simulated: bool


def describe_rows(table: pd.DataFrame, labels: Labels | None, options: LabelOptions) -> pd.DataFrame:
    """The `scans` frame of a table's rows, numbered from 0, with each person's rows in time order.

    Without `labels`, the table is a run's scans.tsv and says it all itself.
    """
    when = occasions(table, options)
    if nameless := [row for row in table.index if row not in when]:
        raise InputError(f"{table.attrs.get('source', 'the table')}, row {nameless[0]}: the ID is missing")
    if labels is None:
        scans = table[["participant_id", "session_id", "diagnosis", "sex", "site"]].assign(age=as_numbers(table["age"]))
    else:
        scans = label_rows(table, labels, options)
    # Rows with no visit and no date all get one label, but an age that changes from row to row is each row's own.
    ages = pd.to_numeric(column_for(table, "age").str.replace(",", "."), errors="coerce").where(lambda age: age >= 0)
    scans["age"] = scans["age"].mask(
        ages.notna() & (ages.groupby(scans["participant_id"]).transform("nunique") > 1), ages
    )
    sessions = sorted(set(scans["session_id"]), key=natural_order)
    scans = scans.assign(
        date=pd.to_datetime([labels.date_of(occasion) if labels else occasion.date for occasion in when.values()]),
        day=pd.to_numeric(column_for(table, "days"), errors="coerce"),
        visit_day=np.array([days_from_baseline(moment_of(occasion).visit) for occasion in when.values()], dtype=float),
        session_rank=pd.Categorical(scans["session_id"], sessions).codes,
    ).reset_index(drop=True)
    # A clock that misses one of a person's scans cannot order them.
    clocks = scans[["date", "day", "visit_day", "age", "session_rank"]]
    clocks = clocks.mask(clocks.isna().groupby(scans["participant_id"]).transform("any"))
    order = pd.concat([scans["participant_id"], clocks], axis=1).sort_values(["participant_id", *clocks], kind="stable")
    return scans.loc[order.index, ["participant_id", "session_id", "diagnosis", "age", "sex", "site", "date"]]


def read_covariates(
    scans: pd.DataFrame,
    own: pd.DataFrame,
    others: Sequence[pd.DataFrame],
    options: LabelOptions,
    settings: Settings,
    head_size: pd.Series | None = None,
) -> pd.DataFrame:
    """Covariates as numbers, from the table of the scans themselves or else from the label tables.

    A column of words becomes an indicator for each word but the first, named `column=word`.
    """
    covariates: dict[str, pd.Series] = {}
    for name in ("age", "sex", HEAD_SIZE) if settings.covariates is None else settings.covariates:
        if plain(name) == "age":
            covariates["age"] = scans["age"]
        elif plain(name) == "sex":
            covariates["sex"] = scans["sex"].map({"F": 0.0, "M": 1.0}).astype(float)
        elif plain(name) in ("diagnosis", plain(options.label_column or "diagnosis")):
            raise InputError(f"--covariates: {name} is the label")
        elif plain(name) == "site":
            covariates |= _indicators("site", scans["site"])
        elif plain(name) in ("headsize", "icv"):
            found = (_look_up(column, scans, own, others, options) for column in _HEAD_SIZES)
            head_size = (
                next((values for values in found if values is not None), None) if head_size is None else head_size
            )
            covariates[HEAD_SIZE] = pd.Series(np.nan, scans.index) if head_size is None else head_size
        elif (values := _look_up(name, scans, own, others, options)) is None:
            raise InputError(f"--covariates: no table has a column named {name!r}")
        else:
            covariates |= {name: values} if values.dtype == float else _indicators(name, values)
    numbers = {name: pd.to_numeric(values, errors="coerce") for name, values in covariates.items()}
    return pd.DataFrame(numbers, index=scans.index, dtype=float)


def numbers_or_none(column: pd.Series) -> pd.Series | None:
    """None for a column of words. One word among numbers is an error that names its row."""
    filled = column[column != ""]
    if filled.str.fullmatch(r"[-+\u2212]?[\d.,]*\d([eE][-+]?\d+)?\.?").sum() * 2 < len(filled):
        return None
    numbers = as_numbers(column)
    codes = numbers.isin(MISSING_CODES)  # beside positive values only, they can be nothing else
    return numbers.mask(codes) if (numbers[~codes].dropna() > 0).all() and numbers[~codes].nunique() > 4 else numbers


def comes_from_simulation(path: Path) -> bool:
    path = path.resolve()
    return any(map(is_simulated, [path, *path.parents][:4]))


def _indicators(name: str, words: pd.Series) -> dict[str, pd.Series]:
    levels = sorted(set(words.dropna()) - {""})
    if len(levels) > _MAX_LEVELS:
        raise InputError(f"--covariates: {name} holds {len(levels)} different words, too many for a category")
    known = words.isin(levels)
    return {f"{name}={level}": (words == level).astype(float).where(known) for level in levels[1:] or levels or [""]}


def _look_up(
    name: str, scans: pd.DataFrame, own: pd.DataFrame, others: Sequence[pd.DataFrame], options: LabelOptions
) -> pd.Series | None:
    """A column's value for each scan: that of the same visit, or else the person's first."""
    for table in (own, *others):
        if (column := named_column(table, name)) is None or not table[column].any():
            continue
        numbers = numbers_or_none(table[column])
        values = table[column].replace("", np.nan) if numbers is None else numbers
        if table is own:
            return values.reset_index(drop=True)
        known: dict[tuple[str, str | None], object] = {}
        for row, occasion in occasions(table, options).items():
            if not pd.isna(values[row]):
                # A bare number may be a short spelling of an ID.
                for person in (occasion.person, *(loose_keys(occasion.person) if occasion.person.isdigit() else ())):
                    known.setdefault((person, moment_of(occasion).visit), values[row])
                    known.setdefault((person, None), values[row])
        found = []
        for occasion in occasions(own, options).values():
            people, visits = (occasion.person, *loose_keys(occasion.person)), (moment_of(occasion).visit, None)
            keys = ((person, visit) for person in people for visit in visits)
            found.append(next((known[key] for key in keys if key in known), np.nan))
        return pd.Series(found, dtype=object if numbers is None else float)
    return None
