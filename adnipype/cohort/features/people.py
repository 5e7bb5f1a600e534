"""Whose each row or image is, and when it was taken."""

import numpy as np
import pandas as pd

from adnipype.cohort.columns import LabelOptions, column_for, occasions
from adnipype.cohort.ids import days_from_baseline
from adnipype.cohort.labels import Labels, label_rows, moment_of
from adnipype.cohort.names import natural_order
from adnipype.cohort.tables import as_numbers
from adnipype.errors import InputError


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
