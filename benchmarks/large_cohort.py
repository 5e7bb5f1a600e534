"""`adnipype evaluate` on a folder of simulated images, with 30,000 voxels in the mask: time, memory and cores used.

The default, 2,200 images in two groups, is the largest training set that a cohort of that size can have.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel as nb
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from learning import cohorts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=2200)
    parser.add_argument("--three-groups", action="store_true", help="add MCI, and with it four more contrasts")
    args = parser.parse_args()
    names = ["CN", "MCI", "AD"] if args.three_groups else ["CN", "AD"]
    samples = cohorts.images(dict.fromkeys(names, args.scans // len(names)), effect=0.03, size=31, margin=0)
    with tempfile.TemporaryDirectory() as folder:
        images, labels = Path(folder, "images"), Path(folder, "labels.csv")
        images.mkdir()
        samples.scans.to_csv(labels, index=False)
        for row, person in samples.scans["participant_id"].items():
            padded = np.pad(
                samples.X[row].reshape(samples.voxels.shape), [(5, 5), (10, 10), (6, 6)]
            )  # to 4 mm PET's size
            nb.Nifti1Image(padded, samples.voxels.affine).to_filename(images / f"{person}.nii")
        del samples
        start = time.monotonic()
        command = [
            Path(sys.executable).with_name("adnipype"),
            "evaluate",
            images,
            Path(folder, "out"),
            "--labels",
            labels,
        ]
        subprocess.run(command, check=True)
        wall = time.monotonic() - start
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{wall:.0f} s, {cpu:.0f} CPU s ({cpu / wall:.2f} cores), peak memory {usage.ru_maxrss / 1024**2:.2f} GB")


if __name__ == "__main__":
    main()
