"""What T1 and PET scans are registered to, and how tightly."""

from functools import cache

import numpy as np

from adnipype.imaging.cosine import Stage
from adnipype.imaging.filters import smooth
from adnipype.imaging.registration import (
    AFFINE_STEP_MM,
    Pyramid,
    Target,
    fit_affine,
    fit_warp,
    refit_past_padding,
    signal_share,
    usable,
)
from adnipype.imaging.resample import grid_points, sample
from adnipype.imaging.templates import around_brain, is_region, lattice, template
from adnipype.imaging.volume import Volume
from adnipype.imaging.warp import Warp

T1_STEP_MM, PET_STEP_MM = 2.0, 4.0
# A looser warp labels the lobes no better, and less alike from one scan of a person to the next.
_T1_STAGES = (Stage(4.0, 30, 25, 40), Stage(T1_STEP_MM, 16, 15, 20), Stage(T1_STEP_MM, 12, 5, 30))
# A looser warp would shrink regions of low uptake, which are the thing to be measured.
_PET_STAGES = (Stage(PET_STEP_MM, 24, 120, 50),)
_SKULL_MM, _SCALP_MM = 3, 11
_VENTRICLE_WEIGHT = 6


@cache
def _weights(margin_mm: float) -> Volume:
    """The ventricles count for more: they vary the most, and their walls cannot be mistaken for a neighbour's."""
    region, atlas = around_brain(margin_mm), template("atlas")
    nearness = smooth(Volume(is_region("lateral_ventricle")[atlas.data], atlas.affine), 12, voxel_mm=2).data
    return Volume(region.data + _VENTRICLE_WEIGHT * np.minimum(nearness / 0.1, 1), region.affine)


@cache
def _t1_images(stripped: bool) -> Pyramid:
    head = template("t1")
    return Pyramid(Volume(head.data * template("brain").data, head.affine) if stripped else head, T1_STEP_MM)


@cache
def t1_target(stripped: bool = False, margin_mm: float = _SKULL_MM) -> Target:
    """Bone is dark, so within the default margin a whole head and a stripped one look alike."""
    return Target(
        "a T1-weighted", _t1_images(stripped), _weights(margin_mm), _T1_STAGES, flatness=0.05, good_affine_fit=0.58
    )


def pet_target(image: Volume) -> Target:
    return Target(
        "an FDG-PET", Pyramid(image, PET_STEP_MM), _weights(7), _PET_STAGES, flatness=0.05, good_affine_fit=0.62
    )


@cache
def fdg_target() -> Target:
    return pet_target(template("fdg"))


def is_stripped(scan: Volume, matrix: np.ndarray) -> bool:
    """Whether the scan is empty where the scalp should be."""
    inner, outer = around_brain(9), around_brain(17)
    scalp = grid_points(outer.grid)[outer.data & ~inner.data]
    aligned = scan.seen_through(matrix)
    brightness = np.median(sample(aligned, lattice("brain")))
    return bool(np.mean(sample(aligned, scalp[scalp[:, 2] > -20]) > 0.2 * brightness) < 0.1)


def register_t1(scan: Volume) -> Warp:
    images = Pyramid(usable(scan), T1_STEP_MM)
    matrix = fit_affine(t1_target(), images)
    # Matching the skull too keeps the intracranial space from shrinking with an atrophied brain.
    target = t1_target(True) if is_stripped(images[T1_STEP_MM], matrix) else t1_target(False, _SCALP_MM)
    return fit_warp(target, images, matrix, T1_STEP_MM)


def register_pet(scan: Volume, target: Target) -> Warp:
    scan = usable(scan)
    images, signal = Pyramid(scan, PET_STEP_MM), signal_share(scan)
    matrix = refit_past_padding(target.level(AFFINE_STEP_MM), images, signal, fit_affine(target, images))
    return fit_warp(target, images, matrix, PET_STEP_MM, signal)
