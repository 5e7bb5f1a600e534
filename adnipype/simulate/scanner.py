"""Simulated T1 and FDG scans of a simulated person, each with its own pose, origin, scale and noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from adnipype.errors import InputError
from adnipype.imaging.filters import FWHM_PER_SIGMA, gaussian
from adnipype.imaging.templates import is_region
from adnipype.imaging.volume import Grid, Volume
from adnipype.simulate.person import HYPOMETABOLISM_BY_PARCEL, Anatomy, Person, draw_anatomy, draw_person

T1_FIELD_MM = (176, 224, 200)
PET_FIELD_MM = (192, 224, 180)
PET_VOXEL_MM = 2.0
_HEAD_CENTRE_MM = (0, -15, 6)

# By site. T1 intensities are against white matter.
T1_GREY = {"A": 0.62, "B": 0.66, "C": 0.58}
T1_CSF = {"A": 0.18, "B": 0.22, "C": 0.15}
T1_NOISE = {"A": 0.03, "B": 0.035, "C": 0.025}
PET_FWHM_MM = {"A": 6.0, "B": 6.5, "C": 7.0}

# FDG uptake against the neocortex.
_GREY_UPTAKE = (
    1
    - 0.15 * is_region("cerebellum")
    - 0.3 * is_region("hippocampus", "amygdala", "entorhinal", "parahippocampal", "pallidum")
)
_WHITE_UPTAKE = 0.25 + 0.25 * is_region("brainstem")
_SOFT_TISSUE_UPTAKE = 0.12


class Scan(NamedTuple):
    image: Volume
    truth: Anatomy


def scan_t1(person: Person, *, voxel_mm: float = 1.0, visit: int = 0) -> Scan:
    """A whole-head T1 with a bias field and Rician noise. Another `visit` is a rescan of the same anatomy."""
    check_voxel_size(voxel_mm)
    rng = person.random(f"T1 {visit}")
    truth = _position(person, rng, T1_FIELD_MM, voxel_mm)
    grey = T1_GREY[person.site] + rng.normal(0, 0.01) + 0.12 * is_region("thalamus", "pallidum", "putamen")
    signal = truth.head.copy()
    signal[truth.inside] += (
        truth.wm + grey.astype(np.float32)[truth.parcels] * truth.gm + T1_CSF[person.site] * truth.csf
    )
    signal = gaussian(signal, 0.3) * _bias(rng, signal.shape, 0.07)
    noise = np.float32(T1_NOISE[person.site] * rng.uniform(0.8, 1.2))
    real, imaginary = (noise * rng.standard_normal(signal.shape, np.float32) for _ in range(2))
    magnitude = np.sqrt((signal + real) ** 2 + imaginary**2) * np.float32(rng.uniform(300, 900))
    return Scan(Volume(np.rint(magnitude).astype(np.int16), truth.grid.affine), truth)


def scan_pet(person: Person, *, visit: int = 0) -> Scan:
    """A static FDG scan in Bq/mL, with counting noise that the reconstruction filter has blurred."""
    rng = person.random(f"PET {visit}")
    truth = _position(person, rng, PET_FIELD_MM, PET_VOXEL_MM)
    healthy = _GREY_UPTAKE * person.random("uptake").normal(1, 0.04, 256)
    grey = healthy * (1 - person.hypometabolism * HYPOMETABOLISM_BY_PARCEL)
    activity = _SOFT_TISSUE_UPTAKE * np.minimum(truth.head / 0.45, 1)
    activity[truth.inside] += (
        grey[truth.parcels] * truth.gm + _WHITE_UPTAKE[truth.parcels] * truth.wm + 0.02 * truth.csf
    )

    # The detector and the filter each give half of the blur's variance.
    sigma = PET_FWHM_MM[person.site] / FWHM_PER_SIGMA / PET_VOXEL_MM / np.sqrt(2)
    detected = (gaussian(activity, sigma) + 0.005) * _bias(rng, activity.shape, 0.015)
    detected += rng.uniform(0.18, 0.26) * np.sqrt(detected) * rng.standard_normal(detected.shape, np.float32)
    image = np.maximum(gaussian(detected, sigma), 0) * rng.uniform(9000, 20000)
    return Scan(Volume(np.rint(image).astype(np.int16), truth.grid.affine), truth)


def thinned_pair(
    lobe: str, loss: float, *, seed: int = 0, voxel_mm: float = 1.0, rescan: bool = False
) -> tuple[Scan, Scan]:
    """One person's T1 before and after `lobe` (FL, FR, TL, ...) loses the fraction `loss` of its grey matter.

    Nothing else differs, not even the noise, unless `rescan` gives the second scan its own pose, bias and noise.
    """
    healthy = draw_person(seed)
    thinned = replace(healthy, loss={lobe: loss})
    return scan_t1(healthy, voxel_mm=voxel_mm), scan_t1(thinned, voxel_mm=voxel_mm, visit=int(rescan))


def check_voxel_size(voxel_mm: float) -> None:
    if not 0.7 <= voxel_mm <= 3:
        raise InputError(f"A simulated T1 needs voxels of 0.7 to 3 mm, not {voxel_mm:g}")


def _position(person: Person, rng: np.random.Generator, field_mm: tuple[int, int, int], voxel_mm: float) -> Anatomy:
    """The head, tilted and a little off centre, in a field of view whose origin is anywhere near."""
    shape = np.round(np.divide(field_mm, voxel_mm)).astype(int)
    centre = rng.uniform(-40, 40, 3)
    grid = Grid(tuple(shape.tolist()), from_matvec(np.eye(3) * voxel_mm, centre - (shape - 1) / 2 * voxel_mm))
    tilt = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * (12, 5, 5), degrees=True).as_matrix()
    return draw_anatomy(person, grid, from_matvec(tilt, _HEAD_CENTRE_MM + rng.uniform(-3, 3, 3) - tilt @ centre))


def _bias(rng: np.random.Generator, shape: tuple[int, ...], size: float) -> np.ndarray:
    """A smooth gain whose logarithm is a sum of low cosines with a standard deviation near `size`."""
    orders = np.indices((3, 3, 3)).sum(axis=0)
    weights = rng.standard_normal(orders.shape) * (orders > 0) / np.maximum(orders, 1) * 0.6 * size
    cosines = [np.cos(np.outer(np.arange(3), np.linspace(0, np.pi, n))).astype(np.float32) for n in shape]
    log_gain = weights.astype(np.float32)
    for basis in cosines:
        log_gain = np.tensordot(log_gain, basis, (0, 0))
    return np.exp(log_gain)
