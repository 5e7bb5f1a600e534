"""Label tables, and what they say of each scan."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import pandas as pd

from adnipype.cohort import history
from adnipype.cohort.columns import (
    LabelOptions,
    column_for,
    columns_for,
    has_columns,
    occasions,
    plain,
    read_people_table,
)
from adnipype.cohort.diagnoses import Diagnoses, diagnosis_columns, is_stand_in, read_diagnoses
from adnipype.cohort.history import Entry, Moment
from adnipype.cohort.ids import Occasion, loose_keys, visit_key
from adnipype.cohort.tables import as_number
from adnipype.errors import InputError

_SEXES = {"m": "M", "male": "M", "man": "M", "f": "F", "female": "F", "woman": "F"}


@dataclass(frozen=True)
class Label:
    """What is known of a person at the time of a scan. An empty `diagnosis` is unlabelled, and `note` says why."""

    diagnosis: str = ""
    age: float | None = None
    sex: str = ""
    site: str = ""
    subtype: str = ""
    progression: str = ""
    note: str = ""


@dataclass
class Labels:
    options: LabelOptions
    people: dict[str, list[Entry]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)  # how the tables were read, for the user
    has_diagnoses: bool = False
    rids: set[str] = field(default_factory=set)  # the people who are listed by RID
    _by_number: dict[str, list[str]] = field(default_factory=dict)

    def find(self, occasion: Occasion, *, first_scan: bool = True) -> Label:
        entries = self._entries(occasion.person)
        site = _adni_site(occasion.person)
        if not entries:
            return Label(site=site, note="not in the label table" if self.has_diagnoses else "")
        moment = moment_of(replace(occasion, date=self.date_of(occasion)))
        entry, note = history.diagnosis_at(entries, moment, self.options.window_days, first_scan=first_scan)
        diagnosis, subtype, course = (entry.diagnosis or "", entry.subtype, "") if entry else ("", "", "")
        if entry and diagnosis == "MCI":
            start = moment if moment.days_until(entry.moment) is not None else entry.moment
            derived = history.progression(entries, start, self.options.conversion_months)
            course = subtype if subtype in ("sMCI", "pMCI") else derived
            if self.options.split_mci:
                diagnosis, note = course, "" if course else "MCI that is known neither as stable nor as progressive"
        return Label(
            diagnosis,
            history.age_at(entries, moment),
            next((entry.sex for entry in entries if entry.sex), ""),
            next((entry.site for entry in entries if entry.site), site),
            subtype,
            course,
            note if self.has_diagnoses else "",
        )

    def date_of(self, occasion: Occasion) -> datetime.date | None:
        """The scan's own date, or else that of its image or its session in a table."""
        if occasion.date:
            return occasion.date
        visit = moment_of(occasion).visit
        dated = [entry for entry in self._entries(occasion.person) if entry.moment.date]
        same = [entry for entry in dated if entry.image_id and entry.image_id == occasion.image_id]
        same += [entry for entry in dated if visit and entry.moment.visit == visit]
        return same[0].moment.date if same else None

    def add(self, person: str, entry: Entry) -> None:
        if person not in self.people:
            for key in loose_keys(person):
                self._by_number.setdefault(key, []).append(person)
        self.people.setdefault(person, []).append(entry)

    def check_distinct(self, people: Iterable[str]) -> None:
        """Stop if one row of a table could be either of two people, as 1 could be 01 or 001."""
        claimed: dict[str, str] = {}
        for person in sorted(set(people)):
            for spelling in self._spellings(person):
                if claimed.setdefault(spelling, person) != person:
                    raise InputError(
                        f"{self.people[spelling][0].where}: this ID fits both {claimed[spelling]} and {person}. "
                        "Write the IDs in full"
                    )

    def _entries(self, person: str) -> list[Entry]:
        return [entry for spelling in self._spellings(person) for entry in self.people[spelling]]

    def _spellings(self, person: str) -> list[str]:
        exact = [person] if person in self.people else []
        if exact and person.isdigit() and any(entry.diagnosis is not None for entry in self.people[person]):
            return exact
        others = [other for key in loose_keys(person) for other in self._by_number.get(key, []) if other != person]
        # A number stands for a person of ADNI only in a column named RID.
        others = [other for other in others if person.isdigit() or (other.isdigit() and other in self.rids)]
        return exact + others if len(others) == 1 else exact


