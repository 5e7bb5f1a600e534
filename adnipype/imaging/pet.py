"""A PET scan in template space: sampled at 4 mm, scaled, and averaged over regions."""

from dataclasses import replace
from functools import cache

import numpy as np

from adnipype.errors import ScanError
from adnipype.imaging.affine import RIGID, fit_linear, rotation_of, shift
from adnipype.imaging.filters import blur_to, gaussian, smooth
from adnipype.imaging.registration import Pyramid, Target, fit_affine, refit_past_padding, signal_share, usable
from adnipype.imaging.resample import canonical, grid_points, resample, sample
from adnipype.imaging.scaling import brightest
from adnipype.imaging.targets import PET_STEP_MM, fdg_target, pet_target, register_pet
from adnipype.imaging.templates import LOBES, PET_GRID, is_region, on_pet_grid, template
from adnipype.imaging.volume import Volume
from adnipype.imaging.warp import Warp

_ANTI_ALIAS_FWHM_MM = 5.0


def own_target(image: Volume) -> Target:
    """A user's template, first brought into our space, which its header alone cannot vouch for."""
    warp = register_pet(image, fdg_target())
    return pet_target(warp.pull(usable(image), template("fdg").grid))


def register_through_t1(scan: Volume, t1_warp: Warp) -> Warp:
    """The T1's warp, then the rigid move that lays the FDG template, so warped, on the PET."""
    scan = usable(scan)
    target, images = fdg_target(), Pyramid(scan, PET_STEP_MM)
    level = target.level(PET_STEP_MM)
    alone, centre = fit_affine(target, images), np.r_[level.points.mean(axis=0), 1]
    turn = rotation_of(alone @ np.linalg.inv(t1_warp.matrix))
    start = shift((alone @ centre)[:3]) @ turn @ shift(-(t1_warp.matrix @ centre)[:3])
    on_t1 = replace(level, points=t1_warp(level.points))
    move, _ = fit_linear(on_t1, images[PET_STEP_MM], start, RIGID)
    return t1_warp.then(refit_past_padding(on_t1, images, signal_share(scan), move, RIGID))


def in_template_space(scan: Volume, warp: Warp) -> Volume:
    """The scan on the 4 mm grid. Where it saw nothing, it is NaN inside the skull and 0 outside."""
    scan, points = canonical(scan), warp(grid_points(PET_GRID))
    values = usable(scan)
    # A lone zero is a count. Zeros side by side are padding.
    padding = (values.data == 0) & (gaussian(values.data != 0, 1) < 0.4)
    known = Volume(np.isfinite(scan.data) & ~padding, scan.affine)
    total, share = (sample(blur_to(volume, _ANTI_ALIAS_FWHM_MM), points) for volume in (values, known))
    unseen = np.where(on_pet_grid("intracranial") > 0.5, np.float32(np.nan), np.float32(0))
    return Volume(np.divide(total, share, out=unseen, where=share > 0.5), PET_GRID.affine)


@cache
def _region_weights() -> dict[str, np.ndarray]:
    """How much of each 4 mm voxel belongs to each region."""
    atlas, gm, wm = (smooth(template(name), 0, voxel_mm=2) for name in ("atlas", "gm", "wm"))
    labels = atlas.data.astype(np.uint8)
    sided = [*LOBES, "insula", "posterior_cingulate", "precuneus", "hippocampus", "thalamus", "caudate", "putamen"]
    masks = {f"{name}_{side}": is_region(name, side=side)[labels] for name in sided for side in "LR"}
    masks |= {name: is_region(name)[labels] for name in ("pons", "cerebellum")}
    masks["brain"] = gm.data + wm.data > 0.5
    return {name: resample(smooth(Volume(mask, atlas.affine), 4), PET_GRID).data for name, mask in masks.items()}


def regional_means(image: Volume) -> dict[str, float]:
    """The mean in each region, or NaN where the scan saw less than half of it."""
    known, values = np.isfinite(image.data), np.nan_to_num(image.data)
    means = {}
    for name, weights in _region_weights().items():
        seen = weights[known].sum()
        means[name] = float(np.vdot(weights, values) / seen) if seen > weights.sum() / 2 else float("nan")
    return means


def reference_value(image: Volume, reference: str) -> float:
    """What to divide by: the mean of a region, or of the brightest 0.1%."""
    value = brightest(image) if reference == "brightest" else regional_means(image)[reference]
    if not value > 0:
        raise ScanError(f"The reference region ({reference}) has no uptake, or lies outside the field of view.")
    return value
