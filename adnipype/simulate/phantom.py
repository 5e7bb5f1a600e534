"""The one head from which all simulated people are warped, in template space.

The template's tissue maps are averages, so their borders are blurred. Here each border becomes a surface, held as
a signed distance, which can be moved by a fraction of a voxel and drawn with partial volume on any grid.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from adnipype.imaging.filters import gaussian, smooth
from adnipype.imaging.resample import resample
from adnipype.imaging.templates import LOBES, is_region, template
from adnipype.imaging.volume import Volume
from adnipype.jit import kernel

REACH_MM = 3  # distances stop growing here
NECK_MM = 40  # the template ends below the cerebellum, and a scan's field of view does not

# T1 intensity against white matter, by millimetres outside the intracranial space:
# dura, inner table, marrow, outer table, muscle, fat, skin, air.
_LAYER_MM = (0.0, 1.0, 1.8, 3.2, 4.0, 5.6, 6.4, 7.8, 8.6, 9.6, 10.4, 12.6, 13.4, 14.6, 15.4)
_LAYER_T1 = (0.4, 0.4, 0.06, 0.06, 0.55, 0.55, 0.06, 0.06, 0.45, 0.45, 1.35, 1.35, 0.55, 0.55, 0.0)


class Phantom(NamedTuple):
    """The first three are millimetres inside a surface, negative outside it."""

    intracranial: Volume
    pial: Volume
    white: Volume
    head: Volume  # T1 intensity of all that surrounds the intracranial space
    ventricles: Volume  # a blurred mask
    brain: Volume  # a blurred mask


@cache
def phantom() -> Phantom:
    atlas, affine = template("atlas").data, template("atlas").affine
    gm, wm = template("gm").data, template("wm").data
    ventricles = is_region("lateral_ventricle", "inferior_lateral_ventricle", "third_ventricle")[atlas]

    # Averaging leaves a sulcus as a shallow dip in the tissue. Unsharp masking opens it again.
    tissue = gm + wm
    pial = signed_distance(tissue + 2.5 * (tissue - gaussian(tissue, 1.5)) * (1 - wm) ** 2 - 0.7)

    # Where white matter meets fluid, the average passes through grey. There is no cortex there.
    grey = is_region(*LOBES, "insula", "deep", "cerebellum")[atlas]
    bare = np.minimum(6 * gaussian(is_region("ventricles", "brainstem")[atlas], 1.5), 1) - 3 * gaussian(grey, 0.8)
    white = signed_distance(np.maximum(wm + (wm - gaussian(wm, 1.5)), bare) - 0.45)

    intracranial = signed_distance(gaussian(template("intracranial").data, 1.2) - 0.45)
    return Phantom(
        Volume(intracranial, affine),
        Volume(np.minimum(pial, intracranial - 0.5), affine),
        Volume(white, affine),
        _head(intracranial),
        smooth(Volume(ventricles, affine), 12, voxel_mm=2),
        smooth(template("brain"), 12, voxel_mm=2),
    )


def signed_distance(level: np.ndarray) -> np.ndarray:
    """Voxels from the surface on which `level` is zero, positive where `level` is, up to REACH_MM."""
    level = np.ascontiguousarray(level, dtype=np.float32)
    squared = np.full(level.shape, REACH_MM**2, np.float32)
    _spread_from_crossings(level, squared)
    return np.where(level > 0, 1, -1).astype(np.float32) * np.sqrt(squared)


@kernel
def _spread_from_crossings(level: np.ndarray, squared: np.ndarray) -> None:
    """Lower `squared` to the squared distance from each point at which `level` changes sign between two voxels."""
    nx, ny, nz = level.shape
    for i, j, k in np.ndindex(nx - 1, ny - 1, nz - 1):
        here = level[i, j, k]
        for di, dj, dk in ((1, 0, 0), (0, 1, 0), (0, 0, 1)):
            there = level[i + di, j + dj, k + dk]
            if (here > 0) == (there > 0):
                continue
            part = here / (here - there)
            x, y, z = i + part * di, j + part * dj, k + part * dk
            for a in range(max(i + 1 - REACH_MM, 0), min(i + di + REACH_MM, nx)):
                for b in range(max(j + 1 - REACH_MM, 0), min(j + dj + REACH_MM, ny)):
                    across = (a - x) ** 2 + (b - y) ** 2
                    for c in range(max(k + 1 - REACH_MM, 0), min(k + dk + REACH_MM, nz)):
                        squared[a, b, c] = min(squared[a, b, c], across + (c - z) ** 2)


def _head(intracranial: np.ndarray) -> Volume:
    """Skull and scalp as layers, over the template's skull base and neck. Its face is an average, and is cut off."""
    t1 = template("t1")
    coarse = ndimage.distance_transform_edt(intracranial[::2, ::2, ::2] < 0, sampling=2) - 0.5
    far = resample(Volume(gaussian(coarse, 0.8), t1.affine @ np.diag([2, 2, 2, 1])), t1.grid).data
    blend = np.clip(-intracranial - (REACH_MM - 1.5), 0, 1)
    depth = blend * far - (1 - blend) * intracranial
    vault = np.interp(depth, _LAYER_MM, _LAYER_T1).astype(np.float32)

    _, y, z = (
        index + origin
        for index, origin in zip(np.ogrid[tuple(map(slice, t1.grid.shape))], t1.affine[:3, 3], strict=True)
    )
    above_base = np.clip((z + 22 - 0.3 * y) / 14, 0, 1).astype(np.float32)
    soft = np.clip((t1.data - 0.17) / 0.1, 0, 1) * np.clip((92 - y) / 3, 0, 1).astype(np.float32)
    base = soft * t1.data * 1.15
    head = vault + (base - vault) * (1 - above_base) * np.clip(depth - 2, 0, 1)

    affine = t1.affine.copy()
    affine[2, 3] -= NECK_MM
    return Volume(np.pad(head, ((0, 0), (0, 0), (NECK_MM, 0)), mode="edge"), affine)
