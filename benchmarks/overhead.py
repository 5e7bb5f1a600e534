"""What Nipype and the command line add to plain function calls, what a second core gains, and what a rerun costs.

python benchmarks/overhead.py FOLDER [--modality pet T1w]
"""

import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import adnipype, arguments, cohort, cost

from adnipype.workflows.runner import WORKER_ENVIRONMENT

DIRECT = [sys.executable, Path(__file__).with_name("direct.py")]
args = arguments(__doc__)
for modality in args.modality:
    study, out = cohort(args.folder, modality), args.folder / f"{modality}_run"
    scans = sorted(study.glob("sub-*/*/*.nii.gz"))
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        scratch = Path(name)
        cost(*DIRECT, scratch / "compile", scans[0])
        direct = cost(*DIRECT, scratch / "direct", *scans, cores=1, environment=WORKER_ENVIRONMENT)
        with ThreadPoolExecutor(2) as pool:
            halves = [(scratch / f"half{start}", *scans[start::2]) for start in (0, 1)]
            pair = max(pool.map(lambda words: cost(*DIRECT, *words, cores=2, environment=WORKER_ENVIRONMENT), halves))
        one = adnipype("run", study, scratch / "one", cores=1)
    shutil.rmtree(out, ignore_errors=True)
    two, rerun = (adnipype("run", study, out, cores=2) for _ in range(2))
    print(f"{len(scans)} {modality} scans\n  plain calls, measuring only: {direct}")
    print(f"    in two processes, which is the most that this machine gives: {direct.seconds / pair.seconds:.2f} times")
    print(f"  run, one core: {one}\n    measuring: {one.measuring_seconds:.1f} s", end=", ")
    print(f"{one.measuring_seconds / direct.seconds - 1:+.1%} on plain calls")
    print(f"  run, two cores: {two}\n    {one.seconds / two.seconds:.2f} times one core", end="; ")
    print(f"measuring: {two.measuring_seconds:.1f} s, {one.measuring_seconds / two.measuring_seconds:.2f} times")
    print(f"  rerun: {rerun}\n    {rerun.seconds / two.seconds:.1%} of the first run on two cores", flush=True)
