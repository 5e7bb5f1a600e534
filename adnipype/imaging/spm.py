"""Between SPM's conventions and ours: where it wants a head, and what its warps mean in our template's space."""

from dataclasses import replace

import numpy as np

from adnipype.errors import ScanError
from adnipype.imaging.affine import rotation_of, shift
from adnipype.imaging.cosine import Stage
from adnipype.imaging.filters import smooth
from adnipype.imaging.priors import Priors
from adnipype.imaging.quality import T1_LIMITS, Limit
from adnipype.imaging.registration import AFFINE_STEP_MM, FIELD_BOX, Pyramid, Target, fit_affine, fit_warp
from adnipype.imaging.resample import grid_points, sample
from adnipype.imaging.targets import PET_STEP_MM, T1_STEP_MM
from adnipype.imaging.templates import around_brain, box, lattice, template
from adnipype.imaging.tissues import GM, WM, hard_labels
from adnipype.imaging.volume import Grid, Volume
from adnipype.imaging.warp import Warp

_MATLAB_INDEX = shift(np.ones(3))
# SPM's tissue maps average many unlike brains, so ours are blurred to match, and only a smooth warp is fitted.
_TPM_BLUR_MM = 4.0
_TPM_STAGES = (Stage(8.0, 48, 6, 20), Stage(4.0, 24, 6, 40))

# Segment's warp follows its blurry maps and not our template, so on a good scan it fits ours less well by this much.
_LOOSER_FIT = 0.1
_DISAGREES = (
    "SPM's {} matter overlaps that of the image's own intensities by only {{:.2f}}. Its Segment fails in this way on "
    "skull-stripped and intensity-flattened scans, which the native engine can measure."
)
LIMITS = (
    Limit("spm_grey_overlap", 0.8, 0.7, _DISAGREES.format("grey")),
    Limit("spm_white_overlap", 0.8, 0.7, _DISAGREES.format("white")),
    *(
        limit._replace(flag=limit.flag - _LOOSER_FIT, fail=limit.fail - _LOOSER_FIT)
        if limit.figure == "template_fit"
        else limit
        for limit in T1_LIMITS
    ),
)


def head_pose(scan: Volume, target: Target) -> np.ndarray:
    """The rigid map to the scan's world from one in which its head lies as the template's does."""
    matrix = fit_affine(target, Pyramid(scan, AFFINE_STEP_MM))
    return shift(matrix[:3, 3]) @ rotation_of(matrix)


def _cosines(length: int, count: int) -> np.ndarray:
    """The first columns of the orthonormal DCT-II."""
    basis = np.sqrt(2 / length) * np.cos(np.pi * np.outer(np.arange(length) + 0.5, np.arange(count)) / length)
    basis[:, 0] = np.sqrt(1 / length)
    return basis


def from_normalise(matrix: np.ndarray, coefficients: np.ndarray, template_grid: Grid, scan_affine: np.ndarray) -> Warp:
    """The map that an `_sn.mat` holds as `Affine` and `Tr`. Both work on voxels, counted from 1."""
    voxels = grid_points(Grid(template_grid.shape, _MATLAB_INDEX))
    if coefficients.size:
        bases = map(_cosines, template_grid.shape, coefficients.shape)
        voxels += np.einsum("abcd,xa,yb,zc->xyzd", coefficients, *bases, optimize=True)
    whole = Warp(voxels, template_grid.affine).then(scan_affine @ np.linalg.inv(_MATLAB_INDEX) @ matrix)
    grid = box(PET_STEP_MM, *FIELD_BOX)
    return unfolded(Warp(whole(grid_points(grid)), grid.affine))


def template_to_tpm(grey: Volume, white: Volume) -> Warp:
    """The map from our template to the space of SPM's tissue maps, by registering a T1-like blend of each."""

    def blend(gm: Volume, wm: Volume) -> Volume:
        return Volume(0.6 * gm.data + wm.data, gm.affine)

    ours = Pyramid(smooth(blend(template("gm"), template("wm")), _TPM_BLUR_MM, T1_STEP_MM), T1_STEP_MM)
    target = Target("a template", ours, around_brain(5), _TPM_STAGES, flatness=0.05, good_affine_fit=0.58)
    theirs = Pyramid(blend(grey, white), T1_STEP_MM)
    return fit_warp(target, theirs, fit_affine(target, theirs), T1_STEP_MM)


def from_segment(inverse_field: Warp, to_tpm: Warp) -> Warp:
    """The map from our template to a scan, given Segment's `iy` field, which leads from that scan to SPM's maps."""
    # SPM fits the warp on every few voxels, and leaves NaN in any planes past the last of those.
    known = np.isfinite(inverse_field.points).all(axis=-1)
    block = tuple(slice(np.count_nonzero(known.any(axis=others))) for others in ((1, 2), (0, 2), (0, 1)))
    if not known.any() or not known[block].all():
        raise ScanError("SPM's Segment gave no usable warp.")
    inverse_field = Warp(inverse_field.points[block], inverse_field.affine)
    low, high = to_tpm.points.min(axis=(0, 1, 2)), to_tpm.points.max(axis=(0, 1, 2))
    forward = inverse_field.inverse(box(T1_STEP_MM, tuple(np.floor(low)), tuple(np.ceil(high))), T1_STEP_MM)
    return unfolded(Warp(forward(to_tpm.points), to_tpm.affine))


def unfolded(warp: Warp) -> Warp:
    """The warp itself, unless it turns some of the brain inside out."""
    if not (sample(warp.volume_change(), lattice("brain")) > 0).all():
        raise ScanError("SPM's warp folds the brain, so its fit has failed.")
    return warp


def with_tpm(warp: Warp, to_tpm: Warp, grey: Volume, white: Volume) -> Priors:
    """The priors on the working grid, with SPM's maps of grey and white matter in place of ours."""
    priors = Priors.through(warp)
    points = to_tpm(warp.inverse(priors.grid)(grid_points(priors.grid)))
    return replace(priors, gm=sample(grey, points), wm=sample(white, points))


def overlaps(fractions: list[np.ndarray], others: list[np.ndarray]) -> dict[str, float]:
    """The two figures that `LIMITS` adds: Dice between two segmentations."""
    first, second = hard_labels(fractions), hard_labels(others)

    def dice(tissue: int) -> float:
        a, b = first == tissue, second == tissue
        return 2 * int((a & b).sum()) / max(int(a.sum() + b.sum()), 1)

    return {"spm_grey_overlap": dice(GM), "spm_white_overlap": dice(WM)}
