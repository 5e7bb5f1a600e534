"""How well the two engines agree, from two runs on the same scans.

    adnipype run SCANS native participant
    adnipype run SCANS spm participant --engine spm
    python benchmarks/engines.py native spm

Differences are SPM's value minus the native one.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import dice

from adnipype.cohort.images import read_labels, read_volume
from adnipype.imaging.resample import resample
from adnipype.imaging.templates import PET_GRID, lattice, template
from adnipype.interfaces.handover import load_warp
from adnipype.workflows import pet, t1


def fields_apart_mm(files):
    native, spm = (load_warp(str(file))(lattice("brain")) for file in files)
    return np.linalg.norm(spm - native, axis=1).mean()


def compare_t1(files):
    tissues, lobes = ([read_labels(file).data for file in files[name]] for name in ("dseg", "lobes"))
    native, spm = (pd.read_csv(file, sep="\t", index_col="structure") for file in files["morphometry"])
    return {
        **{f"{name}_dice": dice(*(labels == n for labels in tissues)) for n, name in enumerate(("gm", "wm"), 1)},
        "lobes_dice": np.mean([dice(*(labels == lobe for labels in lobes)) for lobe in range(1, 9)]),
        "fields_mm": fields_apart_mm(files["xfm"]),
        **(100 * (spm["volume_ml"] / native["volume_ml"] - 1))[["GM", "WM", "ICV"]].add_suffix("_%"),
        "gm_dc": spm["dc"]["GM"] - native["dc"]["GM"],
    }


def compare_pet(files):
    brain = resample(template("brain"), PET_GRID).data > 0.5
    images = [pd.Series(read_volume(file).data[brain]) for file in files["preproc"]]
    native, spm = (pd.read_csv(file, sep="\t")["mean"] for file in files["regions"])
    return {
        "correlation": images[0].corr(images[1]),
        "fields_mm": fields_apart_mm(files["xfm"]),
        "regions_abs_%": 100 * (spm / native - 1).abs().mean(),
    }


first, second = map(Path, sys.argv[1:])
for outputs, compare in ((t1.OUTPUTS, compare_t1), (pet.OUTPUTS, compare_pet)):
    rows = {}
    for xfm in sorted(first.rglob(f"*_{outputs['xfm']}")):
        prefix = str(xfm.relative_to(first)).removesuffix(outputs["xfm"])
        files = {name: [out / (prefix + suffix) for out in (first, second)] for name, suffix in outputs.items()}
        if files["xfm"][1].exists():
            rows[Path(prefix).name.rstrip("_")] = compare(files)
    if rows:
        table = pd.DataFrame(rows)
        print(table.assign(mean=table.mean(axis=1)).T.round(3).to_string(), end="\n\n")
