"""A simulated person: how they differ from the phantom, and their tissues on a scanner's grid."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from adnipype.errors import InputError
from adnipype.imaging.filters import gaussian, gaussian_taps
from adnipype.imaging.resample import NEAREST, grid_points, sample
from adnipype.imaging.templates import LOBES, box, is_region, lobe_numbers, template
from adnipype.imaging.volume import Grid, Volume
from adnipype.simulate.phantom import REACH_MM, phantom

LOBE_NAMES = tuple(lobe[0].upper() + side for lobe in LOBES for side in "LR")
LOBE_OF_PARCEL = lobe_numbers()
SITES = ("A", "B", "C")

# The pattern of Alzheimer's disease. Each number multiplies the size that was asked for.
LOSS_BY_LOBE = {"F": 0.3, "T": 1.0, "P": 0.7, "O": 0.0}
THINNING_BY_PARCEL = 1 + is_region("hippocampus", "amygdala", "entorhinal").astype(np.float32)
HYPOMETABOLISM_BY_PARCEL = is_region(
    "posterior_cingulate", "isthmus_cingulate", "precuneus", "inferior_parietal"
) + 0.7 * is_region("supramarginal", "middle_temporal", "inferior_temporal")
SEVERITY = {"CN": (0.0, 0.0), "MCI": (0.25, 0.75), "AD": (0.75, 1.25)}

_WARP_GRID = box(4, (-112, -148, -128), (112, 112, 120))
_TEMPLATE_TO_ADULT = 0.905  # the template is larger than a real head


@dataclass(frozen=True)
class Person:
    """`seed` fixes the healthy anatomy, so `dataclasses.replace` gives the same person with another disease."""

    seed: tuple[int, ...]
    age: float
    sex: str
    site: str
    diagnosis: str = "CN"
    loss: Mapping[str, float] = field(default_factory=dict)  # the fraction of grey matter lost, by LOBE_NAMES
    hypometabolism: float = 0.0  # the fraction of uptake lost where the disease is worst

    def __post_init__(self) -> None:
        if unknown := set(self.loss) - set(LOBE_NAMES):
            raise InputError(f"There is no lobe {unknown.pop()!r}: choose from {', '.join(LOBE_NAMES)}")
        if not all(0 <= fraction <= 0.5 for fraction in self.loss.values()):
            raise InputError("A lobe's loss of grey matter must be a fraction from 0 to 0.5")
        if not 0 <= self.hypometabolism <= 1:
            raise InputError("Hypometabolism must be a fraction from 0 to 1")

    def random(self, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that drawing more of one thing changes no other."""
        return np.random.default_rng([*self.seed, *purpose.encode()])


def draw_person(
    seed: int | tuple[int, ...], diagnosis: str = "CN", *, atrophy: float = 0.0, hypometabolism: float = 0.0
) -> Person:
    """Only the disease depends on the diagnosis. The two sizes are those of an average person with AD."""
    seed = seed if isinstance(seed, tuple) else (seed,)
    rng = np.random.default_rng(seed)
    age, sex, site = round(rng.uniform(60, 88), 1), str(rng.choice(["F", "M"])), str(rng.choice(SITES))
    severity = rng.uniform(*SEVERITY[diagnosis])
    loss = {lobe: atrophy * severity * LOSS_BY_LOBE[lobe[0]] for lobe in LOBE_NAMES}
    return Person(seed, age, sex, site, diagnosis, loss, hypometabolism * severity)


@dataclass(frozen=True)
class Anatomy:
    """The truth on a scan's grid. Tissues are fractions of a voxel, listed for the voxels that are `inside`."""

    grid: Grid
    inside: np.ndarray
    gm: np.ndarray
    wm: np.ndarray
    csf: np.ndarray
    parcels: np.ndarray
    head: np.ndarray  # on the whole grid: the T1 intensity of skull, scalp and neck

    def volume(self, values: np.ndarray) -> Volume:
        """Values of the voxels inside, such as `gm`, as an image."""
        data = np.zeros(self.grid.shape, values.dtype)
        data[self.inside] = values
        return Volume(data, self.grid.affine)

    @cached_property
    def _labels(self) -> np.ndarray:
        largest = np.where(self.gm >= np.maximum(self.wm, self.csf), 1, np.where(self.wm >= self.csf, 2, 3))
        return (largest * (self.gm + self.wm + self.csf >= 0.5)).astype(np.uint8)

    @property
    def tissues(self) -> Volume:
        """Each voxel's largest tissue: 1 GM, 2 WM, 3 CSF."""
        return self.volume(self._labels)

    @property
    def lobes(self) -> Volume:
        """Grey matter by lobe, numbered from 1 as in LOBE_NAMES."""
        return self.volume(LOBE_OF_PARCEL[self.parcels] * (self._labels == 1))

    @property
    def volumes_ml(self) -> dict[str, float]:
        """Sums of the fractions, under the names of morphometry.tsv."""
        grey = np.bincount(self.parcels, self.gm, minlength=256)
        voxels = {"GM": grey.sum(), "WM": self.wm.sum(dtype=float), "CSF": self.csf.sum(dtype=float)}
        voxels["ICV"] = sum(voxels.values())
        voxels |= {name: grey[label == LOBE_OF_PARCEL].sum() for label, name in enumerate(LOBE_NAMES, start=1)}
        for name in ("hippocampus", "amygdala"):
            voxels |= {f"{name}_{side}": grey[is_region(name, side=side)].sum() for side in "LR"}
        voxel_ml = Volume(self.head, self.grid.affine).voxel_ml
        return {name: float(count * voxel_ml) for name, count in voxels.items()}


