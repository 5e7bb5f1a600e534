"""Measure scans by plain function calls in one process: the floor that `overhead.py` sets `adnipype run` against.

    python benchmarks/direct.py OUT SCAN [SCAN ...]

It writes the same outputs. Arrays pass from step to step in memory, and there is no Nipype, no discovery and no record.
"""

import sys
from pathlib import Path

import pandas as pd

from adnipype.cohort.files import write_json
from adnipype.cohort.images import read_series, read_volume, write_volume
from adnipype.cohort.tables import write_table
from adnipype.imaging import export, frames, pet, quality, tissues
from adnipype.imaging.correction import correct
from adnipype.imaging.priors import Priors
from adnipype.imaging.structures import STRUCTURES, label_structures, measure
from adnipype.imaging.targets import fdg_target, register_pet, register_t1
from adnipype.imaging.templates import lobe_numbers
from adnipype.imaging.volume import Volume
from adnipype.interfaces.handover import save_warp
from adnipype.reports.overlays import draw_pet, draw_t1


def measure_pet(path, out):
    late, weights, doubts = frames.late_frames(read_series(path))
    scan = frames.average(frames.realign(late), weights)
    warp = register_pet(scan, fdg_target())
    save_warp(warp, out / "xfm.nii.gz")
    image = pet.in_template_space(scan, warp)
    image = Volume(image.data / pet.reference_value(image, "brightest"), image.affine)
    write_volume(image, out / "preproc.nii.gz")
    write_table(pd.DataFrame(pet.regional_means(image).items(), columns=["region", "mean"]), out / "regions.tsv")
    write_json(quality.check_pet(scan, warp, image, "brightest", doubts), out / "qc.json")
    draw_pet(image, out / "overlay.jpg")


def measure_t1(path, out):
    scan = read_volume(path)
    warp = register_t1(scan)
    save_warp(warp, out / "xfm.nii.gz")
    priors = Priors.through(warp)
    corrected = correct(scan, priors)
    shares = tissues.weigh(corrected, priors).fractions()
    measures = measure(label_structures(tissues.hard_labels(shares), priors), STRUCTURES)
    write_table(pd.DataFrame(measures), out / "morphometry.tsv")
    fractions = [Volume(share, priors.affine) for share in shares]
    lobes = Volume(lobe_numbers()[priors.parcels], priors.affine)
    for number, image in enumerate(export.on_scan_grid(fractions, lobes, scan.grid)):
        write_volume(image, out / f"{number}.nii.gz")
    write_volume(export.modulated(fractions[0], warp), out / "modulated.nii.gz")
    volumes = {each.structure: each.volume_ml for each in measures}
    write_json(quality.check_t1(scan, warp, corrected, volumes), out / "qc.json")
    draw_t1(corrected.image, fractions, lobes, warp.matrix, out / "overlay.jpg")


if __name__ == "__main__":
    out, *scans = map(Path, sys.argv[1:])
    for number, scan in enumerate(scans):
        (measure_pet if "_pet." in scan.name else measure_t1)(scan, out / str(number))
