"""Who was analysed, and who was left out and why, counted by diagnosis."""

import re
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

from adnipype.cohort.tables import as_numbers
from adnipype.learning.contrasts import by_severity
from adnipype.reports import words
from adnipype.reports.contents import USABLE, Contents


class Row(NamedTuple):
    label: str
    cells: list[str]  # one for each diagnosis, then one for all
    kind: str = ""


class Table(NamedTuple):
    headings: list[str]
    rows: list[Row]


def kept_table(contents: Contents) -> Table:
    kept, rows = kept_scans(contents), []
    diagnoses = diagnoses_of(kept)
    for modality, scans in kept.groupby("modality"):
        people = [str(part.participant_id.nunique()) for part in _split(scans, diagnoses)]
        rows.append(Row(f"{words.modality(modality)}: people" if modality in ("T1w", "pet") else "People", people))
        if scans.participant_id.duplicated().any():
            rows.append(Row("their scans", _counts(scans, diagnoses), "minor"))
        if (flagged := scans[scans.status == "flagged"]).size:
            rows.append(Row("flagged scans", _counts(flagged, diagnoses), "minor"))
    if kept.empty:
        return Table([], [])
    everyone = kept.sort_values("age", key=as_numbers, kind="stable").drop_duplicates("participant_id")
    if everyone.age.ne("").any():
        rows.append(
            Row("Age, mean (SD)", [mean_and_sd(as_numbers(part.age), 1) for part in _split(everyone, diagnoses)])
        )
    if everyone.sex.ne("").any():
        known = _split(everyone[everyone.sex != ""], diagnoses)
        rows.append(Row("Female", [f"{part.sex.eq('F').mean():.0%}" if len(part) else "" for part in known]))
    return Table(_headings(diagnoses), rows)


def left_out_table(contents: Contents) -> Table:
    """A row for each reason: failures first, then the commonest."""
    everything, rows = _everything(contents), []
    left_out = everything[~everything.status.isin(USABLE)]
    left_out = left_out.assign(cause=[_cause(*pair) for pair in zip(left_out.reason, left_out.path, strict=True)])
    diagnoses = diagnoses_of(everything)
    groups = left_out.groupby(["status", "modality", "cause"])
    for (status, modality, cause), scans in sorted(groups, key=lambda item: (item[0][0] != "failed", -len(item[1]))):
        reason = scans.reason.iloc[0] if scans.reason.nunique() == 1 else cause
        label = f"{words.modality(modality)}: {reason}" if modality and contents.run else reason
        rows.append(Row(label, _counts(scans, diagnoses), status))
    if len(rows) > 1:
        rows.insert(0, Row("For any reason", _counts(left_out, diagnoses), "total"))
    return Table(_headings(diagnoses), rows)


def diagnoses_of(table: pd.DataFrame) -> list[str]:
    """From the controls to the sickest, then "" if anyone has no label."""
    return by_severity(table.diagnosis) + [""] * ("" in set(table.diagnosis))


def kept_scans(contents: Contents) -> pd.DataFrame:
    """The scans or rows that were analysed or, where nothing was evaluated, those that were measured."""
    everything = _everything(contents)
    return everything[everything.status.isin(USABLE)]


def mean_and_sd(values: pd.Series, decimals: int) -> str:
    if values.count() < 2:
        return f"{values.mean():.{decimals}f}" if values.count() else ""
    return f"{values.mean():.{decimals}f} ({values.std():.{decimals}f})"


def _everything(contents: Contents) -> pd.DataFrame:
    """The scans found, or the rows of a table. One that the evaluation set aside counts as excluded."""
    unused = contents.analysed[contents.analysed.used != "true"]
    scans = contents.scans.copy()
    if not contents.results.empty:
        reasons = dict(zip(zip(unused.modality, unused.name, strict=True), unused.reason, strict=True))
        for index, scan in scans[scans.status.isin(USABLE)].iterrows():
            if (scan.modality, scan.path) in reasons:
                scans.loc[index, ["status", "reason"]] = "excluded", reasons[scan.modality, scan.path]
    return scans


def _headings(diagnoses: list[str]) -> list[str]:
    return [*(name or words.UNLABELLED for name in diagnoses), "All"]


def _split(table: pd.DataFrame, diagnoses: list[str]) -> list[pd.DataFrame]:
    return [*(table[table.diagnosis == diagnosis] for diagnosis in diagnoses), table]


def _counts(table: pd.DataFrame, diagnoses: list[str]) -> list[str]:
    return [str(len(part)) for part in _split(table, diagnoses)]


def _cause(reason: str, path: str) -> str:
    """A reason without its file name and its numbers, so that like reasons are counted together."""
    if name := PurePath(path).name:
        reason = reason.replace(name, "the file")
    return re.sub(r"\S*[_/]\S*\d\S*|(?<![\w.])\d+(\.\d+)?", "…", reason)
