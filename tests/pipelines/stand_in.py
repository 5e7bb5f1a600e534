"""A stand-in for SPM, for SPMMCRCMD. It estimates nothing: it writes, in SPM's formats, the answers that are right
for a scan that is our template, with its head where PrepareForSPM puts it.

Its own space is ours, shrunk and shifted, so that a result left in that space is plainly wrong.
"""

import os
import re
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy.io import savemat
from scipy.ndimage import gaussian_filter

DATA = Path(__file__).parents[2] / "adnipype" / "data"
TO_OWN_SPACE = nib.affines.from_matvec(0.94 * np.eye(3), [0, 7, -6])


def segment(name):
    scan = nib.load(name)
    gm, wm, inside = (nib.load(DATA / f"{part}.nii.gz") for part in ("gm", "wm", "intracranial"))
    coarse = [image.get_fdata(dtype=np.float32)[::2, ::2, ::2] for image in (gm, wm, inside)]
    placed = gm.affine @ np.diag([2, 2, 2, 1])
    Path("tpm").mkdir()
    maps = [gaussian_filter(share, 0.8) for share in coarse[:2]]  # SPM's are blurrier than ours
    nib.save(nib.Nifti1Image(np.stack(maps, -1), TO_OWN_SPACE @ placed), "tpm/TPM.nii")

    voxels = np.moveaxis(np.indices(scan.shape), 0, -1)
    field = nib.affines.apply_affine(TO_OWN_SPACE @ placed, voxels).astype(np.float32)
    nib.save(nib.Nifti1Image(field[:, :, :, None], scan.affine), f"iy_{name}")
    grey, white, inside = coarse
    if os.environ.get("STAND_IN_FAULT") == "grey_is_fluid":
        grey = grey * (np.indices(grey.shape)[2] % 2)
    for number, share in enumerate([grey, white, np.maximum(inside - grey - white, 0), 0 * grey, 0 * grey], 1):
        nib.save(nib.Nifti1Image(share, scan.affine), f"c{number}{name}")
    savemat(name.replace(".nii", "_seg8.mat"), {})


def normalise(name):
    source, template = nib.load(name), nib.load("template.nii")
    from_one = nib.affines.from_matvec(np.eye(3), [-1, -1, -1])
    miss = nib.affines.from_matvec(np.eye(3), [0, 25 * (os.environ.get("STAND_IN_FAULT") == "misses"), 0])
    matrix = np.linalg.inv(source.affine @ from_one) @ miss @ template.affine @ from_one
    savemat(name.replace(".nii", "_sn.mat"), {"Affine": matrix, "Tr": np.zeros((0, 0))})
    Path(f"w{name}").write_bytes(nib.Nifti1Image(source.get_fdata(dtype=np.float32), template.affine).to_bytes())


os.chdir(os.environ["ADNIPYPE_JOB_FOLDER"])
job = Path(sys.argv[1]).read_text()
if "spatial.preproc" in job:
    segment(re.search(r"'(channel\w+\.nii)", job)[1])
elif "tools.oldnorm" in job:
    normalise(re.search(r"'(source\w+\.nii)", job)[1])
elif "spatial.realign" in job:
    Path("rp_in_files_0.txt").touch()
Path("finished.txt").write_text(f"{os.environ.get('STAND_IN_RELEASE', 'SPM12 0')}\n{Path.cwd()}\n")
