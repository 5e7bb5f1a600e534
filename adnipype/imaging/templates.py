"""The template set, in ICBM152 2009c symmetric space. `tools/build_templates.py` derives it."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

import nibabel as nb
import numpy as np
from scipy import ndimage

from adnipype.imaging.filters import smooth
from adnipype.imaging.resample import grid_points, resample
from adnipype.imaging.volume import Grid, Volume

SPACE = "MNI152NLin2009cSym"
LOBES = ("frontal", "temporal", "parietal", "occipital")

_FOLDER = Path(__file__).parents[1] / "data"


def box(step_mm: float, low: tuple[int, int, int], high: tuple[int, int, int]) -> Grid:
    """A RAS grid centred in the box between two corners."""
    extent = np.subtract(high, low)
    steps = np.floor(extent / step_mm)
    affine = np.diag([step_mm, step_mm, step_mm, 1.0])
    affine[:3, 3] = low + (extent - steps * step_mm) / 2
    return Grid(tuple(int(n) + 1 for n in steps), affine)


# The whole intracranial space, cerebellum included, with a margin.
BRAIN_BOX = ((-80, -116, -76), (80, 84, 92))
PET_GRID = box(4, *BRAIN_BOX)


class Region(NamedTuple):
    """A row of the atlas. `group` is a lobe, insula, deep, cerebellum, brainstem or ventricles."""

    label: int
    name: str
    side: str
    group: str


@cache
def template(name: str) -> Volume:
    """One read-only image of the set: `fdg` at 2 mm, the rest on one 1 mm grid.

    `t1` (a whole head), `gm`, `wm` and `fdg` lie in 0..1. `brain`, `intracranial` and `ventricular` (where
    fluid belongs to a ventricle) are masks. `atlas` holds the labels of `regions()`, and `parcels` gives
    every voxel the nearest of them that is not a ventricle.
    """
    image = nb.Nifti1Image.from_filename(_FOLDER / f"{name}.nii.gz")
    is_labels = name not in ("t1", "gm", "wm", "fdg")
    data = np.ascontiguousarray(np.asarray(image.dataobj, dtype=np.uint8 if is_labels else np.float32))
    data.flags.writeable = False
    return Volume(data, np.asarray(image.affine))


@cache
def regions() -> tuple[Region, ...]:
    with (_FOLDER / "regions.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return tuple(Region(int(row["label"]), row["name"], row["side"], row["group"]) for row in rows)


def is_region(*names: str, side: str = "LR") -> np.ndarray:
    """A table, to be indexed by an image of atlas labels, that is true for the named regions and groups."""
    table = np.zeros(256, dtype=bool)
    for name in names:
        labels = [region.label for region in regions() if name in (region.name, region.group) and region.side in side]
        if not labels:
            raise KeyError(f"The atlas has no region or group called {name!r}")
        table[labels] = True
    return table


def lobe_numbers() -> np.ndarray:
    """A table from atlas labels to 1..8: the lobes in order, left before right. The rest are 0."""
    sides = [is_region(lobe, side=side) for lobe in LOBES for side in "LR"]
    return (np.arange(1, 9) @ sides).astype(np.uint8)


@cache
def around_brain(margin_mm: float) -> Volume:
    """The brain and a margin, as a mask at 2 mm."""
    brain = smooth(template("brain"), 0, voxel_mm=2)
    return Volume(ndimage.distance_transform_edt(brain.data == 0, sampling=2) <= margin_mm, brain.affine)


@cache
def lattice(name: str) -> np.ndarray:
    """Points 4 mm apart throughout one of the masks."""
    return grid_points(PET_GRID)[on_pet_grid(name) > 0.5]


@cache
def on_pet_grid(name: str) -> np.ndarray:
    return resample(template(name), PET_GRID).data
