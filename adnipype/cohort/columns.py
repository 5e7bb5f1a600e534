"""Recognizing a table by its columns."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from adnipype.choices import DateOrder, OnConflict
from adnipype.cohort.dates import as_dates
from adnipype.cohort.ids import Occasion, identify, known_participant, known_session, label
from adnipype.cohort.names import VISIT_WORDS, name_in_path
from adnipype.cohort.tables import locate, read_table
from adnipype.errors import InputError, require_at_least

# Each role's column names in order of preference, in lower case and without punctuation.
ROLES = {
    # A plain ID comes late: beside another such column it numbers the rows, as in ADNI's tables, or the scans.
    "id": "participantid ptid subjectid subject oasisid participant patientid subjid subid rid person subj id patient "
    "sub mriid",
    "path": "path filepath file filename scan image",
    "visit": "sessionid session viscode2 viscode visit visitcode imagevisit visitid timepoint",
    "date": "examdate acqdate scandate studydate imagedate acqtime examinationdate visitdate date",
    "days": "daystovisit mrdelay",
    "image": "imagedataid imageid",
    "diagnosis": "diagnosis dx dxcurren dxchange diagnosisgroup dxgroup diagnose dx1",
    "baseline": "diagnosisbl diagnosissc dxbl",
    "group": "group researchgroup label class",
    "cdr": "cdr cdglobal cdrtot cdrglobal globalcdr",
    "cause": "dxddue",
    "age": "age ageatvisit ageatscan ageyears agebl ageatentry",
    "sex": "sex mf gender ptgender",
    "site": "site siteid centre center",
    "modality": "modality",
    "tracer": "tracer trc",
}

_FILE_NAME = re.compile(r"/|\.(nii|mgz|img|hdr)|_(t1w?|pet|fdg)$", re.IGNORECASE)
# As in p01_m12. The person's part must hold a digit, and M12 may well be a man.
_ID_WITH_VISIT = re.compile(rf"(.*\d[a-z]*)[_ -](?:sess?-([a-z\d]+)|({VISIT_WORDS}|(?-i:m)\d\d\d?|v\d))", re.IGNORECASE)


@dataclass(frozen=True)
class LabelOptions:
    """How to read label tables. The command line has an option of the same name for each field."""

    id_column: str | None = None
    label_column: str | None = None
    label_map: dict[str, str] = field(default_factory=dict)
    on_conflict: OnConflict = "stop"
    date_order: DateOrder | None = None
    window_days: int = 180
    conversion_months: int = 36
    split_mci: bool = False

    def __post_init__(self) -> None:
        require_at_least(self, window_days=1, conversion_months=1)


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def columns_for(table: pd.DataFrame, role: str) -> list[str]:
    """The table's columns that can play `role`, the best first."""
    return [column for name in ROLES[role].split() for column in table.columns if plain(column) == name]


def column_for(table: pd.DataFrame, role: str) -> pd.Series:
    """The best column for `role` that holds anything, or one of blanks."""
    filled = (table[name] for name in columns_for(table, role) if table[name].any())
    return next(filled, pd.Series("", table.index, object))


def named_column(table: pd.DataFrame, name: str | None) -> str | None:
    """The column that the user named, in any letter case."""
    if name is None or name in table.columns:
        return name
    return next((column for column in table.columns if plain(column) == plain(name)), None)


def has_columns(table: pd.DataFrame, *names: str) -> bool:
    """Whether the table has any of these columns."""
    return any(plain(column) in names for column in table.columns)


def read_people_table(path: Path, options: LabelOptions) -> pd.DataFrame:
    """`read_table`, for a table whose header names a person or a file."""
    names = {*ROLES["id"].split(), *ROLES["path"].split(), plain(options.id_column or "id")}
    known = names | {name for role in ROLES.values() for name in role.split()} | {plain(options.label_column or "id")}

    def is_header(row: list[str]) -> bool:
        cells = {plain(cell) for cell in row}
        return bool(cells & names) and len(cells & known) > 1 and not {"patient", "sub"} >= cells & names

    return read_table(path, is_header=is_header)


def descriptive_columns(table: pd.DataFrame, options: LabelOptions) -> list[str]:
    """The columns that say who, when and what diagnosis, as opposed to measures."""
    names = {column for role in ROLES for column in columns_for(table, role)}
    names |= {_id_column(table, options).name, named_column(table, options.label_column) or ""}
    return [column for column in table.columns if column in names]


def occasions(table: pd.DataFrame, options: LabelOptions) -> dict[int, Occasion]:
    """Whose each row is, and when. Rows that name nobody and hold no diagnosis, such as a footer, are left out."""
    ids = _id_column(table, options)
    # ADNI's image search writes the month first.
    usual = "mdy" if columns_for(table, "image") and ids.str.contains("_S_").any() else None
    dates = as_dates(column_for(table, "date"), options.date_order, usual)
    # An RID alone is ADNI's unless the file is AIBL's: the two studies use the same numbers.
    study = "AIBL" if plain(ids.name) == "rid" and "aibl" in Path(table.attrs.get("source", "")).name.lower() else ""
    rids = next((table[name] for name in table.columns if plain(name) == "rid"), ids)
    found = {}
    rows = zip(table.index, ids, rids, column_for(table, "visit"), column_for(table, "image"), strict=True)
    for row, name, rid, visit, image in rows:
        text = re.sub(r"^(\d+)[.,]0$", r"\1", name or rid)  # a whole number, saved as a float
        if not label(text):
            if any(table.at[row, column] for role in ("diagnosis", "group") for column in columns_for(table, role)):
                raise InputError(f"{locate(ids, row)}: the ID is missing")
            continue
        named = identify(study + text)
        if not known_participant(text) and _FILE_NAME.search(text):
            parts = name_in_path(Path(text))
            named = Occasion(f"sub-{parts.own or parts.folder}", parts.session_id)
        elif not known_participant(text) and (both := _ID_WITH_VISIT.fullmatch(text)):
            named = Occasion(identify(both[1]).participant_id, f"ses-{label(both[2] or both[3])}")
        visit = re.sub(r"^(\d+)[.,]0$", r"\1", visit)
        session = named.session_id or known_session(visit) or (f"ses-{label(visit)}" if label(visit) else "")
        found[row] = Occasion(named.participant_id, session, dates[row], image.upper().lstrip("I") or named.image_id)
    return found


def _id_column(table: pd.DataFrame, options: LabelOptions) -> pd.Series:
    if name := named_column(table, options.id_column):
        return table[name]
    named = {plain(name): table[name] for name in columns_for(table, "id")}
    if "mriid" in named and any(map(known_participant, named["mriid"])):  # OASIS-2's holds the person and the visit
        return named["mriid"]
    for role in ("id", "path"):
        if (column := column_for(table, role)).any():
            # A column named patient lists people, unless it says yes, no or nothing.
            lists_people = plain(str(column.name)) == "id" and "patient" in named and named["patient"].nunique() > 3
            return named["patient"] if lists_people else column
    for name in table.columns:
        if len(table) and all(map(known_participant, table[name])):
            return table[name]
    raise InputError(
        f"{table.attrs.get('source', 'the table')} has no column of participant IDs among "
        f"{', '.join(table.columns[:12])}. Name it with --id-column"
    )
