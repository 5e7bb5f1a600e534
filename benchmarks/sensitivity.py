"""Whether the measures follow disease, and not the scanner's grid.

ADNIPYPE_REFERENCE_DATA=... python benchmarks/sensitivity.py OUT [--segmentation meanshift]

The disease is simulated. The resampled scans are real.
"""

import sys
from dataclasses import replace
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, from_matvec
from nibabel.processing import resample_from_to
from scipy.spatial.transform import Rotation
from scoring import TEN, differences, link, morphometry, output, reference_data, run, voxels

from adnipype.cohort.images import read_volume, write_volume
from adnipype.imaging.pet import in_template_space
from adnipype.interfaces.handover import load_warp
from adnipype.simulate import draw_person, scan_pet, scan_t1

LOSSES = [("TL", 0.02), ("OL", 0.02), ("FR", 0.04), ("PR", 0.06), ("OR", 0.08), ("TR", 0.1), ("FL", 0.12), ("PL", 0.15)]


def atrophy(folder, *options, losses=LOSSES):
    """One simulated person, with and without a loss of grey matter in one lobe."""
    person, scans = draw_person(7), link([], folder / "scans")
    for name, loss in {"healthy": {}, **{lobe: {lobe: share} for lobe, share in losses}}.items():
        write_volume(scan_t1(replace(person, loss=loss)).image, scans / f"{name}_T1w.nii")
    out, rows = run(scans, folder / "out", *options), {}
    before = morphometry(out, "healthy")
    for lobe, share in losses:
        after = morphometry(out, lobe)
        fall = 1 - after.nv / before.nv
        rows[lobe] = {
            "loss": share,
            "recovered": fall[lobe] / share,
            "most_in_another_lobe": fall[TEN[2:]].drop(lobe).abs().max(),
            "dc_change": after.dc[lobe] - before.dc[lobe],
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def resampling(files, folder, *options):
    """The largest change when a scan is resampled, linearly, to 1.2 x 0.94 x 0.94 mm and tilted 15 degrees."""
    scans, names = link(files, folder / "scans"), [file.name.split("_")[0] for file in files]
    shape, axes = np.array([170, 256, 256]), Rotation.from_euler("x", 15, degrees=True).as_matrix() * [1.2, 0.94, 0.94]
    for name, file in zip(names, files, strict=True):
        image = nb.load(file)
        centre = apply_affine(image.affine, np.array(image.shape) / 2)
        grid = shape, from_matvec(axes, centre - axes @ (shape / 2))
        floats = nb.Nifti1Image(image.get_fdata(dtype=np.float32), image.affine)
        resample_from_to(floats, grid, order=1).to_filename(scans / f"{name}tilted_T1w.nii")
    out = run(scans, folder / "out", *options)
    return pd.DataFrame({n: differences(morphometry(out, n), morphometry(out, f"{n}tilted")).max() for n in names}).T


def hypometabolism(folder, seeds=(0, 1, 2)):
    """The share of a 30% regional loss of uptake that is left when the ill brain gets a warp of its own."""
    scans, kept = link([], folder / "scans"), {}
    for seed in seeds:
        for name, size in (("well", 0), ("ill", 0.3)):
            write_volume(
                scan_pet(replace(draw_person(seed), hypometabolism=size)).image, scans / f"{name}{seed}_pet.nii"
            )
    out = run(scans, folder / "out")
    for seed in seeds:
        well, ill = (read_volume(scans / f"{name}{seed}_pet.nii") for name in ("well", "ill"))
        well_warp, ill_warp = (
            load_warp(output(out, f"{name}{seed}", "*_xfm.nii.gz", "pet")) for name in ("well", "ill")
        )
        healthy = in_template_space(well, well_warp).data
        true, found = (healthy - in_template_space(ill, warp).data for warp in (well_warp, ill_warp))
        diseased = (true > 0.15 * healthy) & (voxels(output(out, f"well{seed}", "*preproc_pet.nii.gz", "pet")) > 0.35)
        kept[seed] = found[diseased].sum() / true[diseased].sum()
    return pd.Series(kept)


if __name__ == "__main__":
    root, options = Path(sys.argv[1]), sys.argv[2:]
    real = [
        reference_data() / name
        for name in ("labelled/1000_T1w.nii.gz", "labelled/1122_T1w.nii.gz", "heads/chris_T1w.nii.gz")
    ]
    for title, table in {
        "Simulated grey-matter loss": atrophy(root / "atrophy", *options),
        "Resampled and tilted": resampling(real, root / "resampling", *options),
        "Simulated hypometabolism kept": hypometabolism(root / "hypometabolism"),
    }.items():
        print(f"\n{title}\n{table.round(4).to_string()}")
