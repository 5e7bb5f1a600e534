"""What an output folder holds. A report reads nothing else, and only scans.tsv need be there."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from adnipype.cohort.tables import read_table
from adnipype.errors import InputError

USABLE = ("ok", "flagged")
_RESULT_TEXT = ("contrast", "modality", "method", "primary", "protocol", "role", "description", "simulated")
_SCAN_COLUMNS = "participant_id session_id modality path diagnosis status reason age sex notes prefix"


@dataclass(frozen=True)
class Contents:
    """Tables hold text, with "" where a value is missing. Only `results` has been converted to numbers."""

    out: Path
    scans: pd.DataFrame
    analysed: pd.DataFrame
    morphometry: pd.DataFrame
    results: pd.DataFrame  # nested validation only: the papers' protocol must reach no headline
    selected: pd.DataFrame
    run: dict[str, Any]
    evaluation: dict[str, Any]
    simulated: bool

    @property
    def group(self) -> Path:
        return self.out / "group"


def read_contents(out: Path) -> Contents:
    group = out / "group"
    if not (group / "scans.tsv").exists():
        raise InputError(f"{out} holds nothing to report: `adnipype run` or `adnipype evaluate` has not written there")
    results = _table(group / "results.tsv", " ".join(_RESULT_TEXT))
    numbers = {name: pd.to_numeric(results[name]) for name in results if name not in _RESULT_TEXT}
    evaluation = read_json(group / "evaluation.json")
    return Contents(
        out=out,
        scans=_table(group / "scans.tsv", _SCAN_COLUMNS),
        analysed=_table(group / "analysed.tsv", "participant_id session_id modality name diagnosis used reason"),
        morphometry=_table(group / "morphometry.tsv", "participant_id diagnosis prefix"),
        results=results.assign(**numbers)[results.protocol == "nested"],
        selected=_table(group / "selected_features.tsv", "contrast modality feature frequency"),
        run=read_json(group / "run.json"),
        evaluation=evaluation,
        simulated=bool(evaluation.get("simulated") or read_json(out / "dataset_description.json").get("Simulated")),
    )


def read_predictions(contents: Contents) -> pd.DataFrame:
    """This table can have a million rows, which is too many for `read_table`."""
    text = dict.fromkeys(("contrast", "modality", "method", "truth", "predicted"), "category")
    return pd.read_csv(
        contents.group / "predictions.tsv",
        sep="\t",
        usecols=lambda name: name in (*text, "repeat", "score") or name.startswith("p_"),
        dtype=text,
        na_values="n/a",
        keep_default_na=False,
    )


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _table(path: Path, needed: str) -> pd.DataFrame:
    table = read_table(path) if path.exists() else pd.DataFrame()
    return table.assign(**{name: "" for name in needed.split() if name not in table})
