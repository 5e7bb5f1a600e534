"""Measuring scans on a cluster: each batch of scans is one Nipype node, and so one job."""

import contextlib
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
            cpus = 1 if self.name == "Linear" else self.arguments.get("n_procs", resources.cpus)
            run_here(
                jobs, replace(resources, cpus=cpus, mem_gb=self.arguments.get("memory_gb", resources.mem_gb)), ended
            )
            return
        parent = jobs[0].scratch.parent
        if set(str(parent)) & set("'\\%" if self.name == "SLURM" else "'\\ "):
            raise InputError(f"Nipype cannot submit jobs from {parent}. Choose a folder with a plainer name with -w")
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="adnipype_jobs_", dir=parent, ignore_cleanup_errors=True) as folder:
            self._submit(jobs, Path(folder), resources, ended)

    def _submit(self, jobs: list[Job], folder: Path, resources: Resources, ended: Ended) -> None:
        logs = jobs[0].out / "logs" / "cluster"
        logs.mkdir(parents=True, exist_ok=True)
        workflow = pe.Workflow("adnipype", base_dir=str(folder))
        workflow.config["execution"] = {"crashdump_dir": str(logs), "crashfile_format": "txt", "create_report": False}
        batches = self._batches(jobs)
        for name, batch in batches.items():
            node = pe.Node(MeasureBatch(batch), name=name, mem_gb=batch[0].recipe.memory_gb + _RUNNER_GB)
            # Nipype's Slurm plugin ignores a node's mem_gb and n_procs. The user's options come last, and so win.
            log = shlex.quote(f"{str(logs).replace('%', '%%')}/{name}_%j.txt")
            ours = f"--ntasks=1 --cpus-per-task=1 -o {log} -e {log}"
            theirs = self.arguments.get("sbatch_args", "")
            memory = "" if "--mem" in theirs else f"--mem={math.ceil(node.mem_gb * 1024)}M"
            node.plugin_args = {"sbatch_args": f"{ours} {memory} {theirs}", "overwrite": True}
            workflow.add_nodes([node])
        before = {job.name: _written_at(job) for job in jobs}

        def collect(name: str) -> None:
            for job in batches.pop(name, []):
                record = read_record(job.out, job.scan) if _written_at(job) != before[job.name] else None
                ended(job, record or give_up(job, "its cluster job ended early: see logs/cluster"))

        def on_status(node: pe.Node, status: str) -> None:
            if status != "start":
                collect(node.name)

        logging.getLogger("nipype.workflow").setLevel(logging.INFO if resources.verbose else logging.CRITICAL)
        os.environ.setdefault("LOGNAME", "adnipype")  # Nipype names jobs after it, and fails without it
        kind = _Slurm if self.name == "SLURM" else getattr(plugins, f"{self.name}Plugin")
        runner = kind(plugin_args=self.arguments | {"status_callback": on_status})
        try:
            workflow.run(plugin=runner)
        except RuntimeError as error:
            if batches:  # otherwise every job has ended, and those that died are on record
                raise InputError(f"the jobs could not be run: {' '.join(str(error).split())}") from error
        finally:
            if self.name == "SLURM" and runner._pending:
                with contextlib.suppress(OSError):
                    subprocess.run(["scancel", *map(str, runner._pending)], capture_output=True)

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
        run_here(self._jobs, Resources.granted(verbose=self._jobs[0].verbose), lambda job, record: None)
        return runtime


class _Slurm(plugins.SLURMPlugin):
    def _submit_batchtask(self, scriptfile: str, node: pe.Node) -> int:
        return super()._submit_batchtask(shlex.quote(scriptfile), node)  # Nipype hands it to a shell as it is


def _written_at(job: Job) -> int | None:
    path = record_path(job.out, job.scan)
    return path.stat().st_mtime_ns if path.exists() else None
