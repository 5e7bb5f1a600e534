"""Options that several commands share."""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adnipype.cohort.columns import LabelOptions
    from adnipype.cohort.study import StudyOptions


def add_label_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("labels")
    add = group.add_argument
    add("--labels", type=Path, action="append", default=[], metavar="TABLE", help="CSV, TSV or xlsx; may be repeated")
    add("--id-column", metavar="NAME", help="the column of participant IDs")
    add("--label-column", metavar="NAME", help="the column of diagnoses")
    add(
        "--label-map",
        type=_meanings,
        nargs="+",
        action="extend",
        default=[],
        metavar="WORD=CLASS",
        help="what a word or number means, as in SMC=CN 1=AD Patient=none",
    )
    add(
        "--on-conflict",
        choices=["stop", "first", "last", "unlabelled"],
        default="stop",
        help="when two rows give one visit different diagnoses (default: stop)",
    )
    add("--date-order", choices=["dmy", "mdy"], help="how to read 01/02/2010")
    add(
        "--window-days",
        type=positive_int,
        default=180,
        metavar="N",
        help="the longest time from a scan to its clinical visit, and from a PET to its T1 (default: 180)",
    )
    add("--split-mci", action="store_true", help="classify stable and progressive MCI (sMCI, pMCI) in place of MCI")
    add(
        "--conversion-months",
        type=positive_int,
        default=36,
        metavar="N",
        help="MCI is progressive when dementia follows within this time (default: 36)",
    )


def label_options(args: argparse.Namespace) -> "LabelOptions":
    from adnipype.cohort.columns import LabelOptions

    values = {field.name: getattr(args, field.name) for field in fields(LabelOptions)}
    values["label_map"] = dict(args.label_map)
    return LabelOptions(**values)


def add_study_options(parser: argparse.ArgumentParser) -> None:
    """The options that choose scans, and those of the labels."""
    add = parser.add_argument_group("choosing scans").add_argument
    add("--participant-label", "--participant_label", nargs="+", default=[], metavar="ID", help="only these people")
    add(
        "--modality",
        type=_modality,
        metavar="{T1w,pet}",
        help="use only this modality, and assume it for images whose names state none",
    )
    add(
        "--prefer",
        action="append",
        default=[],
        metavar="TEXT",
        help="among a visit's scans, take the one whose path holds TEXT; may be repeated",
    )
    add("--level", action="append", default=[], metavar="NAME", help="keep only this processing level, as in coregiso")
    add_label_options(parser)


def study_options(args: argparse.Namespace) -> "StudyOptions":
    from adnipype.cohort.study import StudyOptions

    return StudyOptions(
        args.labels, label_options(args), args.participant_label, args.modality or "", args.prefer, args.level
    )


def add_resource_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("resources").add_argument
    add("--nprocs", "--n_cpus", type=positive_int, metavar="N", help="scans at a time (default: the CPUs granted)")
    add("--mem-gb", "--mem_gb", type=positive_float, metavar="GB", help="memory to use (default: what is granted)")
    add("-w", "--work-dir", type=Path, metavar="FOLDER", help="for intermediate files (default: hidden in OUT)")


def say(lines: Iterable[str]) -> None:
    """Tell the user something, apart from any table on the standard output."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def printable(text: str) -> str:
    """A name from a file or a table must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def positive_int(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def positive_float(text: str) -> float:
    if not text.replace(".", "", 1).isdigit() or float(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def _meanings(text: str) -> tuple[str, str]:
    word, equals, name = text.rpartition("=")
    if not (equals and word.strip()) or "=" in word[1:].replace(">=", "").replace("<=", ""):
        raise argparse.ArgumentTypeError(f"{text!r} is not one WORD=CLASS. Separate several with spaces")
    return word.strip(), name.strip()


def _modality(text: str) -> str:
    names = {"t1": "T1w", "t1w": "T1w", "pet": "pet", "fdg": "pet"}
    if text.lower() not in names:
        raise argparse.ArgumentTypeError(f"{text!r} is neither T1w nor pet")
    return names[text.lower()]
