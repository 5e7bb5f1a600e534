"""The image that docs/containers.md builds, beside the installed command. Its loops are compiled for any processor.

    python benchmarks/container.py FOLDER [--modality pet T1w]

The PET cohort is run whole. Of the T1s, six are measured. The container's memory cannot be seen from here.
"""

import tempfile
from pathlib import Path

from timing import adnipype, arguments, cohort, cost

DOCKER = ["docker", "run", "--rm", "--init", "--read-only", "--network", "none"]
OPTIONS = {"pet": [], "T1w": ["participant", "--participant-label", *(f"sim000{n}" for n in range(1, 7))]}

args = arguments(__doc__)
print(f"--help in the container: {cost(*DOCKER, 'adnipype', '--help').seconds:.1f} s")
for modality in args.modality:
    study = cohort(args.folder, modality)
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        mounts = ["--user", f"{study.stat().st_uid}", "-v", f"{study}:/data:ro", "-v", f"{name}:/out"]
        inside = cost(*DOCKER, *mounts, "adnipype", "run", "/data", "/out", *OPTIONS[modality])
        outside = adnipype("run", study, Path(name, "installed"), *OPTIONS[modality])
    print(f"{modality}: {inside.seconds:.1f} s in the container, {outside.seconds:.1f} s installed", flush=True)
