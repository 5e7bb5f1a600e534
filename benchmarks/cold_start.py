"""What one prediction costs from a cold process: the imports, the raw scan's workflow, the model and the reports.

    python benchmarks/cold_start.py [--pet SCAN] [--t1 SCAN] [--repeats 3]

The scans are simulated unless given. The loops are already compiled, as they are after any first run. Set the figures
beside those of spm_peer.py and ants_peer.py on the same scans.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from adnipype.simulate import simulate_cohort


def adnipype(*words):
    """Wall and CPU seconds of a command, with any workers."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-m", "adnipype", *map(str, words)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(folder, given, repeats):
    # The smallest cohort that gives a model. Its size changes nothing that is timed.
    cohort = simulate_cohort(folder / "cohort", {"CN": 5, "AD": 5}, voxel_mm=2, nprocs=2)
    adnipype("run", cohort, folder / "run", "--repeats", 1)
    person = simulate_cohort(folder / "person", {"AD": 1}, seed=1)
    for modality, scan in given.items():
        scan = scan or next(person.glob(f"sub-*/*/*_{modality}.nii.gz"))
        model = folder / f"run/group/models/CN-vs-AD_{modality}.adnipype"
        times = [adnipype("predict", model, scan, folder / f"{modality}{n}") for n in range(repeats)]
        wall, cpu = map(statistics.median, zip(*times, strict=True))
        print(f"{modality}, {scan.name}: {wall:.1f} s, {cpu:.1f} CPU s (median of {repeats})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pet", type=Path)
    parser.add_argument("--t1", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name), {"pet": args.pet, "T1w": args.t1}, args.repeats)
