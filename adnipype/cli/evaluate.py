"""`adnipype evaluate`, and the evaluation that `adnipype run` shares with it."""

import argparse
import json
import logging
import shutil
from dataclasses import fields
from pathlib import Path

from adnipype.cli.options import add_label_options, add_resource_options, label_options, printable, say
from adnipype.errors import InputError
from adnipype.learning.settings import Settings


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
        choices=["brightest", "none"],
        help="divide each image by its brightest 0.1%% (default: unless named as a tissue map or an SUVR)",
    )
    add_label_options(parser)
    add_evaluation_options(parser)
    add_resource_options(parser)


def add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("evaluation").add_argument
    add("--contrast", dest="contrasts", nargs="+", action="extend", metavar="A-vs-B", help="as in CN-vs-MCI+AD")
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


def evaluation_settings(args: argparse.Namespace) -> Settings:
    given = {field.name: getattr(args, field.name, None) for field in fields(Settings)}
    return Settings(**{name: tuple(v) if isinstance(v, list) else v for name, v in given.items() if v is not None})  # type: ignore[arg-type]


def main(args: argparse.Namespace) -> int:
    from adnipype.cohort.features.people import comes_from_simulation
    from adnipype.cohort.outputs import claim_output, locked
    from adnipype.cohort.tables import read_table

    evaluation_settings(args)  # a bad option stops the job before any folder is made
    if absent := [path for path in (args.features, *args.labels) if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist")
    if args.out.resolve() in args.features.resolve().parents and args.features.resolve().parent.name == "group":
        raise InputError(f"{args.features} would be overwritten. Choose another output folder")
    claim_output(args.out, "evaluate", inputs=[args.features], simulated=comes_from_simulation(args.features))
    with locked(args.out, "group"):
        run_evaluation(args.features, args.out, args, args.labels)
    if read_table(args.out / "group/results.tsv").empty:
        raise InputError("nothing could be evaluated, for the reasons above")
    return int((read_table(args.out / "group/scans.tsv")["status"] == "failed").any())


def run_evaluation(features: Path, out_dir: Path, args: argparse.Namespace, labels: list[Path] | None = None) -> None:
    """Run the cohort workflow and the report, and print the outcome.

    For a run's scans.tsv, `labels` only supply covariates. They default to the run's own label tables.
    """
    from nipype import Node

    from adnipype.cohort.outputs import PRIVATE
    from adnipype.cohort.records import digest
    from adnipype.interfaces.report import WriteReport
    from adnipype.learning.parallel import PROGRESS
    from adnipype.reports.graph import record_workflow
    from adnipype.workflows.cohort import init_cohort_wf
    from adnipype.workflows.execution import run_linear
    from adnipype.workflows.resources import Resources

    source = Path(getattr(args, "input", features)).absolute()
    if labels is None:
        labels = args.labels or [path for path in [source / "participants.tsv"] if path.exists()]
    resources = Resources.granted(args.nprocs, args.mem_gb, args.work_dir)
    workflow = init_cohort_wf(
        settings=evaluation_settings(args),
        label_options=label_options(args),
        n_procs=resources.cpus,
        mem_gb=args.mem_gb or min(resources.mem_gb, 4.0),
    )
    inputs = workflow.get_node("inputnode").inputs
    inputs.features, inputs.out_dir = str(Path(features).absolute()), str(Path(out_dir).absolute())
    inputs.input_dir = str(source if source.is_dir() else source.parent)
    inputs.labels = [str(path.absolute()) for path in labels]
    workflow.connect(workflow.get_node("outputnode"), "out_dir", Node(WriteReport(), "report"), "out_dir")
    record_workflow(workflow, out_dir)

    say(["Evaluating, with both papers' experiments." if args.replicate else "Evaluating."])
    # The same folder on every run, so that a rerun clears what a killed one left.
    work_dir = resources.work_dir or Path(out_dir, PRIVATE, "work").absolute()
    scratch = work_dir / f"adnipype_{digest([inputs.out_dir, 'group'])[:16]}"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    PROGRESS.setLevel(logging.INFO)
    PROGRESS.addHandler(handler := logging.StreamHandler())
    try:
        run_linear(workflow, scratch, verbose=bool(args.verbose))
    finally:
        PROGRESS.removeHandler(handler)
        shutil.rmtree(scratch, ignore_errors=True)
    _print_outcome(Path(out_dir))


def _print_outcome(out: Path) -> None:
    from adnipype.cohort.tables import read_table

    summary = json.loads((out / "group/evaluation.json").read_bytes())
    say(summary["notes"])
    results = read_table(out / "group/results.tsv")
    if not results.empty:
        print(f"Primary results, by nested cross-validation{', on simulated data' if summary['simulated'] else ''}:")
    for row in results[results["primary"] == "true"].itertuples():
        value, low, high, auc = map(float, (row.balanced_accuracy, row.ci_low, row.ci_high, row.auc))
        figures = f"balanced accuracy {value:.2f} ({low:.2f} to {high:.2f}), AUC {auc:.2f}"
        p_value = f", p = {float(row.p_value):.3g}" if row.p_value else ""
        print(printable(f"  {row.modality:8} {row.contrast:16} {row.n_people:>4} people  {figures}{p_value}"))
    print(printable(f"Report: {out / 'report.html'}"))