def read_label_tables(
    paths: Sequence[str | Path], options: LabelOptions | None = None, *, own_tables: Sequence[pd.DataFrame] = ()
) -> Labels:
    """Read the user's tables. A data set's `own_tables` add age, sex and dates, and diagnoses if no table is given."""
    options = options or LabelOptions()
    labels = Labels(options)
    given = [read_people_table(Path(path), options) for path in paths]
    tables = [table for table in (*given, *own_tables) if len(table)]
    people = [occasions(table, options) for table in tables]
    columns = [
        diagnosis_columns(table, rows, options) if not given or any(table is other for other in given) else []
        for table, rows in zip(tables, people, strict=True)
    ]
    if any(names and not _lists_images(table) for table, names in zip(tables, columns, strict=True)):
        columns = [[] if _lists_images(table) else names for table, names in zip(tables, columns, strict=True)]
    if not any(columns) and (given or options.label_column):
        source = ", ".join(map(str, paths)) or "the data set"
        raise InputError(
            f"{source} has no rows with a column named {options.label_column!r}"
            if options.label_column
            else f"{source} has no rows with a column of diagnoses. Name it with --label-column"
        )
    diagnosed = {
        key
        for table, rows, names in zip(tables, people, columns, strict=True)
        if names and names[0] in columns_for(table, "diagnosis")
        for row, occasion in rows.items()
        if any(table.at[row, name] for name in names)
        for key in _keys(occasion)
    }
    for table, rows, names in zip(tables, people, columns, strict=True):
        outranked = diagnosed if is_stand_in(table, names, options) else set()
        silent = {row: occasion for row, occasion in rows.items() if not outranked.isdisjoint(_keys(occasion))}
        telling = {row: occasion for row, occasion in rows.items() if row not in silent}
        diagnoses = read_diagnoses(table, names, telling, options) if names else None
        for row, entry in (*_entries(table, telling, diagnoses), *_entries(table, silent, None)):
            labels.add(rows[row].person, entry)
        if has_columns(table, "rid"):
            labels.rids |= {occasion.person for occasion in rows.values()}
        if diagnoses:
            labels.notices += _describe(table, diagnoses)
    labels.has_diagnoses = any(entry.diagnosis for entries in labels.people.values() for entry in entries)
    labels.people = {person: _settle(entries, options.on_conflict) for person, entries in labels.people.items()}
    return labels


def label_rows(table: pd.DataFrame, labels: Labels, options: LabelOptions | None = None) -> pd.DataFrame:
    """The person, the session and the label of each row of a table of measures."""
    rows = occasions(table, options or labels.options)
    labels.check_distinct(occasion.person for occasion in rows.values())
    found = find_all(labels, list(rows.values()))
    spelling = {occasion.person: occasion.participant_id for occasion in rows.values()}
    records = [
        {"participant_id": spelling[occasion.person], "session_id": occasion.session_id, **asdict(label)}
        for occasion, label in zip(rows.values(), found, strict=True)
    ]
    frame = pd.DataFrame(records, index=list(rows)).reindex(table.index).astype({"age": float})
    return frame.fillna({name: "" for name in frame.columns if name != "age"})


def find_all(labels: Labels, scans: Sequence[Occasion]) -> list[Label]:
    """The label of each scan, knowing which is a person's first."""

    def order(scan: Occasion) -> tuple[datetime.date, int, str]:
        visit = moment_of(scan).visit
        return scan.date or datetime.date.max, len(visit), visit

    first: dict[str, Moment] = {}
    for scan in sorted(scans, key=order):
        first.setdefault(scan.person, moment_of(scan))

    def is_first(scan: Occasion) -> bool:
        gap = first[scan.person].days_until(moment_of(scan))
        return first[scan.person] == moment_of(scan) or (gap is not None and gap <= labels.options.window_days)

    return [labels.find(scan, first_scan=is_first(scan)) for scan in scans]