def draw_anatomy(person: Person, grid: Grid, pose: np.ndarray) -> Anatomy:
    """The person on a grid of cubic voxels. `pose` is the rigid map from the scanner's world to their upright head."""
    model = phantom()
    rng = person.random("size")
    size = _TEMPLATE_TO_ADULT * (1.02 if person.sex == "M" else 0.98) * rng.normal(1, 0.02)
    to_template = np.diag([*1 / (size * rng.normal(1, 0.02, 3)), 1]) @ pose @ grid.affine
    points = grid_points(Grid(grid.shape, to_template))
    for axis, shift in enumerate([sample(component, points) for component in _warp(person)]):
        points[..., axis] += shift
    voxel_mm = np.float32(np.linalg.norm(grid.affine[:3, 0]) / size)

    def filled(depth: np.ndarray) -> np.ndarray:
        return np.clip(0.5 + depth / voxel_mm, 0, 1)

    head = sample(model.head, points)
    depth = sample(model.intracranial, points, outside=-REACH_MM)
    inside = depth > -voxel_mm / 2
    points, intracranial = points[inside], filled(depth[inside])
    head[inside] *= 1 - intracranial

    parcels = sample(template("parcels"), points, NEAREST)
    pial = sample(model.pial, points)
    wm = filled(np.minimum(sample(model.white, points), pial))
    pial -= _healthy_thinning(person)[parcels]
    gm = np.maximum(filled(pial) - wm, 0).clip(max=np.maximum(intracranial - wm, 0))

    def thin(chosen: np.ndarray, fraction: float) -> np.ndarray:
        """The chosen grey matter once its outer surface has sunk far enough for it to lose `fraction`."""
        healthy, surface, white, rate = gm[chosen], pial[chosen], wm[chosen], THINNING_BY_PARCEL[parcels[chosen]]

        def left(sunk_mm: float) -> np.ndarray:
            return np.clip(filled(surface - sunk_mm * rate) - white, 0, healthy)

        wanted = (1 - fraction) * healthy.sum(dtype=float)
        return left(brentq(lambda mm: left(mm).sum(dtype=float) - wanted, 0, 3 * REACH_MM, xtol=1e-5))

    lobes = LOBE_OF_PARCEL[parcels] * (gm > 0)
    for name, fraction in person.loss.items():
        if fraction > 0:
            chosen = np.flatnonzero(lobes == LOBE_NAMES.index(name) + 1)
            gm[chosen] = thin(chosen, fraction)
    return Anatomy(grid, inside, gm, wm, np.maximum(intracranial - gm - wm, 0), parcels, head)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> np.ndarray:
    """A Gaussian random field of unit variance, blurred by `sigma` voxels."""
    taps = gaussian_taps(sigma)
    margin = len(taps) // 2  # the filter repeats the edge, which would raise the variance there
    noise = gaussian(rng.standard_normal(np.add(shape, 2 * margin), np.float32), sigma)
    return noise[(slice(margin, -margin),) * 3] / np.float32(np.sum(taps**2) ** 1.5)


def _healthy_thinning(person: Person) -> np.ndarray:
    """Millimetres by which each parcel's outer surface lies below the phantom's."""
    rng = person.random("thickness")
    return (0.1 + 0.004 * (person.age - 74) + rng.normal(0, 0.06) + rng.normal(0, 0.05, 256)).astype(np.float32)


def _warp(person: Person) -> list[Volume]:
    """Millimetres along each axis from a point of the scaled head to its place in the phantom."""
    model, rng, grid = phantom(), person.random("warp"), _WARP_GRID
    start = grid_points(grid)
    in_brain = np.clip(2 * sample(model.brain, start) - 0.8, 0, 1)  # gyri vary, and the skull stays smooth
    shape = [
        1.5 * smooth_noise(rng, grid.shape, 6) + 0.9 * in_brain * smooth_noise(rng, grid.shape, 1.3) for _ in range(3)
    ]

    # Points that flow towards the phantom's ventricles read fluid there, so the person's ventricles are wider.
    widening = 110 * np.exp(rng.normal(0.02 * (person.age - 74), 0.45))
    pull = [Volume(slope, model.ventricles.affine) for slope in np.gradient(model.ventricles.data, 2.0)]
    points, steps = start + np.stack(shape, axis=-1), 4
    for _ in range(steps):
        points += np.stack([sample(slope, points) for slope in pull], axis=-1) * np.float32(widening / steps)
    return [Volume(points[..., axis] - start[..., axis], grid.affine) for axis in range(3)]
