"""What the replications share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from adnipype.learning.samples import Samples
from adnipype.learning.statistics import performance

PAPER, NESTED = "paper_optimistic", "nested"


@dataclass
class Replication:
    samples: Samples  # one scan a person
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    t_maps: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # t, and the columns selected
    results: list[dict[str, Any]] = field(default_factory=list)  # paper-protocol rows for results.tsv
    notes: list[str] = field(default_factory=list)

    def add_result(
        self, contrast: str, method: str, description: str, positive: np.ndarray, scores: np.ndarray
    ) -> None:
        """With no interval, since none would be honest."""
        measures = performance(positive.astype(int), np.stack([-scores, scores], axis=1)[None], 1)
        row = {"contrast": contrast, "modality": self.samples.modality, "method": method, "primary": False}
        row |= {"protocol": "paper", "role": "optimistic", "description": f"{description} (paper protocol, optimistic)"}
        self.results.append(row | {name: value for name, value in measures.items() if "ci_" not in name})


def first_scans(samples: Samples) -> Samples:
    return samples.where(~samples.scans["participant_id"].duplicated())


def rates(positive: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    right = np.where(np.isnan(scores), np.nan, (scores > 0) == positive)
    sensitivity, specificity = right[positive].mean(), right[~positive].mean()
    return {
        "accuracy": right.mean(),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "balanced_accuracy": (sensitivity + specificity) / 2,
    }


def side_by_side(long: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """A row for each of `keys`, with every other column once for each protocol, and the gap in accuracy."""
    values = [name for name in long if name not in (*keys, "protocol")]
    paper, nested = (long[long["protocol"] == protocol].set_index(list(keys)) for protocol in (PAPER, NESTED))
    wide = pd.DataFrame(index=nested.index)
    for name in values:
        wide[f"{name}_{PAPER}"], wide[f"{name}_{NESTED}"] = paper[name], nested[name]
        if name in ("accuracy", "auc"):
            wide[f"{name}_gap"] = wide[f"{name}_{PAPER}"] - wide[f"{name}_{NESTED}"]
    return wide.reset_index()
