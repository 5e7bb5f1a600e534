"""One scan from its files to its record. This runs in a worker."""

import errno
import json
import os
import shutil
import traceback
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from adnipype.cohort.files import PARTIAL_SUFFIX, atomic_write, write_json
from adnipype.cohort.outputs import locked, scratch_folder
from adnipype.cohort.records import Record, digest, input_hash, input_stamp, read_record, record_path, write_record
from adnipype.cohort.scan import Scan
from adnipype.cohort.staging import ConversionError, stage
from adnipype.errors import ScanError
from adnipype.workflows.execution import run_once
from adnipype.workflows.recipes import Recipe

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_workflows: dict[str, Any] = {}  # built once in a worker: each scan sets all the inputs anew


@dataclass(frozen=True)
class Job:
    scan: Scan
    recipe: Recipe
    out: Path
    work_dir: Path | None = None
    axes: str | None = None
    t1: Scan | None = None  # for a PET that goes through its T1
    t1_xfm: Path | None = None
    t1_fingerprint: str = ""
    verbose: bool = False

    @property
    def name(self) -> str:
        return f"{Path(self.scan.prefix).name}_{self.scan.modality}"

    @property
    def prefix(self) -> Path:
        return self.out / self.scan.prefix

    @property
    def scratch(self) -> Path:
        return scratch_folder(self.out, self.work_dir, self.name)

    def blank_record(self) -> Record:
        return Record(self.recipe.settings, self.recipe.versions, t1_fingerprint=self.t1_fingerprint)

    def is_done_in(self, record: Record) -> bool:
        """Whether `record` is this job's result, if the input is unchanged."""
        made_with = record.settings, record.versions, record.t1_fingerprint
        return (
            made_with == (self.recipe.settings, self.recipe.versions, self.t1_fingerprint)
            and record.axes in (None, self.axes or "")
            and not record.retry
            and record.is_whole(self.prefix)
        )


def run_job(job: Job) -> Record:
    """Measure the scan, unless its record says that it is done. Only a full disk raises."""
    with locked(job.out, job.name):
        record = read_record(job.prefix)
        if record and job.is_done_in(record) and record.is_of(job.scan):
            record.input_stamp = input_stamp(job.scan)  # it was copied or touched, or another run has just done it
        else:
            _clear(job, record)
            record = job.blank_record()
            try:
                _measure(job, record)
            except Exception as error:
                _clear(job, None)
                _explain(job, record, error)
                _write_failure(job, record)
            shutil.rmtree(job.scratch, ignore_errors=True)
        write_record(record, job.prefix)
        return record


def give_up(job: Job, reason: str) -> Record:
    """Record a failure that the next run will try again."""
    with locked(job.out, job.name):
        _clear(job, read_record(job.prefix))
        record = replace(job.blank_record(), reasons=[reason], retry=True)
        _write_failure(job, record)
        write_record(record, job.prefix)
        return record


def _measure(job: Job, record: Record) -> None:
    try:
        record.input_stamp, record.input_hash = input_stamp(job.scan), input_hash(job.scan)
    except OSError as error:
        raise ScanError(f"{Path(error.filename or job.scan.path).name} cannot be read: {error.strerror}") from error
    job.scratch.mkdir(parents=True, exist_ok=True)
    files, placement = stage(job.scan, job.scratch, job.axes)
    record.left_right_verified = placement.left_right_verified
    record.notes = [placement.note] if placement.note else []
    record.axes = None if placement.stated else job.axes or ""

    workflow = _workflow(job)
    inputs = workflow.get_node("inputnode").inputs
    inputs.in_file = str(files[0]) if len(files) == 1 else list(map(str, files))
    if job.t1:
        inputs.t1_file, inputs.t1_xfm = str(stage(job.t1, job.scratch / "t1", job.axes).files[0]), str(job.t1_xfm)
    workflow.get_node("save").inputs.prefix = str(job.prefix)
    run_once(workflow, job.scratch / "nodes", verbose=job.verbose)

    for output, suffix in job.recipe.outputs.items():
        if (path := Path(f"{job.prefix}_{suffix}")).exists():
            record.outputs[output] = {"name": path.name, "size": path.stat().st_size}
    quality = json.loads(record.file(job.prefix, "qc").read_bytes())
    record.status, record.reasons = quality["status"], quality["reasons"]


def _workflow(job: Job) -> Any:
    key = digest([job.recipe.modality, job.recipe.arguments])
    if key not in _workflows:
        _workflows[key] = job.recipe.saving_workflow()
    return _workflows[key]


def _clear(job: Job, record: Record | None) -> None:
    """Remove all that earlier attempts left, the record first."""
    record_path(job.prefix).unlink(missing_ok=True)
    prefix = job.prefix
    names = [f"{prefix.name}_{suffix}" for suffix in job.recipe.outputs.values()]
    names += [Path(output["name"]).name for output in record.outputs.values()] if record else []
    for path in [*map(prefix.with_name, names), *prefix.parent.glob(f".{prefix.name}_*{PARTIAL_SUFFIX}"), _log(job)]:
        path.unlink(missing_ok=True)
    shutil.rmtree(job.scratch, ignore_errors=True)


def _explain(job: Job, record: Record, error: Exception) -> None:
    """Put the cause in the record."""
    causes = [cause for cause in _chain(error) if isinstance(cause, OSError) and cause.errno]
    if full := next((cause.errno for cause in causes if cause.errno in _DISK_FULL), None):
        raise OSError(full, f"{os.strerror(full)}. Make room, and the same command resumes")
    record.status, record.outputs = "failed", {}
    if isinstance(error, ScanError):
        # What the system refused or dcm2niix gave up on may work next time. What is wrong in the file will not.
        record.reasons, record.retry = [str(error)], bool(causes) or isinstance(error, ConversionError)
    elif isinstance(error, MemoryError):
        record.reasons, record.retry = ["there was not enough memory"], True
    else:
        atomic_write(_log(job), "".join(traceback.format_exception(error)))
        summary = str(error).partition("\n")[0]
        record.reasons = [f"unexpected {type(error).__name__}: {summary} (see logs/{_log(job).name})"]
        record.retry = True


def _chain(error: BaseException | None) -> list[BaseException]:
    return [error, *_chain(error.__cause__)] if error else []


def _write_failure(job: Job, record: Record) -> None:
    """Every scan has a qc.json, even one that never reached quality control."""
    path = Path(f"{job.prefix}_{job.recipe.outputs['qc']}")
    write_json({"status": "failed", "reasons": record.reasons, "figures": {}}, path)


def _log(job: Job) -> Path:
    return job.out / "logs" / f"{job.name}_error.txt"
