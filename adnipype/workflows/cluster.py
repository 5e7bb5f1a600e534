"""Measuring scans on a cluster: each batch of scans is one Nipype node, and so one job."""

import logging
import math
import os
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml
from nipype.interfaces.base import BaseInterface
from nipype.pipeline import engine as pe
from nipype.pipeline import plugins

from adnipype.cohort.files import atomic_write
from adnipype.cohort.names import PET, T1
from adnipype.cohort.records import read_record, record_path
from adnipype.errors import InputError
from adnipype.workflows.job import Job, give_up
from adnipype.workflows.participant import Ended, run_here
from adnipype.workflows.resources import Resources

_SUBMITTERS = {"SLURM": "sbatch", "SGE": "qsub", "PBS": "qsub", "LSF": "bsub"}
_LOCAL = ("Linear", "MultiProc")
_SCANS_PER_JOB = {T1: 10, PET: 50}  # about a minute's work, against the seconds that a job takes to start
_RUNNER_GB = 0.5


@dataclass(frozen=True)
class Plugin:
    """A Nipype plugin. Calling it runs scans, as `run_here` does."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    scans_per_job: int | None = None

    @classmethod
    def read(cls, text: str, scans_per_job: int | None = None) -> "Plugin":
        """From a plugin's name, or from a YAML file with `plugin` and `plugin_args`."""
        if scans_per_job is not None and scans_per_job < 1:
            raise InputError("--scans-per-job must be at least 1")
        names = {name.lower(): name for name in (*_SUBMITTERS, *_LOCAL)}
        try:
            content = {"plugin": text} if text.lower() in names else yaml.safe_load(Path(text).read_bytes())
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"--use-plugin: {text} is neither a plugin nor a readable YAML file: {error}") from error
        content = content if isinstance(content, dict) else {}
        name, arguments = names.get(str(content.get("plugin")).lower()), content.get("plugin_args") or {}
        if name is None or not isinstance(arguments, dict):
            raise InputError(
                f"--use-plugin: {text} must set `plugin` to one of {', '.join(names.values())}, "
                "and may set `plugin_args` to a mapping"
            )
        if name in _SUBMITTERS and not shutil.which(_SUBMITTERS[name]):
            raise InputError(f"--use-plugin {name}: {_SUBMITTERS[name]} is not on the PATH")
        return cls(name, arguments, scans_per_job)

    def __call__(self, jobs: list[Job], resources: Resources, ended: Ended) -> None:
        if self.name in _LOCAL:  # our runner stands in, since it outlives a dead worker
            cpus = 1 if self.name == "Linear" else self.arguments.get("n_procs", resources.nprocs)
            run_here(
                jobs, replace(resources, nprocs=cpus, mem_gb=self.arguments.get("memory_gb", resources.mem_gb)), ended
            )
            return
        parent = jobs[0].scratch.parent
        if set(str(parent)) & set("'\\" if self.name == "SLURM" else "'\\ "):
            raise InputError(f"Nipype cannot submit jobs from {parent}. Choose a folder with a plainer name with -w")
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="adnipype_jobs_", dir=parent, ignore_cleanup_errors=True) as folder:
            self._submit(jobs, Path(folder), resources, ended)

    def _submit(self, jobs: list[Job], folder: Path, resources: Resources, ended: Ended) -> None:
        logs = jobs[0].out / "logs" / "cluster"
        logs.mkdir(parents=True, exist_ok=True)
        batches = self._batches(jobs)
        workflow = pe.Workflow("adnipype", base_dir=str(folder))
        for name, batch in batches.items():
            workflow.add_nodes([pe.Node(MeasureBatch(batch), name=name, mem_gb=batch[0].recipe.memory_gb + _RUNNER_GB)])
        workflow.config["execution"] = {
            "create_report": False,
            "crashdump_dir": str(logs),
            "stop_on_first_crash": False,
        }
        before = {job.name: _written_at(job) for job in jobs}

        def on_status(node: pe.Node, status: str) -> None:
            for job in batches.pop(node.name) if status != "start" else []:
                record = read_record(job.prefix) if _written_at(job) != before[job.name] else None
                ended(job, record or give_up(job, "its cluster job ended early: see logs/cluster"))

        os.environ.setdefault("LOGNAME", "adnipype")  # Nipype names jobs after it, and fails without it
        base = _Slurm if self.name == "SLURM" else getattr(plugins, f"{self.name}Plugin")
        runner = type(base.__name__, (_Outlasting, base), {})(
            plugin_args=self.arguments | {"status_callback": on_status}
        )
        log = logging.getLogger("nipype.workflow")
        their_level = log.level
        log.setLevel(logging.INFO if resources.verbose else logging.CRITICAL)
        try:
            workflow.run(plugin=runner)
        except RuntimeError as error:
            if batches:  # otherwise every job has ended, and those that died are on record
                raise InputError(f"the jobs could not be run: {' '.join(str(error).split())}") from error
        finally:
            log.setLevel(their_level)
            if isinstance(runner, _Slurm):
                runner.cancel()

    def _batches(self, jobs: list[Job]) -> dict[str, list[Job]]:
        batches = {}
        for modality, usual in _SCANS_PER_JOB.items():
            alike, size = [job for job in jobs if job.scan.modality == modality], self.scans_per_job or usual
            for number, start in enumerate(range(0, len(alike), size), start=1):
                batches[f"{modality}_{number}"] = alike[start : start + size]
        return batches