def moment_of(occasion: Occasion, day: float | None = None) -> Moment:
    visit = visit_key(occasion.session_id, adni=occasion.person.startswith("adni"))
    # A session named after its date or its ADNI series is no visit code.
    return Moment.at("" if re.fullmatch(r"\d{8}|[si]\d{4,}", visit) else visit, occasion.date, day)


def _keys(occasion: Occasion) -> list[str]:
    return [occasion.person, *loose_keys(occasion.person)]


def _adni_site(person: str) -> str:
    return person[4:7] if re.fullmatch(r"adni\d{3}s\d+", person) else ""


def _lists_images(table: pd.DataFrame) -> bool:
    """Whether this is ADNI's collection or search table, whose group is the one at enrolment."""
    return bool(columns_for(table, "image") and columns_for(table, "group") and not columns_for(table, "diagnosis"))


def _entries(
    table: pd.DataFrame, rows: dict[int, Occasion], diagnoses: Diagnoses | None
) -> Iterable[tuple[int, Entry]]:
    ages, sexes, sites, days = (column_for(table, role) for role in ("age", "sex", "site", "days"))
    at_baseline = plain(str(ages.name)) in ("agebl", "ageatentry") or has_columns(table, "dxbl")  # as in ADNIMERGE
    sex_names = _SEXES | ({"1": "M", "2": "F"} if plain(str(sexes.name)) == "ptgender" else {})
    enrolment = _lists_images(table)
    for row, age, sex, site, day in zip(table.index, ages, sexes, sites, days, strict=True):
        if row not in rows:
            continue
        diagnosis, subtype = diagnoses.by_row.get(row, ("", "")) if diagnoses else (None, "")
        entry = Entry(
            where=f"{table.attrs['source']}, row {row}",
            moment=moment_of(rows[row], _number(day)),
            diagnosis=diagnosis,
            subtype=subtype,
            baseline_only=bool(diagnoses and diagnoses.baseline_only),
            image_id=rows[row].image_id,
            age=_number(age),
            age_at_baseline=at_baseline,
            sex=sex_names.get(sex.lower(), ""),
            site=site,
        )
        # An enrolment group, and OASIS-1's one rating, belong to the person and not to a visit.
        if enrolment or rows[row].person.startswith("oasis1"):
            yield row, replace(entry, diagnosis=None)
            entry = replace(entry, moment=Moment(), age=None)
        yield row, entry


def _number(text: str) -> float | None:
    """Ranges such as 60-65 and codes such as -4 are not known numbers. BIDS caps ages as 89+."""
    number = as_number(text.removesuffix("+"))
    return number if number is not None and number >= 0 else None


def _describe(table: pd.DataFrame, diagnoses: Diagnoses) -> list[str]:
    notices = []
    if _lists_images(table):
        notices.append(
            "The image table's group is the one at enrolment. "
            "For the diagnosis at each scan, also give ADNIMERGE or DXSUM with --labels."
        )
    by_column = defaultdict(list)
    for (column, word, meaning), count in sorted(diagnoses.mapping.items()):
        by_column[column].append(f"{word} -> {meaning} ({count})")
    name = Path(table.attrs["source"]).name
    return [
        f"Labels from {name}, column {column}: {', '.join(words)}." for column, words in by_column.items()
    ] + notices


def _settle(entries: list[Entry], on_conflict: str) -> list[Entry]:
    """Make rows about the same visit agree."""
    slots: dict[object, list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        if entry.diagnosis:
            moment = Moment() if entry.baseline_only else entry.moment
            for time in list(filter(None, (moment.visit, moment.date))) or [moment.day]:
                slots[entry.baseline_only, time].append(index)
    settled = list(entries)
    for indices in slots.values():
        first = entries[indices[0]]
        other = next((entries[i] for i in indices if entries[i].diagnosis != first.diagnosis), None)
        if other is None:
            continue
        if on_conflict == "stop":
            raise InputError(
                f"{first.where} says {first.diagnosis}, but {other.where} says {other.diagnosis} of the same person "
                "and time. Correct the table, or choose with --on-conflict first, last or unlabelled"
            )
        winner = {"first": first, "last": entries[indices[-1]]}.get(on_conflict, Entry("", Moment(), ""))
        for i in indices:
            settled[i] = replace(entries[i], diagnosis=winner.diagnosis, subtype=winner.subtype)
    return settled
