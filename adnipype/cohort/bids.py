"""BIDS data sets, Clinica's included."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from adnipype.cohort.columns import LabelOptions, column_for, read_people_table
from adnipype.cohort.dates import as_dates
from adnipype.cohort.files import stem
from adnipype.cohort.ids import Occasion, identify, label
from adnipype.cohort.images import read_sidecar, timing_in
from adnipype.cohort.names import PET, T1, tracer_objection
from adnipype.cohort.scan import Scan
from adnipype.cohort.tables import read_table
from adnipype.cohort.walk import walk
from adnipype.errors import ScanError

_ENTITY = re.compile(r"(?:^|_)([a-z]+)-([^_]+)")


def is_bids(folder: Path) -> bool:
    patterns = [f"sub-*/{session}{kind}/sub-*" for session in ("", "ses-*/") for kind in ("anat", "pet")]
    return any(next(folder.glob(pattern), None) for pattern in patterns)


def bids_scans(root: Path) -> Iterator[Scan]:
    sidecars = cache(lambda folder: sorted(folder.glob("*pet.json"), key=lambda path: len(path.name)))
    for person in _people(root):
        dates = _acquisition_dates(person)
        for found in walk(person):
            relative = found.path.relative_to(root)
            name = stem(found.path)
            entities = dict(_ENTITY.findall(name))
            session = identify(relative.as_posix()).session_id
            occasion = Occasion(identify(person.name).participant_id, session, dates.get(found.path.name))
            suffix = name.rpartition("_")[2]
            modality = {"t1w": T1, "pet": PET}.get(suffix.lower(), "")
            rest = {key: label(value) for key, value in entities.items() if key not in ("sub", "ses", "sess")}
            scan = Scan(occasion, modality, relative.as_posix(), found.files, found.format, error=found.error)
            scan.entities = "_".join(f"{key}-{value}" for key, value in rest.items())
            if not modality and not found.error:
                scan.excluded = f"{suffix} is neither T1w nor pet"
            elif rest.get("part", "mag") != "mag" or "ce" in rest:
                scan.excluded = "a phase or contrast-enhanced image"
            elif modality == PET:
                # The nearest sidecar has the last word, and one applies when all its entities are the scan's.
                folders = [root / parent for parent in reversed(relative.parents)]
                candidates = [file for folder in folders for file in sidecars(folder)]
                inherited = [
                    file for file in candidates if dict(_ENTITY.findall(file.stem)).items() <= entities.items()
                ]
                scan = describe_pet(scan, inherited, [f"{session}_{scan.entities}"], rest.get("trc", ""))
                scan.level = rest.get("rec", "")
            yield scan


def describe_pet(scan: Scan, sidecars: list[Path], names: list[str], tracer: str = "") -> Scan:
    """Add the frame times, and exclude the scan unless it can be FDG."""
    fields: dict[str, Any] = {}
    try:
        for sidecar in sidecars:
            fields |= read_sidecar(sidecar)
    except ScanError as error:
        scan = replace(scan, error=str(error))
    stated = [text for text in (tracer, stated_tracer(fields)) if text] or [""]
    objections = (tracer_objection(names, text) for text in stated)
    timing = timing_in(fields) if len(scan.files) == 1 else {}
    return replace(scan, timing=timing, excluded=scan.excluded or next(filter(None, objections), ""))


def stated_tracer(fields: dict[str, Any]) -> str:
    names = (str(fields.get(key) or "") for key in ("TracerName", "Radiopharmaceutical"))
    return next((name for name in names if name.lower() not in ("", "n/a", "unknown", "other")), "")


def bids_tables(root: Path, options: LabelOptions) -> list[pd.DataFrame]:
    """participants.tsv, and all the sessions files as one table."""
    participants = root / "participants.tsv"
    tables = [read_people_table(participants, options)] if participants.exists() else []
    sessions: dict[str, dict[str, str]] = {}
    for person in _people(root):
        if (path := person / f"{person.name}_sessions.tsv").exists():
            table = read_table(path).assign(participant_id=person.name)
            sessions |= {f"{row} of {path.name}": cells for row, cells in table.to_dict("index").items()}
    if sessions:
        tables.append(pd.DataFrame.from_dict(sessions, "index", object).fillna(""))
        tables[-1].attrs["source"] = "the sessions files"
    return tables


def _people(root: Path) -> list[Path]:
    return sorted(path for path in root.glob("sub-*") if path.is_dir())


def _acquisition_dates(person: Path) -> dict[str, Any]:
    dates: dict[str, Any] = {}
    for path in [*person.glob("*_scans.tsv"), *person.glob("ses-*/*_scans.tsv")]:
        table = read_table(path)
        names = [Path(name).name for name in column_for(table, "path")]
        dates |= dict(zip(names, as_dates(column_for(table, "date")).values(), strict=True))
    return dates
