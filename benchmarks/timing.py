"""What the speed benchmarks share: the cost of a command, and the simulated cohorts of the papers' sizes."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ADNIPYPE = Path(sys.executable).with_name("adnipype")
# The seeds are used nowhere else, so nothing was tuned to these scans.
COHORTS = {"pet": "--cn 52 --mci 114 --ad 53 --seed 811", "T1w": "--cn 30 --mci 30 --ad 30 --seed 812"}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # with any workers
    peak_gb: float  # of the largest process
    measuring_seconds: float  # until `run` counts its scans

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} CPU s, {self.peak_gb:.2f} GB"


def cost(*command, cores=None, environment=None):
    """Run a command from a cold start, on the first `cores` processors if that is given."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    start, measuring, log = time.perf_counter(), float("nan"), []
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | (environment or {}),
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    ) as process:
        for line in process.stderr:
            log.append(line)
            measuring = time.perf_counter() - start if line.startswith("Scans: ") else measuring
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[:3]} failed:\n{''.join(log[-20:])}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20, measuring)


def adnipype(*words, **options):
    return cost(ADNIPYPE, *words, **options)


def cohort(folder, modality):
    """Simulated in `folder` on first use."""
    if not (folder / modality / "participants.tsv").exists():
        spent = adnipype("simulate", folder / modality, "--modality", modality, *COHORTS[modality].split())
        print(f"simulate, {modality}: {spent}", flush=True)
    return folder / modality


def measured_cohort(folder, modality):
    """The output folder of a whole run on that cohort."""
    adnipype("run", cohort(folder, modality), folder / f"{modality}_run")
    return folder / f"{modality}_run"


def arguments(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).absolute(), help="keeps the cohorts for the next script")
    parser.add_argument("--modality", choices=list(COHORTS), nargs="+", default=list(COHORTS))
    return parser.parse_args()
