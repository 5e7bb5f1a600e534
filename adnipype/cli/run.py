"""adnipype run: the main job."""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from adnipype.cli.evaluate import add_evaluation_options, evaluation_settings, run_evaluation
from adnipype.cli.options import add_resource_options, add_study_options, positive_int, say, study_options
from adnipype.errors import InputError

if TYPE_CHECKING:
    from adnipype.cohort.records import Record
    from adnipype.cohort.study import Study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="a BIDS data set, an ADNI or OASIS download, a folder, or a table")
    add("out", type=Path, metavar="OUT", help="a new or empty folder, or that of an earlier run")
    add("stage", nargs="?", choices=["participant", "group"], help="only measure, or only evaluate (default: both)")
    add("--reports-only", action="store_true", help="rewrite the reports from what OUT holds")
    add("--write-graph", action="store_true", help="draw each workflow in OUT/logs/workflows")
    add_study_options(parser)

    add = parser.add_argument_group("measuring").add_argument
    add("--engine", choices=["native", "spm"], help="what registers and segments (default: native)")
    add("--segmentation", choices=["mixture", "meanshift"], help="(default: mixture, or meanshift with --replicate)")
    add(
        "--pet-reference", choices=["brightest", "pons", "cerebellum", "brain"], help="scaled to 1 (default: brightest)"
    )
    add("--pet-template", type=Path, metavar="FILE", help="your own FDG template")
    add("--pet-via-t1", action="store_true", default=None, help="normalize each PET through its paired T1")
    add("--orientation", type=str.upper, metavar="AXES", help="as in LAS, for images whose header states none")

    add_evaluation_options(parser)
    add_resource_options(parser)
    add = parser.add_argument_group("clusters").add_argument
    add("--use-plugin", metavar="FILE", help="SLURM, or a YAML file with a Nipype plugin and its plugin_args")
    add("--scans-per-job", type=positive_int, metavar="N", help="with --use-plugin (default: 10 T1s or 50 PETs)")


def main(args: argparse.Namespace) -> int:
    if args.reports_only:
        return _rewrite_reports(args)
    from adnipype.cohort.study import read_study

    evaluation_settings(args)  # a bad option stops the job before any work
    study = read_study(args.input, study_options(args))
    say(study.notices)
    study.require_scans()
    records = _run(study, args)
    _write_graphs(args)
    return int(any(record.status == "failed" for record in records.values()))


def _run(study: "Study", args: argparse.Namespace) -> dict[str, "Record"]:
    from adnipype.cli.progress import ScanProgress, describe
    from adnipype.cohort.outputs import claim_output
    from adnipype.workflows.group import covers_others, current_records
    from adnipype.workflows.participant import Executor, measure_scans, run_here
    from adnipype.workflows.recipes import Settings
    from adnipype.workflows.resources import Resources

    settings = Settings(
        args.segmentation, args.pet_reference, args.pet_template, args.pet_via_t1, args.orientation, args.engine
    )
    if args.stage != "group":
        settings.programs()  # a missing SPM stops the job before any work
    execute: Executor = run_here
    if args.use_plugin:
        from adnipype.workflows.cluster import Plugin

        execute = Plugin.read(args.use_plugin, args.scans_per_job)
    claim_output(args.out, "run", inputs=[args.input], simulated=study.simulated)
    # Looking again at a few people must not turn the cohort's results into theirs.
    others = bool(args.participant_label) and not args.stage and covers_others(study, args.out)
    evaluating = args.stage != "participant" and not others
    with ScanProgress() as progress:
        if args.stage != "group":
            if args.replicate and not args.segmentation:
                settings = replace(settings, segmentation="meanshift")
            resources = Resources.granted(args.nprocs, args.mem_gb, args.work_dir, args.verbose)
            records = measure_scans(study.scans, args.out, settings, resources, observer=progress, execute=execute)
    if evaluating:
        records = current_records(study, args.out, settings)

    failed = [scan for scan in study.kept if records[scan.prefix].status == "failed"]
    say(describe(scan, records[scan.prefix]) for scan in failed if scan.prefix not in progress.named)
    counts = Counter(record.status for record in records.values())
    say([f"Scans: {', '.join(f'{counts[status]} {status}' for status in ('ok', 'flagged', 'failed'))}."])
    if evaluating:
        _evaluate(study, records, args)
    elif others:
        say(
            [
                "The group results also cover other people, and are left as they were. To update them, run without "
                "--participant-label. To evaluate these people alone, run the group level with it."
            ]
        )
    return records


def _evaluate(study: "Study", records: dict[str, "Record"], args: argparse.Namespace) -> None:
    from adnipype.cohort.records import file_hash
    from adnipype.workflows.group import update_group

    # Covariates come straight from the label tables, so any change to those counts.
    tables = [file_hash(path) for path in [*args.labels, args.input / "participants.tsv"] if path.is_file()]
    depends_on = [repr(evaluation_settings(args)), tables]
    scans = args.out / "group" / "scans.tsv"
    if not update_group(study, records, args.out, depends_on, lambda: run_evaluation(scans, args.out, args)):
        say([f"The results are up to date. Report: {args.out / 'report.html'}"])


def _rewrite_reports(args: argparse.Namespace) -> int:
    from adnipype.cohort.outputs import locked, written_by
    from adnipype.reports.pages import write_report

    if written_by(args.out) != "run" or not (args.out / "group" / "scans.tsv").exists():
        raise InputError(f"--reports-only: {args.out} holds no finished run")
    with locked(args.out, "group"):
        say([f"Report: {write_report(args.out)}"])
    _write_graphs(args)
    return 0


def _write_graphs(args: argparse.Namespace) -> None:
    if args.write_graph:
        from adnipype.reports.graph_files import write_graphs

        say(f"Graph: {path}" for path in write_graphs(args.out))
