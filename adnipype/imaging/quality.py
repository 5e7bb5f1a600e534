"""Whether a scan's values can be trusted.

Every figure here describes the image or its fit. None describes the person: atrophy, ventricle size and
low uptake are what is being studied, and to drop scans for them would drop the sickest people.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from adnipype.imaging.affine import rotation_of
from adnipype.imaging.correction import Corrected
from adnipype.imaging.filters import FWHM_PER_SIGMA, gaussian
from adnipype.imaging.registration import AFFINE_STEP_MM, Pyramid, Target, refit_past_padding, signal_share, usable
from adnipype.imaging.resample import NEAREST, resample, sample
from adnipype.imaging.similarity import Mismatch
from adnipype.imaging.targets import fdg_target, is_stripped, t1_target
from adnipype.imaging.templates import PET_GRID, is_region, lattice, lobe_numbers, on_pet_grid, template
from adnipype.imaging.volume import Volume
from adnipype.imaging.warp import Warp


class Limit(NamedTuple):
    """A figure is doubtful past `flag` and untrustworthy past `fail`. The order of the two gives the direction."""

    figure: str
    flag: float
    fail: float
    reason: str

    def status(self, value: float) -> str:
        sign = np.sign(self.fail - self.flag)
        return "ok" if sign * value <= sign * self.flag else "flagged" if sign * value <= sign * self.fail else "failed"


_POOR_FIT = "The scan fits the template poorly ({:.2f})."
_HEAD_SIZE = "The head's volume is {:.0f} ml, which is not plausible. Check the voxel size."
_SHARED_LIMITS = (
    Limit("lobe_coverage", 0.97, 0.9, "Only {:.0%} of one lobe is in the image."),
    Limit("head_ml", 850, 700, _HEAD_SIZE),
    Limit("head_ml", 2200, 2600, _HEAD_SIZE),
    Limit(
        "stretch", 1.35, 1.55, "The head is {:.2f} times as long one way as the template allows. Check the voxel size."
    ),
    Limit("turn_degrees", 60, np.inf, "The head lies {:.0f} degrees from where its header says. Check left and right."),
)
T1_LIMITS = (
    Limit("template_fit", 0.8, 0.7, _POOR_FIT),
    *_SHARED_LIMITS,
    Limit("cerebellum_coverage", 0.9, 0.6, "Only {:.0%} of the cerebellum is in the image, which biases every NV."),
    Limit("voxel_mm", 1.55, 3.1, "Voxels are up to {:.1f} mm long, too coarse for the cortex."),
    Limit("empty_share", 0.005, 0.02, "{:.1%} of the white matter has no signal at all. Slices may be missing."),
    Limit("edge_mm", 3.0, 5.0, "The image is blurred: its edges are {:.1f} mm wide, so sulci will count as cortex."),
    Limit("contrast_to_noise", 3, 1.5, "Grey and white matter differ by only {:.1f} times the noise."),
    Limit("grey_share", 0.38, 0.3, "Grey matter is {:.0%} of the brain's tissue, which is not plausible."),
    Limit("grey_share", 0.7, 0.78, "Grey matter is {:.0%} of the brain's tissue, which is not plausible."),
)
PET_LIMITS = (
    Limit("template_fit", 0.75, 0.62, _POOR_FIT),
    *_SHARED_LIMITS,
    Limit("cerebellum_coverage", 0.6, -np.inf, "Only {:.0%} of the cerebellum is in the image."),
    Limit("voxel_mm", 5, 8, "Voxels are up to {:.1f} mm long."),
    Limit("grey_to_white", 1.1, 1.0, "Grey matter is {:.2f} times as bright as white, which is not like FDG."),
    Limit(
        "ventricles_to_grey",
        0.9,
        1.0,
        "The ventricles are {:.2f} times as bright as grey matter, which is not like FDG.",
    ),
    Limit("brightest_in_brain", 0.9, 0.7, "Only {:.0%} of the brightest voxels lie in the brain."),
)
REFERENCE_LIMIT = Limit("reference_coverage", 0.95, 0.8, "Only {:.0%} of the reference region is in the image.")


def verdict(figures: dict[str, float], limits: tuple[Limit, ...], doubts: list[str]) -> dict[str, Any]:
    """The status, its reasons with the gravest first, and the figures behind them."""
    found: dict[str, list[str]] = {"failed": [], "flagged": list(doubts), "ok": []}
    for limit in limits:
        found[limit.status(figures[limit.figure])].append(limit.reason.format(figures[limit.figure]))
    return {
        "status": "failed" if found["failed"] else "flagged" if found["flagged"] else "ok",
        "reasons": found["failed"] + found["flagged"],
        "figures": {name: round(float(value), 4) for name, value in figures.items()},
    }


def _coverage(signal: Volume, matrix: np.ndarray) -> dict[str, float]:
    """The share of each part that has any signal. An affine map places the parts, since a warp can bend to a cut."""
    points = lattice("brain")
    # A few millimetres of leeway, for a tightly stripped brain.
    seen = sample(signal.seen_through(matrix), points) > 0.05
    parcels = sample(template("parcels"), points, NEAREST)
    lobes = lobe_numbers()[parcels]
    return {
        "lobe_coverage": min(seen[lobes == lobe].mean() for lobe in range(1, 9)),
        "cerebellum_coverage": seen[is_region("cerebellum")[parcels]].mean(),
        "pons_coverage": seen[is_region("pons")[parcels]].mean(),
        "brain_coverage": seen.mean(),
    }


def _registration_figures(scan: Volume, images: Pyramid, warp: Warp, target: Target) -> dict[str, float]:
    level = target.level(AFFINE_STEP_MM)
    mismatch = Mismatch(replace(level, points=warp(level.points)), images[AFFINE_STEP_MM], np.eye(4))
    signal = signal_share(scan)
    scales = np.linalg.svd(warp.matrix[:3, :3], compute_uv=False)
    return {
        "template_fit": -mismatch(mismatch.points)[0],
        **_coverage(signal, refit_past_padding(level, images, signal, warp.matrix)),
        "head_ml": scales.prod() * len(lattice("intracranial")) * np.linalg.det(PET_GRID.affine) / 1000,
        "stretch": scales.max() / scales.min(),
        "turn_degrees": np.degrees(Rotation.from_matrix(rotation_of(warp.matrix)[:3, :3]).magnitude()),
        "voxel_mm": scan.voxel_mm.max(),
    }


def check_t1(scan: Volume, warp: Warp, corrected: Corrected, volumes_ml: dict[str, float]) -> dict[str, Any]:
    scan = usable(scan)
    images = Pyramid(scan, AFFINE_STEP_MM)
    stripped = is_stripped(images[AFFINE_STEP_MM], warp.matrix)
    white = lattice("wm")[sample(template("wm"), lattice("wm")) > 0.95]
    signal = sample(scan, warp(white), NEAREST)
    figures = _registration_figures(scan, images, warp, t1_target(stripped)) | {
        "empty_share": np.mean(signal <= 0.01 * np.median(signal)),
        "contrast_to_noise": (corrected.levels.wm - corrected.levels.gm) / corrected.noise,
        "edge_mm": FWHM_PER_SIGMA * np.sqrt(corrected.blur),
        "grey_share": volumes_ml["GM"] / (volumes_ml["GM"] + volumes_ml["WM"]),
    }
    return verdict(figures, T1_LIMITS, []) | {"stripped": stripped}


def check_pet(scan: Volume, warp: Warp, normalized: Volume, reference: str, doubts: list[str]) -> dict[str, Any]:
    scan = usable(scan)
    figures = _registration_figures(scan, Pyramid(scan, AFFINE_STEP_MM), warp, fdg_target())
    values = np.nan_to_num(normalized.data)
    grey, white, head = map(on_pet_grid, ("gm", "wm", "intracranial"))
    ventricles = is_region("lateral_ventricle")[resample(template("atlas"), PET_GRID, NEAREST).data]
    # The best-preserved grey matter, which disease leaves alone.
    uptake = max(np.percentile(values[grey > 0.8], 80), 1e-3)
    figures["grey_to_white"] = uptake / max(np.median(values[gaussian(white, 1) > 0.85]), 1e-3)
    figures["ventricles_to_grey"] = np.median(values[ventricles]) / uptake
    figures["brightest_in_brain"] = (head[values >= np.quantile(values, 0.999)] > 0.5).mean()
    figures["reference_coverage"] = figures.get(f"{reference}_coverage", figures["lobe_coverage"])
    return verdict(figures, PET_LIMITS + ((REFERENCE_LIMIT,) if reference != "brightest" else ()), doubts)