class MeasureBatch(BaseInterface):
    """Measure some scans with the CPUs and memory of one cluster job. Their records are the result."""

    _always_run = True

    def __init__(self, jobs: list[Job]) -> None:
        super().__init__()
        self._jobs = jobs

    def _run_interface(self, runtime: Any) -> Any:
        run_here(self._jobs, Resources(verbose=self._jobs[0].verbose), lambda job, record: None)
        return runtime


class _Outlasting:
    def _report_crash(self, node: pe.Node, result: dict[str, Any]) -> Path:
        """Nipype's own report raises when a job has left no result, which would end the wait for the others."""
        path = Path(node.config["execution"]["crashdump_dir"], f"{node.name}_error.txt")
        atomic_write(path, "".join(result["traceback"]))
        return path


class _Slurm(plugins.SLURMPlugin):
    """Nipype's plugin asks for no memory, passes paths through a shell, and misses the errors of sbatch and squeue."""

    def _submit_batchtask(self, scriptfile: str, node: pe.Node) -> int:
        theirs = shlex.split(self._sbatch_args or "")
        log = f"{node.config['execution']['crashdump_dir'].replace('%', '%%')}/{node.name}_%j.txt"
        ours = ["--ntasks=1", "--cpus-per-task=1", f"--job-name=adnipype_{node.name}", f"--output={log}"]
        if not any(word.startswith("--mem") for word in theirs):
            ours.append(f"--mem={math.ceil(node.mem_gb * 1024)}M")
        # The user's options come last, and so win.
        done = subprocess.run(["sbatch", "--parsable", *ours, *theirs, scriptfile], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        number = int(done.stdout.split()[-1].partition(";")[0])
        self._pending[number] = node.output_dir()
        return number

    def _is_pending(self, taskid: int) -> bool:
        done = subprocess.run(["squeue", "--noheader", f"--jobs={taskid}"], capture_output=True, text=True)
        # A controller that does not answer is asked again. One that has forgotten the job has seen it end.
        return "Invalid job id" not in done.stderr if done.returncode else bool(done.stdout.strip())

    def cancel(self) -> None:
        if self._pending:
            subprocess.run(["scancel", *map(str, self._pending)], capture_output=True)


def _written_at(job: Job) -> int | None:
    path = record_path(job.prefix)
    return path.stat().st_mtime_ns if path.exists() else None
