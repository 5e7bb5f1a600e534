"""The CPUs and memory that this process may really use."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import joblib

_GB = 1024**3


@dataclass(frozen=True)
class Resources:
    cpus: int = 1
    mem_gb: float = 4.0
    work_dir: Path | None = None
    verbose: int = 0

    @classmethod
    def granted(
        cls, cpus: int | None = None, mem_gb: float | None = None, work_dir: Path | None = None, verbose: int = 0
    ) -> "Resources":
        """What the user asks for, or else the least that the machine, its control groups and Slurm allow."""
        if cpus is None:
            cpus = min(filter(None, [joblib.cpu_count(), _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")]))
        if mem_gb is None:
            from_slurm = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * (_slurm("CPUS_ON_NODE") or 1)
            installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            mem_gb = min(filter(None, [installed, from_slurm * 1024**2, *cgroup_memory_limits()])) / _GB
        return cls(cpus, mem_gb, work_dir.resolve() if work_dir else None, verbose)

    def workers(self, mem_gb_each: float) -> int:
        return max(1, min(self.cpus, int(self.mem_gb / mem_gb_each)))


def cgroup_memory_limits(
    membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """The limit, in bytes, of this process's control group and of each one above it."""
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers == "" or "memory" in controllers.split(","):
            root, name = (mount / "memory", "memory.limit_in_bytes") if controllers else (mount, "memory.max")
            own = Path(group.lstrip("/"))
            for file in (root / folder / name for folder in (own, *own.parents)):
                if os.access(file, os.R_OK) and (limit := file.read_text().strip()).isdigit():
                    yield int(limit)


def _slurm(name: str) -> int:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdigit() else 0
