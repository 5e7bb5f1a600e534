"""adnipype evaluate: the group level alone."""

import argparse
from pathlib import Path
from typing import get_args

import adnipype
from adnipype.choices import Scaling
from adnipype.cli.options import add_evaluation_options, add_label_options, add_resource_options, given
from adnipype.cli.outcome import print_outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "features", type=Path, metavar="FEATURES", help="a table of measures, a folder of images in one space, or a run"
    )
    add("out", type=Path, metavar="OUT", help="a new or empty folder")
    add = parser.add_argument_group("choosing features").add_argument
    add("--columns", nargs="+", metavar="NAME", help="only these columns of the table; * matches any text")
    add("--exclude-columns", nargs="+", metavar="NAME", help="all but these")
    add("--pattern", metavar="GLOB", help="only images with such names, as in 'mwc1*'")
    add(
        "--scaling",
        choices=get_args(Scaling),
        help="divide each image by its brightest 0.1%% (default: unless named as a tissue map or an SUVR)",
    )
    add_label_options(parser)
    add_evaluation_options(parser)
    add_resource_options(parser)


def main(args: argparse.Namespace) -> int:
    return print_outcome(adnipype.evaluate(args.features, args.out, **given(args, "features", "out")))
