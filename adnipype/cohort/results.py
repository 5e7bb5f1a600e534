"""An evaluation's files under OUT/group."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adnipype.cohort.files import replacing, write_json
from adnipype.cohort.outputs import written_by
from adnipype.cohort.tables import write_table
from adnipype.learning.evaluation import RESULT_COLUMNS, Evaluation, selection_frequency
from adnipype.learning.paragraph import methods_paragraph
from adnipype.learning.planning import head_counts
from adnipype.learning.samples import Features


def publish(
    group: Path, features: Features, evaluation: Evaluation, files: Mapping[str, str], replication: Mapping[str, Any]
) -> None:
    """`files` are copied in under their names. What an earlier evaluation put there goes, and nothing else does."""
    summary_file = group / "evaluation.json"
    earlier = json.loads(summary_file.read_bytes()).get("files", []) if summary_file.exists() else []
    for path in list(group.glob("*/*")):
        if path.relative_to(group).as_posix() in earlier:
            path.unlink()
    plan, simulated = evaluation.plan, features.simulated
    summary = {
        "simulated": simulated,
        "notes": [*features.notes, *plan.notes, *replication.get("notes", [])],
        "methods": methods_paragraph(evaluation),
        "settings": asdict(evaluation.settings),
        "people": {samples.modality: head_counts(samples) for samples in plan.samples},
        "factors_chosen": {
            f"{done.experiment.contrast.name}_{done.experiment.modality}": done.outcome.n_factors
            for done in evaluation.primaries
            if all(done.outcome.n_factors)
        },
        "replication": replication.get("entries", []),
        "files": sorted(files),
    }
    write_json(summary, summary_file)
    for name, source in files.items():
        with replacing(group / name) as partial:
            shutil.copyfile(source, partial)

    results = pd.DataFrame(
        evaluation.results.to_dict("records") + replication.get("results", []), columns=RESULT_COLUMNS
    )
    write_table(evaluation.predictions.assign(simulated=simulated), group / "predictions.tsv")
    write_table(plan.analysed, group / "analysed.tsv")
    write_table(_selected_features(evaluation), group / "selected_features.tsv")
    if written_by(group.parent) != "run":
        write_table(_scans(features, plan.analysed), group / "scans.tsv")
    write_table(results.assign(simulated=simulated), group / "results.tsv")


def _selected_features(evaluation: Evaluation) -> pd.DataFrame:
    rows = []
    for done in evaluation.primaries:
        experiment = done.experiment
        if len(experiment.sources) == len(experiment.contrast.pairs) == 1 and experiment.sources[0].features:
            frequencies = zip(experiment.sources[0].features, selection_frequency(done), strict=True)
            ranked = sorted(frequencies, key=lambda pair: -pair[1])
            rows += [(experiment.contrast.name, experiment.modality, *pair) for pair in ranked]
    return pd.DataFrame(rows, columns=["contrast", "modality", "feature", "frequency"])


def _scans(features: Features, analysed: pd.DataFrame) -> pd.DataFrame:
    """What `run` writes of its scans, for the rows or images that `evaluate` was given."""
    if not features.samples:
        return pd.DataFrame(
            columns=["participant_id", "session_id", "modality", "path", "diagnosis", "status", "reason"]
        )
    scans = pd.concat([samples.scans for samples in features.samples], ignore_index=True)
    status = np.select(
        [scans["problem"] != "", ~analysed["used"], scans["flagged"]], ["failed", "excluded", "flagged"], "ok"
    )
    return analysed[["participant_id", "session_id", "modality"]].assign(
        path=scans["name"],
        diagnosis=scans["diagnosis"].replace("", None),
        status=status,
        reason=analysed["reason"],
        age=scans["age"],
        sex=scans["sex"],
        site=scans["site"],
        simulated=features.simulated,
    )
