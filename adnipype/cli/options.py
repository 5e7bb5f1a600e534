"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import Any, get_args

from adnipype.choices import DateOrder, OnConflict


def add_label_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("labels")
    add = group.add_argument
    add("--labels", type=Path, action="append", metavar="TABLE", help="CSV, TSV or xlsx; may be repeated")
    add("--id-column", metavar="NAME", help="the column of participant IDs")
    add("--label-column", metavar="NAME", help="the column of diagnoses")
    add(
        "--label-map",
        type=_meanings,
        nargs="+",
        action="extend",
        metavar="WORD=CLASS",
        help="what a word or number means, as in SMC=CN 1=AD Patient=none",
    )
    add(
        "--on-conflict",
        choices=get_args(OnConflict),
        help="when two rows give one visit different diagnoses (default: stop)",
    )
    add("--date-order", choices=get_args(DateOrder), help="how to read 01/02/2010")
    add(
        "--window-days",
        type=int,
        metavar="N",
        help="the longest time from a scan to its clinical visit, and from a PET to its T1 (default: 180)",
    )
    add("--split-mci", action="store_true", help="classify stable and progressive MCI (sMCI, pMCI) in place of MCI")
    add(
        "--conversion-months",
        type=int,
        metavar="N",
        help="MCI is progressive when dementia follows within this time (default: 36)",
    )


def add_study_options(parser: argparse.ArgumentParser) -> None:
    """The options that choose scans, and those of the labels."""
    add = parser.add_argument_group("choosing scans").add_argument
    add("--participant-label", "--participant_label", nargs="+", metavar="ID", help="only these people")
    add(
        "--modality",
        type=_modality,
        metavar="{T1w,pet}",
        help="use only this modality, and assume it for images whose names state none",
    )
    add(
        "--prefer",
        action="append",
        metavar="TEXT",
        help="among a visit's scans, take the one whose path holds TEXT; may be repeated",
    )
    add("--level", action="append", metavar="NAME", help="keep only this processing level, as in coregiso")
    add_label_options(parser)


def add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("evaluation").add_argument
    add(
        "--contrast",
        "--contrasts",
        dest="contrasts",
        nargs="+",
        action="extend",
        metavar="A-vs-B",
        help="as in CN-vs-MCI+AD",
    )
    add("--age-range", type=float, nargs=2, metavar=("MIN", "MAX"), help="only people of these ages, both included")
    add("--all-visits", action="store_true", help="use every visit, weighted and scored by person")
    add(
        "--covariates",
        nargs="*",
        metavar="NAME",
        help="for the baseline and the adjusted result (default: age sex icv)",
    )
    add("--harmonize", action="store_true", help="remove site effects by ComBat, within each training fold")
    add("--leave-site-out", action="store_true", help="make each site a fold")
    add("--folds", type=int, metavar="K", help="outer folds (default: 10, or 5 for small groups and large cohorts)")
    add("--repeats", type=int, metavar="N", help="random splits into folds (default: 20 / K, or 1 above 500 people)")
    add("--permutations", type=int, metavar="N", help="shuffles of the diagnoses, for a p-value")
    add("--n-voxels", type=int, metavar="N", help="voxels to select (default: 2000)")
    add("--n-factors", type=int, metavar="N", help="a fixed number of factors (default: chosen in inner folds)")
    add("--seed", type=int, metavar="N", help="for the folds and the permutations (default: 0)")
    add("--replicate", action="store_true", help="also make both papers' tables and figures")
    add("--replicate-voxels", type=int, nargs="+", metavar="N", help="for PET Table 1 (default: 2000 1500 1000 500)")


def add_resource_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("resources").add_argument
    add("--nprocs", "--n_cpus", type=int, metavar="N", help="scans at a time (default: the CPUs granted)")
    add("--mem-gb", "--mem_gb", type=float, metavar="GB", help="memory to use (default: what is granted)")
    add("-w", "--work-dir", type=Path, metavar="FOLDER", help="for intermediate files (default: hidden in OUT)")


def given(args: argparse.Namespace, *others: str) -> dict[str, Any]:
    """All but `others`, as the functions of `adnipype.api` take them. None stands for one that was left out."""
    options = {name: value for name, value in vars(args).items() if name not in ("command", *others)}
    return options | {"label_map": dict(options["label_map"] or ())}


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
