"""adnipype predict: a saved model on new people."""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import adnipype
from adnipype.cli.options import add_resource_options, add_study_options, given
from adnipype.errors import InputError
from adnipype.progress import printable, say

if TYPE_CHECKING:
    import pandas as pd

_MAX_PRINTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from group/models")
    add(
        "input", type=Path, metavar="INPUT", help="a raw scan, a folder, a data set, or a table of scans or of measures"
    )
    add("out", type=Path, metavar="OUT", help="a new or empty folder, or that of an earlier prediction")
    add("--age", type=float, metavar="YEARS", help="of a single person, to compare with controls of that age")
    add_study_options(parser)
    add = parser.add_argument_group("measuring (all else is as in training)").add_argument
    add("--pet-template", type=Path, metavar="FILE", help="your own FDG template, if the model was trained with one")
    add("--orientation", metavar="AXES", help="as in LAS, for images whose header states none")
    add("--allow-other-versions", action="store_true", help="flag, and not refuse, algorithms changed since training")
    add_resource_options(parser)


def main(args: argparse.Namespace) -> int:
    predictions = adnipype.predict(args.model, args.input, args.out, **given(args, "model", "input", "out"))
    _print_outcome(predictions, args.out)
    if (predictions["status"] == "excluded").all():
        raise InputError(f"{args.input} holds nothing that this model reads: {predictions['reason'][0]}")
    return int((predictions["status"] == "failed").any())


def _print_outcome(predictions: "pd.DataFrame", out: Path) -> None:
    summary = json.loads((out / "prediction.json").read_bytes())
    say(*summary["notes"])
    for row in predictions.to_dict("records") if len(predictions) <= _MAX_PRINTED else []:
        verdict = "no prediction"
        if row["status"] in ("ok", "flagged"):
            chance = row[f"p_{row['predicted']}"]
            verdict = f"{row['predicted']}, probability {'over 0.99' if chance > 0.99 else f'{chance:.2f}'}"
        caveat = f" ({row['status']}: {row['reason']})" if row["reason"] else ""
        print(printable(f"{row['participant_id']} {row['session_id']}".strip() + f": {verdict}{caveat}"))
    counts = ", ".join(f"{count} {status}" for status, count in Counter(predictions["status"]).items())
    print(f"Predictions{', with simulated data' if predictions['simulated'].any() else ''}: {counts}.")
    if result := summary["validation"]:
        print(
            f"External validation, {result['n_people']} people: balanced accuracy {result['balanced_accuracy']:.2f} "
            f"({result['ci_low']:.2f} to {result['ci_high']:.2f}), AUC {result['auc']:.2f}"
        )
    print(printable(f"Report: {out / (predictions['report'][0] if len(predictions) == 1 else 'report.html')}"))
