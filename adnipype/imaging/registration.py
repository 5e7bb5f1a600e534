"""Registration to a template, for T1 and PET alike: a pose, twelve affine parameters, then the cosine warp."""

from dataclasses import dataclass, field

import numpy as np

from adnipype.errors import ScanError
from adnipype.imaging import cosine, pose
from adnipype.imaging.affine import AFFINE, fit_linear
from adnipype.imaging.filters import blur_to, smooth
from adnipype.imaging.resample import canonical, grid_points, resample, sample
from adnipype.imaging.similarity import Level, Mismatch
from adnipype.imaging.templates import box
from adnipype.imaging.volume import Volume
from adnipype.imaging.warp import Warp

POSE_STEP_MM, AFFINE_STEP_MM = 8.0, 4.0
# All of the template's grid, because ITK takes a point outside a field to be unmoved.
FIELD_BOX = ((-96, -132, -78), (96, 96, 114))
_LEAST_JACOBIAN = 0.05
# With less blur, where the samples happen to fall decides between near-equal fits.
_FWHM_PER_STEP = 1.4
_LEAST_FIELD_MM, _MOST_FIELD_MM = 100, 2500
_HOPELESS = 0.65  # of a good fit


class Pyramid:
    """An image at ever coarser resolutions, each made once."""

    def __init__(self, image: Volume, finest_mm: float) -> None:
        self._finest_mm = finest_mm
        self._images = {finest_mm: blur_to(image, _FWHM_PER_STEP * finest_mm, 0.75 * finest_mm)}

    def __getitem__(self, step_mm: float) -> Volume:
        if step_mm not in self._images:
            extra = _FWHM_PER_STEP * np.sqrt(max(step_mm**2 - self._finest_mm**2, 0))
            self._images[step_mm] = smooth(self._images[self._finest_mm], extra, step_mm / 2)
        return self._images[step_mm]


@dataclass
class Target:
    """A template, and how scans are to be fitted to it."""

    kind: str  # as in "a T1-weighted brain"
    images: Pyramid
    weights: Volume  # how much each place counts; under a half, not at all
    stages: tuple[cosine.Stage, ...]
    flatness: float
    good_affine_fit: float  # under this, every other starting pose is tried
    _levels: dict[float, Level] = field(default_factory=dict)

    def level(self, step_mm: float) -> Level:
        if step_mm not in self._levels:
            grid = box(step_mm, *cosine.BOX)
            weights = resample(self.weights, grid).data
            self._levels[step_mm] = Level.within(resample(self.images[step_mm], grid), weights, self.flatness)
        return self._levels[step_mm]


def usable(scan: Volume) -> Volume:
    """The scan in RAS order, with zero where it has no value."""
    if min(scan.data.shape) < 8:
        raise ScanError(f"The image has {' x '.join(map(str, scan.data.shape))} voxels, too few to hold a brain.")
    if not _LEAST_FIELD_MM < (extent := (scan.voxel_mm * scan.data.shape).max()) < _MOST_FIELD_MM:
        raise ScanError(f"The image is {extent:.3g} mm across, which is no scan of a head. Check its voxel size.")
    scan = canonical(scan)
    data = np.where(np.isfinite(scan.data), scan.data, 0).astype(np.float32, copy=False)
    if data.max() <= data.min().clip(0):
        raise ScanError("The image is blank: it has no contrast, or no positive value.")
    return Volume(data, scan.affine)


def fit_affine(target: Target, scan: Pyramid) -> np.ndarray:
    """The matrix from template to scan. The header's orientation is believed only if it fits."""
    fits = []
    for turns in (pose.UPRIGHT, pose.ANY_WAY_UP):
        matrix = pose.find_pose(target.level(POSE_STEP_MM), target.images[POSE_STEP_MM], scan[POSE_STEP_MM], turns)
        for step_mm in (POSE_STEP_MM, AFFINE_STEP_MM):
            matrix, fit = fit_linear(target.level(step_mm), scan[step_mm], matrix)
        fits.append((matrix, fit))
        if fit >= target.good_affine_fit:
            break
    matrix, fit = max(fits, key=lambda trial: trial[1])
    if fit < _HOPELESS * target.good_affine_fit:
        raise ScanError(f"The image does not look like {target.kind} brain in any orientation (best fit {fit:.2f}).")
    return matrix


def signal_share(scan: Volume) -> Volume:
    """How much of each neighbourhood is not exactly zero. Earlier resampling pads a short field of view with zeros."""
    return blur_to(Volume(scan.data != 0, scan.affine), 1.5 * AFFINE_STEP_MM, AFFINE_STEP_MM / 2)


def _clear_of_padding(level: Level, signal: Volume, matrix: np.ndarray) -> Level:
    return level.only(np.flatnonzero(sample(signal.seen_through(matrix), level.points) > 0.85))


def refit_past_padding(
    whole: Level, scan: Pyramid, signal: Volume, matrix: np.ndarray, freedom: int = AFFINE
) -> np.ndarray:
    """Let go of the padding's edge, which a first fit takes for the brain's and squeezes the template into."""
    share = 1.0
    for _ in range(3):
        level = _clear_of_padding(whole, signal, matrix)
        before, share = share, len(level.points) / len(whole.points)
        if share < 0.25:
            raise ScanError("Most of the brain has no signal at all.")
        if abs(share - before) < 0.002:
            break
        matrix, _ = fit_linear(level, scan[AFFINE_STEP_MM], matrix, freedom, evaluations=15)
    return matrix


def fit_warp(
    target: Target, scan: Pyramid, matrix: np.ndarray, field_step_mm: float, signal: Volume | None = None
) -> Warp:
    """The map from template to scan: the cosine displacement, then `matrix`. With `signal`, padding is ignored."""
    coefficients = np.zeros((3, 1, 1, 1), np.float32)
    for stage in target.stages:
        level = target.level(stage.step_mm)
        mismatch = Mismatch(_clear_of_padding(level, signal, matrix) if signal else level, scan[stage.step_mm], matrix)
        coefficients = cosine.fit_cosines(mismatch, stage, coefficients)
    grid = box(field_step_mm, *FIELD_BOX)
    points, shifts = grid_points(grid), np.moveaxis(cosine.displacement(coefficients, grid), 0, -1)
    # The fit resists folding but cannot rule it out. A weak enough warp never folds.
    while Warp(points + shifts, grid.affine).volume_change().data.min() < _LEAST_JACOBIAN:
        shifts *= 0.95
    return Warp(points + shifts, grid.affine).then(matrix)
