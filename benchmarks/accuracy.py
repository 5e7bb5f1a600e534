"""Accuracy on the reference scans: manual labels, the phantom, rescans, SPM12's and FreeSurfer's results, and PET.

ADNIPYPE_REFERENCE_DATA=... python benchmarks/accuracy.py OUT [--segmentation meanshift]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import UNSCORED, dice, differences, morphometry, output, overlap, quality, reference_data, run, voxels

RESCANS = [("1003", "1023"), ("1004", "1024")]
FREESURFER = {"hippocampus_L": [17], "hippocampus_R": [53], "amygdala_L": [18], "amygdala_R": [54]}
FREESURFER["ventricles"] = [4, 5, 14, 15, 31, 43, 44, 63]


def names(folder, ending):
    return sorted(path.name.split("_")[0] for path in folder.glob(f"*_{ending}.*"))


def against_manual_labels(out, folder):
    rows = {}
    for name in sorted(path.parent.name.removeprefix("sub-") for path in out.glob("sub-*/anat")):
        tissues, lobes = (voxels(output(out, name, suffix)) for suffix in ("dseg.nii.gz", "seg-lobes_dseg.nii.gz"))
        true_tissues, true_lobes = (voxels(folder / f"{name}_{part}.nii.gz") for part in ("tissues", "lobes"))
        rows[name] = {
            "gm": dice(tissues == 1, true_tissues == 1),
            "wm": dice(tissues == 2, true_tissues == 2),
            "lobes": np.mean([dice((lobes == k) & (true_lobes != UNSCORED), true_lobes == k) for k in range(1, 9)]),
            "ventricle_recall": np.mean(tissues[true_tissues == 3] == 3),
            "ventricles_ml": morphometry(out, name).volume_ml["ventricles"],
            "manual_ventricles_ml": np.count_nonzero(true_tissues == 3) / 1000,
            "ok": quality(out, name)["status"] == "ok",
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def rescans(out):
    return pd.concat(differences(morphometry(out, a), morphometry(out, b)) for a, b in RESCANS).mean()


def against_phantom(out, folder):
    found, true = voxels(output(out, "phantom", "dseg.nii.gz")), voxels(folder / "phantom_tissues.nii.gz")
    return pd.Series({name: dice(found == k, true == k) for k, name in enumerate(["gm", "wm", "csf"], 1)})


def against_spm(out, folder):
    """Dice of grey and white matter together."""
    pairs = {
        name: (output(out, name, "dseg.nii.gz"), folder / f"{name}_spm12.nii.gz") for name in names(folder, "spm12")
    }
    return pd.Series({name: dice(*(np.isin(voxels(file), [1, 2]) for file in pair)) for name, pair in pairs.items()})


def against_freesurfer(out, folder):
    labels = voxels(folder / "mne_aparc+aseg.mgz")
    theirs = pd.Series({name: np.isin(labels, values).sum() / 1000 for name, values in FREESURFER.items()})
    return pd.DataFrame({"ours_ml": morphometry(out, "mne").volume_ml[theirs.index], "freesurfer_ml": theirs})


def pet_overlap(out, folder):
    return overlap(out, folder, names(folder, "pet"), "pet")


if __name__ == "__main__":
    labelled, heads = (reference_data() / name for name in ("labelled", "heads"))
    labelled_out, heads_out = (
        run(folder, Path(sys.argv[1], folder.name), *sys.argv[2:]) for folder in (labelled, heads)
    )
    manual = against_manual_labels(labelled_out, labelled)
    for title, table in {
        "Manual labels": pd.concat([manual.astype(float), manual.agg(["mean", "min"])]),
        "Rescans, mean difference": rescans(labelled_out),
        "Phantom": against_phantom(heads_out, heads),
        "SPM12's brain": against_spm(heads_out, heads),
        "FreeSurfer's volumes": against_freesurfer(heads_out, heads),
        "Overlap through simulated PET": pet_overlap(labelled_out, labelled),
    }.items():
        print(f"\n{title}\n{table.astype(float).round(4).to_string()}")
