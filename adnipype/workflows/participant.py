"""The participant level: measure the scans that are not yet finished."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from adnipype import progress
from adnipype.cohort.names import PET, T1
from adnipype.cohort.records import Record, input_stamp, read_record, record_path
from adnipype.cohort.scan import Scan
from adnipype.errors import InputError
from adnipype.workflows.job import Job, give_up, run_job
from adnipype.workflows.recipes import Measurement, Recipe
from adnipype.workflows.resources import Resources
from adnipype.workflows.runner import WorkerDiedError, head_start, run_jobs

Ended = Callable[[Job, Record], None]
Executor = Callable[[list[Job], Resources, Ended], None]


def run_here(jobs: list[Job], resources: Resources, ended: Ended) -> None:
    """Run the jobs on this machine, as many at a time as its CPUs and memory allow."""
    workers = resources.workers(max(job.recipe.memory_gb for job in jobs))
    with contextlib.closing(run_jobs(run_job, jobs, workers, verbose=resources.verbose)) as outcomes:
        for job, outcome in outcomes:
            if isinstance(outcome, WorkerDiedError):
                outcome = give_up(job, str(outcome))
            elif isinstance(outcome, Exception):
                raise outcome
            ended(job, outcome)


def measure_scans(
    scans: Sequence[Scan], out: Path, measurement: Measurement, resources: Resources, execute: Executor = run_here
) -> dict[str, Record]:
    """Bring every scan that is not excluded up to date in `out`, and return the records by prefix."""
    out = Path(out).resolve()
    kept = {scan.prefix: scan for scan in scans if not scan.excluded and scan.modality}
    pets = [scan for scan in kept.values() if scan.modality == PET]
    if measurement.pet_via_t1 and pets and len(pets) == len(kept):
        raise InputError("--pet-via-t1 needs T1 scans, and none is in use")
    # Workers load their libraries while this process loads its own, for the recipes.
    new = sum(not record_path(out / prefix).exists() for prefix in kept) if execute is run_here else 0
    early = min(new, resources.workers(measurement.memory_gb(PET if len(pets) == len(kept) else T1)))
    with head_start(early, "adnipype.interfaces.pet", verbose=resources.verbose):
        return _measure_in_order(kept, out, measurement, resources, execute)


def _measure_in_order(
    kept: dict[str, Scan], out: Path, measurement: Measurement, resources: Resources, execute: Executor
) -> dict[str, Record]:
    recipes = {
        modality: Recipe.of(modality, measurement, out) for modality in {scan.modality for scan in kept.values()}
    }
    records: dict[str, Record] = {}
    slow_start = progress.COMPILING if execute is run_here and measurement.engine != "spm" else ""

    def ended(job: Job, record: Record) -> None:
        records[job.scan.prefix] = record
        if record.status != "ok":
            progress.say(describe(job.scan, record))

    # T1s take longest, so they go first. A PET that needs its T1 waits for all of them.
    for modalities in [[T1], [PET]] if measurement.pet_via_t1 else [[T1, PET]]:
        jobs, refused, settled = [], [], len(records)
        for scan in (scan for modality in modalities for scan in kept.values() if scan.modality == modality):
            job = Job(
                scan, recipes[scan.modality], out, resources.work_dir, measurement.axes, verbose=resources.verbose
            )
            problem = ""
            if scan.modality == PET and measurement.pet_via_t1:
                job, problem = _through_t1(job, kept.get(scan.paired_t1), records.get(scan.paired_t1))
            if scan.error or problem:
                refused.append((job, scan.error or problem))
            elif record := _finished(job):
                records[scan.prefix] = record
                if not record.usable:
                    progress.say(describe(scan, record))
            else:
                jobs.append(job)
        progress.say(f"Scans to measure: {len(jobs) + len(refused)}. Already finished: {len(records) - settled}.")
        for job, reason in refused:
            ended(job, give_up(job, reason))
        if jobs:
            with progress.task("Measuring", len(jobs), slow_start) as counter:
                execute(jobs, resources, counter.counting(ended))
    return records


def describe(scan: Scan, record: Record) -> str:
    return f"{record.status}: {scan.path}: {'; '.join(record.reasons)}"


def _finished(job: Job) -> Record | None:
    """The job's record, if it is current. No input is read: a worker compares those whose times have changed."""
    record = read_record(job.prefix)
    try:
        return record if record and job.is_done_in(record) and record.input_stamp == input_stamp(job.scan) else None
    except OSError:
        return None


def _through_t1(job: Job, t1: Scan | None, record: Record | None) -> tuple[Job, str]:
    """The job with its T1, or why it cannot run. Normalizing it alone would mix two methods in one cohort."""
    if t1 is None or record is None:
        return job, "--pet-via-t1 needs a T1, and there is none within the window"
    if not record.usable:
        return job, "--pet-via-t1 needs its T1, which failed"
    return replace(job, t1=t1, t1_xfm=record.file(job.out / t1.prefix, "xfm"), t1_fingerprint=record.fingerprint), ""
