"""The CPUs and memory that this process may really use."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import joblib

from adnipype.errors import require_at_least


def granted_cpus() -> int:
    """The least that the machine, its control groups and Slurm allow."""
    return min(filter(None, [joblib.cpu_count(), _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")]))


def granted_memory_gb() -> float:
    from_slurm = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * (_slurm("CPUS_ON_NODE") or 1)
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(filter(None, [installed, from_slurm * 1024**2, *cgroup_memory_limits()])) / 1024**3


@dataclass(frozen=True)
class Resources:
    nprocs: int = field(default_factory=granted_cpus)
    mem_gb: float = field(default_factory=granted_memory_gb)
    work_dir: Path | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        require_at_least(self, nprocs=1, mem_gb=0.1)
        if self.work_dir:  # nodes and cluster jobs start in other folders
            object.__setattr__(self, "work_dir", self.work_dir.resolve())

    def workers(self, mem_gb_each: float) -> int:
        return max(1, int(min(self.nprocs, self.mem_gb / mem_gb_each)))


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
