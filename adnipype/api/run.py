"""The main job: measure every scan, then evaluate, save models and report."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from adnipype import progress
from adnipype.api.options import checked, sort_options
from adnipype.api.outcome import Outcome
from adnipype.choices import Stage
from adnipype.cohort.files import PathLike
from adnipype.cohort.outputs import claim_output, locked, written_by
from adnipype.cohort.records import Record, file_hash
from adnipype.cohort.study import Study, StudyOptions, read_study, require_usable
from adnipype.cohort.summary import scans_table
from adnipype.errors import InputError
from adnipype.learning.settings import FEATURE_CHOICES, Settings
from adnipype.progress import say
from adnipype.workflows.group import covers_others, current_records, update_group
from adnipype.workflows.participant import Executor, describe, measure_scans, run_here
from adnipype.workflows.recipes import Measurement
from adnipype.workflows.resources import Resources


@dataclass(frozen=True)
class _Manner:
    reports_only: bool = False
    write_graph: bool = False
    use_plugin: str | None = None
    scans_per_job: int | None = None

    def executor(self) -> Executor:
        if not self.use_plugin:
            return run_here
        from adnipype.workflows.cluster import Plugin

        return Plugin.read(self.use_plugin, self.scans_per_job)


@progress.shown()
def run(input: PathLike, out_dir: PathLike, stage: Stage | None = None, **options: Any) -> Outcome:
    """Measure the scans in `input` (the stage "participant"), then evaluate and report ("group").

    The options are those of `adnipype run`. A scan that fails stops no other, and has its reason in `scans`.
    Raises InputError if the job cannot be done.
    """
    stage, source, out = checked("stage", stage, Stage | None), Path(input), Path(out_dir)
    kinds = StudyOptions, Measurement, Settings, Resources, _Manner
    choice, measurement, settings, resources, manner = sort_options(options, *kinds, refused=FEATURE_CHOICES)
    if manner.reports_only:
        outcome = _rewrite_reports(out)
    else:
        study = read_study(source, choice)
        say(*study.notices)
        require_usable([scan.excluded for scan in study.scans])
        if stage != "group":
            measurement.programs()  # a missing SPM stops the job before any work
            if settings.replicate and not measurement.segmentation:
                measurement = replace(measurement, segmentation="meanshift")
        execute = manner.executor()
        claim_output(out, "run", inputs=[source], simulated=study.simulated)
        measured = {} if stage == "group" else measure_scans(study.scans, out, measurement, resources, execute)
        if stage == "participant" or (not stage and choice.participant_label and _is_a_second_look(study, out)):
            _say_counts(measured)
            outcome = Outcome(scans_table(study, measured))
        else:
            records = current_records(study, out, measurement)
            unnamed = [scan for scan in study.kept if records[scan.prefix] != measured.get(scan.prefix)]
            say(*(describe(scan, records[scan.prefix]) for scan in unnamed if not records[scan.prefix].usable))
            _say_counts(records)
            outcome = _evaluate(study, records, source, out, choice, settings, resources)
    if manner.write_graph:
        from adnipype.reports.pages import write_graphs

        say(*(f"Graph: {path}" for path in write_graphs(out)))
    return outcome


def _is_a_second_look(study: Study, out: Path) -> bool:
    """Looking again at a few people must not turn the cohort's results into theirs."""
    if others := covers_others(study, out):
        say(
            "The group results also cover other people, and are left as they were. To update them, run without "
            "--participant-label. To evaluate these people alone, run the group level with it."
        )
    return others


def _say_counts(records: dict[str, Record]) -> None:
    counts = Counter(record.status for record in records.values())
    say(f"Scans: {', '.join(f'{counts[status]} {status}' for status in ('ok', 'flagged', 'failed'))}.")


def _evaluate(
    study: Study,
    records: dict[str, Record],
    source: Path,
    out: Path,
    choice: StudyOptions,
    settings: Settings,
    resources: Resources,
) -> Outcome:
    # The diagnoses are in scans.tsv. Covariates come straight from the tables, so any change to those counts.
    own = [path for path in [source / "participants.tsv"] if path.is_file()]
    depends_on = [repr(settings), [file_hash(path) for path in [*choice.labels, *own]]]

    def evaluate() -> None:
        from adnipype.workflows.cohort import evaluate_and_report  # a run with nothing to do never loads Nipype

        scans, tables = out / "group/scans.tsv", choice.labels or own
        evaluate_and_report(scans, out, source, tables, choice.label_options, settings, resources)

    if not update_group(study, records, out, depends_on, evaluate):
        say("The results are up to date.")
    return Outcome.read(out)


def _rewrite_reports(out: Path) -> Outcome:
    from adnipype.reports.pages import write_report

    if written_by(out) != "run" or not (out / "group/scans.tsv").exists():
        raise InputError(f"--reports-only: {out} holds no finished run")
    with locked(out, "group"):
        write_report(out)
    return Outcome.read(out)
