"""Each scan's quality record, worst first."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from adnipype.errors import InputError
from adnipype.reports.contents import USABLE, Contents, read_json

_STATUS_ORDER = ("failed", "flagged", "ok", "excluded")
_FEWEST_TO_COMPARE = 5


@dataclass(frozen=True)
class ScanEntry:
    participant_id: str
    session_id: str
    modality: str
    diagnosis: str
    age: str
    sex: str
    file_name: str
    status: str
    reason: str
    notes: str
    prefix: Path | None  # of its outputs, relative to OUT; None when it was not chosen
    qc: dict[str, Any]

    @property
    def name(self) -> str:
        return f"{self.participant_id} {self.session_id}".strip() or self.file_name

    @property
    def figures(self) -> dict[str, float]:
        return self.qc.get("figures", {})

    @property
    def fit(self) -> float | None:
        return self.figures.get("template_fit")

    def file(self, suffix: str) -> Path:
        return Path(f"{self.prefix}_{suffix}")


def scan_entries(contents: Contents) -> list[ScanEntry]:
    """By status, then by how a scan's template fit ranks among those of its own modality."""
    entries = [_entry(contents.out, row) for row in contents.scans.itertuples()]
    fits = pd.Series([entry.fit for entry in entries], dtype=float)
    ranks = fits.groupby([entry.modality for entry in entries]).rank(pct=True).fillna(0)
    order = sorted(range(len(entries)), key=lambda i: (_STATUS_ORDER.index(entries[i].status), ranks[i]))
    return [entries[i] for i in order]


def typical_figures(entries: list[ScanEntry], modality: str) -> dict[str, float]:
    """The median of each quality figure over the usable scans, where there are enough of them to compare with."""
    figures = [entry.figures for entry in entries if entry.modality == modality and entry.status in USABLE]
    return pd.DataFrame(figures).median().to_dict() if len(figures) >= _FEWEST_TO_COMPARE else {}


def mixed_heads_warning(entries: list[ScanEntry]) -> str | None:
    heads = [entry for entry in entries if entry.status in USABLE and "stripped" in entry.qc]
    stripped = Counter(entry.diagnosis or "with no label" for entry in heads if entry.qc["stripped"])
    if stripped.total() in (0, len(heads)):
        return None
    return (
        f"Skull-stripped and whole-head T1 scans are mixed: {stripped.total()} of {len(heads)} came stripped "
        f"({', '.join(f'{count} {name}' for name, count in sorted(stripped.items()))}). Stripping removes fluid "
        "around the brain, which biases normalized volumes and can pass for a difference between groups."
    )


def _entry(out: Path, row: Any) -> ScanEntry:
    prefix = Path(row.prefix)
    if prefix.anchor or ".." in prefix.parts:
        raise InputError(f"scans.tsv places a scan's outputs at {row.prefix}, which is outside {out}")
    qc = read_json(out / f"{prefix}_qc.json") if row.prefix else {}
    return ScanEntry(
        row.participant_id,
        row.session_id,
        row.modality,
        row.diagnosis,
        row.age,
        row.sex,
        PurePath(row.path).name,
        row.status,
        row.reason,
        row.notes,
        prefix if row.prefix else None,
        qc,
    )
