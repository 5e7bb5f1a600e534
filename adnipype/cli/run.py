"""adnipype run: the main job."""

import argparse
from pathlib import Path
from typing import get_args

import adnipype
from adnipype.choices import Engine, Reference, Segmentation, Stage
from adnipype.cli.options import add_evaluation_options, add_resource_options, add_study_options, given
from adnipype.cli.outcome import print_outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="a BIDS data set, an ADNI or OASIS download, a folder, or a table")
    add("out", type=Path, metavar="OUT", help="a new or empty folder, or that of an earlier run")
    add("stage", nargs="?", choices=get_args(Stage), help="only measure, or only evaluate (default: both)")
    add("--reports-only", action="store_true", help="rewrite the reports from what OUT holds")
    add("--write-graph", action="store_true", help="draw each workflow in OUT/logs/workflows")
    add_study_options(parser)

    add = parser.add_argument_group("measuring").add_argument
    add("--engine", choices=get_args(Engine), help="what registers and segments (default: native)")
    add("--segmentation", choices=get_args(Segmentation), help="(default: mixture, or meanshift with --replicate)")
    add("--pet-reference", choices=get_args(Reference), help="scaled to 1 (default: brightest)")
    add("--pet-template", type=Path, metavar="FILE", help="your own FDG template")
    add("--pet-via-t1", action="store_true", default=None, help="normalize each PET through its paired T1")
    add("--orientation", metavar="AXES", help="as in LAS, for images whose header states none")

    add_evaluation_options(parser)
    add_resource_options(parser)
    add = parser.add_argument_group("clusters").add_argument
    add("--use-plugin", metavar="FILE", help="SLURM, or a YAML file with a Nipype plugin and its plugin_args")
    add("--scans-per-job", type=int, metavar="N", help="with --use-plugin (default: 10 T1s or 50 PETs)")


def main(args: argparse.Namespace) -> int:
    status = print_outcome(adnipype.run(args.input, args.out, **given(args, "input", "out")))
    return 0 if args.reports_only else status  # which measures nothing, so no scan fails in it
