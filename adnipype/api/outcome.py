"""What a job hands back."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from adnipype.cohort.tables import load_output


@dataclass(frozen=True)
class Outcome:
    """The tables and files of `run` or `evaluate`. All but `scans` are empty where the group level did not run."""

    scans: pd.DataFrame  # with each one's `status` and `reason`
    results: pd.DataFrame = field(default_factory=pd.DataFrame)
    models: dict[str, Path] = field(default_factory=dict)  # by name, as in "CN-vs-AD_pet"
    report: Path | None = None

    @classmethod
    def read(cls, out: Path) -> "Outcome":
        results = out / "group/results.tsv"
        return cls(
            load_output(out / "group/scans.tsv"),
            load_output(results) if results.exists() else pd.DataFrame(),
            {path.stem: path for path in sorted(out.glob("group/models/[!.]*.adnipype"))},
            out / "report.html",
        )
