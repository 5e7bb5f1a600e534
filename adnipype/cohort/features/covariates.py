"""Covariates as numbers, from whichever table holds them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from adnipype.cohort.columns import LabelOptions, named_column, occasions, plain
from adnipype.cohort.ids import loose_keys
from adnipype.cohort.labels import moment_of
from adnipype.cohort.tables import numbers_or_none
from adnipype.errors import InputError
from adnipype.learning.samples import HEAD_SIZE
from adnipype.learning.settings import Settings

_HEAD_SIZES = ("icvvolumeml", "icv", "etiv", "tiv", "estimatedtotalintracranialvol", "intracranialvolume", "headsize")
_MAX_LEVELS = 100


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
