"""From a table's words and codes to CN, MCI and AD. Whatever needs a choice stops the run."""

import re
from collections import Counter
from typing import NamedTuple

import pandas as pd

from adnipype.cohort.columns import LabelOptions, column_for, columns_for, has_columns, named_column, plain
from adnipype.cohort.ids import Occasion
from adnipype.cohort.tables import as_number, locate
from adnipype.errors import InputError

SUBTYPES = {name.lower(): name for name in ("EMCI", "LMCI", "sMCI", "pMCI")}
_SPELLINGS = {
    "CN": "cn nl nc hc normal control controls healthy healthycontrol normalcontrol nondemented nodementia "
    "cognitivelynormal",
    "MCI": "mci mildcognitiveimpairment " + " ".join(SUBTYPES),
    "AD": "ad dementia demented addementia dat alzheimer alzheimers alzheimersdisease",
}
_WORDS = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
_STATES = {"1": "CN", "2": "MCI", "3": "AD"}
_CHANGES = dict(zip("123456789", ["CN", "MCI", "AD", "MCI", "AD", "AD", "CN", "MCI", "CN"], strict=True))
_RATINGS = {"0": "CN", "1": "AD", "2": "AD", "3": "AD"}
_OTHER_DEMENTIA = "non-AD dementia"


class Diagnoses(NamedTuple):
    """One table's diagnoses."""

    by_row: dict[int, tuple[str, str]]  # class and subtype; a row without a diagnosis is absent
    mapping: Counter[tuple[str, str, str]]  # rows by column, word and class
    baseline_only: bool


def diagnosis_columns(table: pd.DataFrame, people: dict[int, Occasion], options: LabelOptions) -> list[str]:
    """Where the diagnosis is. The old DXSUM has a column for each phase of ADNI."""
    if options.label_column:
        return [name] if (name := named_column(table, options.label_column)) else []
    # OASIS-2's Group describes the person over all visits, and its CDR the visit.
    oasis = any(map(_rates_half_as_dementia, people.values()))
    for role in ("diagnosis", "cdr", "baseline", "group") if oasis else ("diagnosis", "baseline", "group", "cdr"):
        if names := columns_for(table, role):
            return names if has_columns(table, "dxcurren", "dxchange") else names[:1]
    return []


def is_stand_in(table: pd.DataFrame, columns: list[str], options: LabelOptions) -> bool:
    """Whether the columns hold a rating or a group, which counts only for people who have no stated diagnosis."""
    stand_ins = columns_for(table, "cdr") + columns_for(table, "group")
    return bool(columns) and not options.label_column and columns[0] in stand_ins


def read_diagnoses(
    table: pd.DataFrame, columns: list[str], people: dict[int, Occasion], options: LabelOptions
) -> Diagnoses:
    stated = {_word(word): _class_name(name) for word, name in options.label_map.items()}
    baseline_only = bool(columns) and columns[0] in columns_for(table, "baseline")
    found = Diagnoses({}, Counter(), baseline_only)
    unknown: dict[str, tuple[str, str]] = {}
    causes = column_for(table, "cause").to_dict()
    for name in columns:
        codes = _codes(table, name)
        for row, cell in table[name].items():
            word = _word(cell)
            if row not in people or row in found.by_row or (word in ("", "-1", "-4") and word not in stated):
                continue
            meaning = codes.get(word) or _current_state(cell)
            if codes is _RATINGS and word == "0.5" and _rates_half_as_dementia(people[row]):
                meaning = "AD"
            if meaning == "AD" and re.match("2$|.*other", _word(causes[row])):
                cell, word, meaning = _OTHER_DEMENTIA, _word(_OTHER_DEMENTIA), None
            meaning = stated.get(word, meaning)
            if meaning is None:
                unknown.setdefault(word, (locate(table[name], row), cell))
                continue
            found.mapping[name, cell if as_number(cell) is None else word, meaning or "unlabelled"] += 1
            if subtype := SUBTYPES.get(meaning.lower()):
                found.by_row[row] = ("MCI", subtype)
            elif meaning:
                found.by_row[row] = (meaning, SUBTYPES.get(word, ""))
    if unknown:
        raise InputError(_ask_for_meanings(list(unknown.values())))
    return found


def _current_state(cell: str) -> str | None:
    """ADNI writes a change as "MCI to Dementia". Other sentences, such as "did not convert to AD", are unknown."""
    states = [_WORDS.get(_word(part)) for part in re.split(r"\s+to\s+", cell, flags=re.IGNORECASE)]
    return states[-1] if all(states) else None


def _codes(table: pd.DataFrame, name: str) -> dict[str, str]:
    """What numbers mean in this column. They mean nothing unless its name and its table say so."""
    dxsum = has_columns(table, "rid", "ptid") and has_columns(table, "phase", "viscode", "viscode2")
    if name in columns_for(table, "cdr"):
        return _RATINGS
    if plain(name) == "dxcurren" or (plain(name) == "diagnosis" and dxsum):
        return _STATES
    return _CHANGES if plain(name) == "dxchange" else {}


def _rates_half_as_dementia(occasion: Occasion) -> bool:
    return occasion.person.startswith(("oasis1", "oasis2"))


def _word(cell: str) -> str:
    """Letter case and punctuation do not count, but for marks that change the meaning, as in "AD?" and "MCI+"."""
    if (number := as_number(cell)) is not None:
        return f"{number:g}"
    text = cell.strip()
    return re.sub(r"[\s_.'\u2019]|-(?=\w)", "", text.lower()).removeprefix("-") if plain(text) else text.strip("-")


def _class_name(name: str) -> str:
    if name.lower() in ("", "none", "n/a"):
        return ""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", name):
        raise InputError(f"--label-map: a class is named with letters and digits, as CN, MCI and AD are, not {name!r}")
    return SUBTYPES.get(name.lower()) or _WORDS.get(name.lower(), name)


def _ask_for_meanings(unknown: list[tuple[str, str]]) -> str:
    where, cell = unknown[0]
    problem = "is no known diagnosis" if as_number(cell) is None else "is a bare number, which studies use differently"
    others = f" Also unknown: {', '.join(repr(cell) for _, cell in unknown[1:9])}." if unknown[1:] else ""
    return (
        f"{where}: {cell!r} {problem}.{others} Say what each means with --label-map {f'{cell}=CLASS'!r}, where CLASS "
        "is CN, MCI, AD or none, or choose another column with --label-column"
    )
