"""The scans that `adnipype run` measured."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adnipype.cohort.columns import LabelOptions, read_people_table
from adnipype.cohort.features.covariates import read_covariates
from adnipype.cohort.features.people import describe_rows
from adnipype.cohort.features.stack import Stack, read_stack
from adnipype.cohort.labels import read_label_tables
from adnipype.cohort.outputs import is_simulated
from adnipype.cohort.records import Record, read_record
from adnipype.cohort.tables import as_numbers, read_table
from adnipype.errors import InputError
from adnipype.learning.samples import PAPER_MEASURES, Features, Samples
from adnipype.learning.settings import Settings


def read_measured(
    out: Path, label_files: Sequence[Path], options: LabelOptions, settings: Settings, *, relabel: bool
) -> Features:
    listed = read_table(out / "group/scans.tsv")
    usable = listed[listed["status"].isin(["ok", "flagged"])]
    labels = read_label_tables(label_files, options, own_tables=[usable]) if relabel else None
    others = [read_people_table(file, options) for file in label_files] if settings.covariates else []
    run = json.loads((out / "group/run.json").read_bytes())
    found, head_sizes = [], pd.Series(dtype=float)
    for modality in ("T1w", "pet"):  # T1 first, since it gives the PET scans their head size
        table = usable[usable["modality"] == modality]
        if table.empty:
            continue
        prefixes = [out / prefix for prefix in table["prefix"]]
        records = {prefix: _current_record(prefix, modality, run) for prefix in prefixes}
        scans = describe_rows(table, labels, LabelOptions())
        scans = scans.assign(
            name=pd.Series(table["path"].to_numpy()),
            prefix=pd.Series(map(str, prefixes)),
            key=pd.Series(table["prefix"].to_numpy()),
            partner=pd.Series(table["paired_t1"].to_numpy()),
            raw_fingerprint=pd.Series([record.input_hash for record in records.values()]),
            flagged=pd.Series(table["status"].to_numpy() == "flagged"),
        )
        labelled = (scans["diagnosis"] != "").any()
        parts: dict[str, Any] = {}
        if modality == "T1w":
            measures = _morphometry(out, table["prefix"])
            head_size = measures["ICV_volume_ml"]
            head_sizes = head_size.groupby(scans["participant_id"]).mean()
            X, regions = measures[list(PAPER_MEASURES)], measures.filter(regex="_(nv|dc)$")
            parts = {"X": np.array(X, order="C"), "features": PAPER_MEASURES, "regions": np.array(regions, order="C")}
            if labelled:
                grey = _images(_files(records, "modulated_gm"))
                parts |= {"maps": grey.X, "peaks": grey.peaks}
        elif not labelled:
            head_size, parts = None, {"X": np.zeros((len(scans), 1))}  # nothing to learn, so no image is read
        else:
            head_size = scans["participant_id"].map(head_sizes).astype(float)
            parts = _pet(records)
            scans["divisor"] = pd.Series([json.loads(qc.read_bytes())["divisor"] for qc in _files(records, "qc")])
        covariates = read_covariates(scans, table, others, options, settings, head_size)
        preprocessing = {name: run[name].get(modality, {}) for name in ("settings", "versions")}
        if preprocessing["settings"].get("via_t1"):
            preprocessing["through"] = {name: run[name]["T1w"] for name in ("settings", "versions")}
        found.append(Samples(modality, scans=scans, covariates=covariates, preprocessing=preprocessing, **parts))
    return Features(found[::-1], labels.notices if labels else [], is_simulated(out))


def _current_record(prefix: Path, modality: str, run: dict[str, Any]) -> Record:
    """The participant level may have run again, with other options, since the cohort's tables were written."""
    record, expected = read_record(prefix), (run["settings"][modality], run["versions"][modality])
    if not (record and record.usable and (record.settings, record.versions) == expected):
        raise InputError(
            f"{prefix.name} has been removed since the run's tables were written, or measured again with other "
            "settings or without success. Repeat `adnipype run` for everyone first"
        )
    return record


def _files(records: dict[Path, Record], output: str) -> list[Path]:
    return [record.file(prefix, output) for prefix, record in records.items()]


def _morphometry(out: Path, prefixes: pd.Series) -> pd.DataFrame:
    table = read_table(out / "group/morphometry.tsv")
    measures = pd.DataFrame({name: as_numbers(table[name]) for name in table.filter(regex="_(nv|dc|volume_ml)$")})
    return measures.set_index(table["prefix"]).loc[prefixes].reset_index(drop=True)


def _images(paths: Sequence[Path]) -> Stack:
    stack = read_stack(paths, scale=False)
    if problem := next(filter(None, stack.problems), ""):
        raise InputError(f"An output has been damaged: {problem}. Delete it and run the participant level again")
    return stack


def _pet(records: dict[Path, Record]) -> dict[str, Any]:
    stack = _images(_files(records, "preproc"))
    means = map(read_table, _files(records, "regions"))
    regions = pd.DataFrame([dict(zip(table["region"], as_numbers(table["mean"]), strict=True)) for table in means])
    return {"X": stack.X, "voxels": stack.voxels, "peaks": stack.peaks, "regions": np.array(regions, order="C")}
