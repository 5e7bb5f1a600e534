"""Running adnipype as a user does, and scoring what it writes. The slow tests use this too."""

import json
import os
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage

TEN = ["GM", "WM", "FL", "FR", "TL", "TR", "PL", "PR", "OL", "OR"]
UNSCORED = 255


def reference_data():
    return Path(os.environ["ADNIPYPE_REFERENCE_DATA"])


def link(files, folder):
    """A folder that holds just these scans."""
    folder.mkdir(parents=True)
    for file in files:
        (folder / file.name).symlink_to(file.resolve())
    return folder


def run(scans, out, *options):
    done = subprocess.run(
        [sys.executable, "-m", "adnipype", "run", scans, out, "participant", *options], capture_output=True, text=True
    )
    if done.returncode > 1:  # 1 means that a scan failed, which its quality record shows
        raise RuntimeError(done.stderr)
    return out


def output(out, name, suffix, kind="anat"):
    (path,) = out.glob(f"sub-{name}/{kind}/sub-{name}_{suffix}")
    return path


def quality(out, name, kind="anat"):
    return json.loads(output(out, name, "qc.json", kind).read_text())


def morphometry(out, name):
    return pd.read_csv(output(out, name, "morphometry.tsv"), sep="\t", index_col="structure")


def voxels(path):
    return np.asarray(nb.load(path).dataobj)


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


def at(image, points, order):
    coordinates = np.moveaxis(apply_affine(np.linalg.inv(image.affine), points), -1, 0)
    return ndimage.map_coordinates(np.asarray(image.dataobj), coordinates, order=order, mode="nearest")


def follow(field_file, points):
    """Where an ITK displacement field takes template points."""
    field = nb.load(field_file)
    shifts = field.get_fdata()[:, :, :, 0] * [-1, -1, 1]
    return points + np.stack([at(nb.Nifti1Image(shifts[..., a], field.affine), points, 1) for a in range(3)], axis=-1)


def overlap(out, folder, names, kind):
    """Mean pairwise Dice of different people's manual labels, once each is carried to the template."""
    lattice = np.stack(np.mgrid[-78:79:2, -112:77:2, -70:87:2], axis=-1)
    people, jacobians = [], []
    for name in names:
        points = follow(output(out, name, "*_xfm.nii.gz", kind), lattice)
        people.append({part: at(nb.load(folder / f"{name}_{part}.nii.gz"), points, 0) for part in ("lobes", "tissues")})
        slopes = np.stack(np.gradient(points, 2, axis=(0, 1, 2)), axis=-1)
        jacobians.append(np.linalg.det(slopes[people[-1]["tissues"] > 0]).min())

    def mean_dice(part, labels):
        return np.mean([dice(a[part] == k, b[part] == k) for a, b in combinations(people, 2) for k in labels])

    scores = {"lobes": ("lobes", range(1, 9)), "wm": ("tissues", [2]), "ventricles": ("tissues", [3])}
    return pd.Series({name: mean_dice(*what) for name, what in scores.items()} | {"min_jacobian": min(jacobians)})


def differences(first, second):
    """Between two morphometry tables, for the ten structures: NV in percent, and DC."""
    a, b = first.loc[TEN], second.loc[TEN]
    return pd.DataFrame({"nv_percent": 200 * (a.nv - b.nv).abs() / (a.nv + b.nv), "dc": (a.dc - b.dc).abs()})
