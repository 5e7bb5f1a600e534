"""The cohort's two tables: every scan found, and every T1's measures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from adnipype.cohort.names import T1
from adnipype.cohort.records import Record
from adnipype.cohort.scan import Scan
from adnipype.cohort.study import Study


def scans_table(study: Study, records: Mapping[str, Record]) -> pd.DataFrame:
    """A row for every scan found. One that is kept but has no record yet is pending."""
    return pd.DataFrame([_scan_row(scan, records.get(scan.prefix), study.simulated) for scan in study.scans])


def morphometry_table(study: Study, records: Mapping[str, Record], out: Path) -> pd.DataFrame:
    rows = []
    for scan in study.kept:
        record = records[scan.prefix]
        if scan.modality == T1 and record.usable:
            header, *lines = (
                line.split("\t") for line in record.file(out / scan.prefix, "morphometry").read_text().splitlines()
            )
            measures = {
                f"{structure}_{measure}": float(value)
                for structure, *values in lines
                for measure, value in zip(header[1:], values, strict=True)
                if value != "n/a"
            }
            rows.append(_scan_row(scan, record, study.simulated) | measures)
    described = ["participant_id", "session_id", "prefix", "diagnosis", "simulated"]
    table = pd.DataFrame(rows, columns=None if rows else described)
    return table[[*described, *table.columns[table.columns.str.contains("_(?:volume_ml|nv|dc)$")]]]


def _scan_row(scan: Scan, record: Record | None, simulated: bool) -> dict[str, Any]:
    if scan.excluded:
        status, reason, record = "excluded", scan.excluded, None
    elif record:
        status, reason = record.status, "; ".join(record.reasons)
    else:
        status, reason = ("failed", scan.error) if scan.error else ("pending", "")
    label = scan.label
    notes = [f"unlabelled: {label.note}"] if label.note else []
    row = {
        "participant_id": scan.occasion.participant_id,
        "session_id": scan.occasion.session_id,
        "modality": scan.modality,
        "path": scan.path,
        "diagnosis": label.diagnosis,
        "status": status,
        "reason": reason,
        "age": label.age,
        "sex": label.sex,
        "site": label.site,
        "date": scan.occasion.date,
        "subtype": label.subtype,
        "progression": label.progression,
        "level": scan.level,
        "paired_t1": scan.paired_t1,
        "notes": "; ".join(notes + (record.notes if record else [])),
        "simulated": simulated,
        "prefix": "" if scan.excluded else scan.prefix,
    }
    # BIDS writes a missing value as n/a. A scan that is kept simply has no reason.
    return {name: None if value == "" and name not in ("reason", "notes") else value for name, value in row.items()}
