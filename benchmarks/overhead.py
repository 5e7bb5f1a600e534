"""What Nipype and the command line add to the steps themselves, what a second core gains, and what a rerun costs.

    python benchmarks/overhead.py [--modality pet|T1w] [--scans N]

Ten simulated scans stand in for the whole cohort, under different names.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "NIPYPE_NO_ET": "1"}

from adnipype.cohort.study import read_study
from adnipype.interfaces.base import Step
from adnipype.simulate import simulate_cohort
from adnipype.workflows.job import Job, run_job
from adnipype.workflows.recipes import Recipe, Settings


def command(*words):
    """Wall and CPU seconds of `adnipype run`, its workers included."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-m", "adnipype", "run", *map(str, words)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def in_process(scans, out):
    """CPU seconds for a scan in a warm process: inside the steps' own functions, and in all."""
    inside = []
    run_step = Step._run_interface

    def timed(step, runtime):
        start = time.process_time()
        run_step(step, runtime)
        inside.append(time.process_time() - start)
        return runtime

    recipe = Recipe.of(scans[0].modality, Settings(), out)
    run_job(Job(scans[0], recipe, out / "warm"))
    Step._run_interface = timed
    start = time.process_time()
    for scan in scans:
        run_job(Job(scan, recipe, out))
    return sum(inside) / len(scans), (time.process_time() - start) / len(scans)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--modality", choices=["pet", "T1w"], default="pet")
parser.add_argument("--scans", type=int, help="default: 219 PET or 10 T1")
args = parser.parse_args()
count = args.scans or {"pet": 219, "T1w": 10}[args.modality]

with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    originals = read_study(simulate_cohort(folder / "bids", {"CN": 5, "AD": 5}, modalities=[args.modality])).kept
    rows = [f"p{n}\t{args.modality}\t{originals[n % 10].files[0]}" for n in range(count)]
    (cohort := folder / "scans.tsv").write_text("\n".join(["participant_id\tmodality\tpath", *rows]))

    steps, whole = in_process(originals, folder / "direct")
    print(f"One scan: {steps:.3f} CPU s in the steps; Nipype, saving and the record add {whole / steps - 1:.1%}")
    one_wall, one_cpu = command(cohort, folder / "one", "participant", "--nprocs", 1)
    print(f"{count} scans from a cold start: {one_cpu:.1f} CPU s, {one_cpu / (count * steps) - 1:.1%} over the steps")
    two_wall, _ = command(cohort, folder / "two", "participant", "--nprocs", 2)
    print(f"One core {one_wall:.1f} s, two cores {two_wall:.1f} s: {one_wall / two_wall:.2f} times")
    _, group_cpu = command(cohort, folder / "one")
    _, rerun_cpu = command(cohort, folder / "one")
    print(f"Rerun: {rerun_cpu:.2f} CPU s, {rerun_cpu / (one_cpu + group_cpu):.1%} of a first run with no labels")
