"""CPU time and peak memory of `adnipype run`, from raw files to all outputs and the report, beside the peers.

    ADNIPYPE_REFERENCE_DATA=... python benchmarks/imaging_speed.py OUT [--ants PYTHON] [--spm]

PYTHON is an interpreter that has antspyx. SPM is found as docs/spm.md says. Everything runs on one thread.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from scoring import dice, link, reference_data, voxels
from timing import adnipype

HERE = Path(__file__).parent
os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def ours(files, copies, folder, *options):
    """CPU seconds for a scan and peak GB, over a cohort in which each file stands for several people."""
    scans = link([], folder / "scans")
    for copy in range(copies):
        for file in files:
            shutil.copyfile(file, scans / f"copy{copy}x{file.name}")
    spent, count = adnipype("run", scans, folder / "out", *options, cores=1), copies * len(files)
    if len(list(folder.glob("out/sub-*/*/*_qc.json"))) != count:
        sys.exit(f"adnipype did not measure all of {scans}")
    return spent.cpu_seconds / count, spent.peak_gb


def peer(commands):
    """The mean of the CPU seconds that each command prints."""
    return np.mean([float(subprocess.check_output(command, text=True).split()[-1]) for command in commands])


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("out", type=Path)
parser.add_argument("--ants")
parser.add_argument("--spm", action="store_true")
args, data = parser.parse_args(), reference_data()
stripped, pets = (sorted(data.glob(f"labelled/*_{kind}.nii.gz")) for kind in ("T1w", "pet"))
heads = [data / "heads" / f"{name}_T1w.nii.gz" for name in ("colin27", "chris")]
ours([heads[0], pets[0]], 1, args.out / "compile", "--segmentation", "meanshift")

scratch, spm = args.out / "peer.nii.gz", [sys.executable, HERE / "spm_peer.py"]
ants_t1 = args.ants and peer([args.ants, HERE / "ants_peer.py", file, args.out / file.name] for file in stripped[::4])
for file in stripped[::4] if args.ants else []:
    found, true = voxels(args.out / file.name), voxels(str(file).replace("_T1w", "_tissues"))
    print(f"ANTs on {file.name}: Dice of GM {dice(found == 1, true == 1):.3f}, of WM {dice(found == 2, true == 2):.3f}")
spm_t1 = args.spm and peer([*spm, "t1", file, scratch] for file in heads)
spm_pet = args.spm and peer([*spm, "pet", file, scratch, data / "pet" / "dellarosa_fdg.nii.gz"] for file in pets)
for number, (job, files, copies, options, theirs) in enumerate(
    [
        ("stripped T1 (ANTs)", stripped[::4], 4, [], ants_t1),
        ("stripped T1, mean shift (ANTs)", stripped[::4], 2, ["--segmentation", "meanshift"], ants_t1),
        ("whole-head T1 (SPM12)", heads, 5, [], spm_t1),
        ("PET (SPM12)", pets, 10, [], spm_pet),
    ]
):
    seconds, memory = ours(files, copies, args.out / str(number), *options)
    beside = f"; peer {theirs:.1f} s, {theirs / seconds:.1f} times as long" if theirs else ""
    print(f"{job}, {copies * len(files)} scans: {seconds:.2f} s each, {memory:.2f} GB{beside}", flush=True)
