"""The bias field, and the intensities of pure CSF, grey and white matter under it."""

from typing import NamedTuple

import numpy as np

from adnipype.errors import ScanError
from adnipype.imaging.filters import convolve, gaussian
from adnipype.imaging.priors import Priors
from adnipype.imaging.resample import resample
from adnipype.imaging.templates import is_region
from adnipype.imaging.volume import Grid, Volume

_EVERY_OTHER = np.s_[::2, ::2, ::2]
_CONVEXITY = ("superior_frontal", "caudal_middle_frontal", "precentral", "postcentral", "superior_parietal")
_NO_TISSUES = "The image does not show CSF, grey and white matter where a brain has them."
_COSINES = 8
_STIFFNESS = 3e3
_LEAST_CONTRAST = 0.04
_BLOCK = [np.full(3, 1 / 3)] * 3


class Levels(NamedTuple):
    """Intensities of the pure tissues."""

    csf: float
    gm: float
    wm: float


def _smooth_field(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted least squares on a few cosines over a 2 mm grid, with a penalty on bending."""
    waves = np.arange(_COSINES)
    x, y, z = (np.cos(np.pi * np.outer((np.arange(n) + 0.5) / n, waves)) for n in values.shape)
    # Block means are as good as single voxels for so smooth a field, and far fewer.
    sums, totals = (convolve(data, _BLOCK, (3, 3, 3)) for data in (values * weights, weights))
    a, b, c = x[::3], y[::3], z[::3]
    aa, bb, cc = (np.einsum("ip,iq->ipq", basis, basis) for basis in (a, b, c))
    normal = np.einsum("ijk,ipq,jrs,ktu->prtqsu", totals, aa, bb, cc, optimize=True).reshape(_COSINES**3, -1)
    kx, ky, kz = np.ix_(*((np.pi * waves / (2 * n)) ** 2 for n in values.shape))
    normal += np.diag(_STIFFNESS * totals.sum() * (kx + ky + kz).ravel() ** 2)
    moments = np.einsum("ijk,ip,jr,kt->prt", sums, a, b, c, optimize=True)
    coefficients = np.linalg.solve(normal, moments.ravel()).reshape(moments.shape)
    return np.einsum("prt,ip,jr,kt->ijk", coefficients, x, y, z, optimize=True).astype(np.float32)


def _peak(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weighted median, and the spread about it as a standard deviation."""
    counts, edges = np.histogram(values, bins=1000, range=(0, 2), weights=weights)
    if counts.sum() < 1:
        raise ScanError(_NO_TISSUES)
    low, middle, high = np.interp([0.25, 0.5, 0.75], np.cumsum(counts) / counts.sum(), edges[1:])
    return float(middle), max(float(high - low) / 1.349, 0.01)


class _Samples:
    """Every other voxel of the brain, with what is expected of it."""

    def __init__(self, image: np.ndarray, priors: Priors) -> None:
        self.image = image[_EVERY_OTHER]
        gm, wm, brain = (prior[_EVERY_OTHER] for prior in (priors.gm, priors.wm, priors.brain))
        # These are mixtures, and would be taken for dips and bumps in the field.
        mixed = is_region("brainstem", "ventral_diencephalon", "thalamus", "pallidum")[priors.atlas[_EVERY_OTHER]]
        self.inside = (brain > 0.5) & ~mixed & (self.image > 0)
        self.values = self.image[self.inside]
        self.priors = np.stack([np.maximum(brain - gm - wm, 0), gm, wm])[:, self.inside]
        self.slope = np.sqrt(
            sum(change[_EVERY_OTHER][self.inside] ** 2 for change in np.gradient(gaussian(image, 0.7)))
        )
        parcels = priors.parcels[_EVERY_OTHER][self.inside]
        self.sulci = is_region(*_CONVEXITY)[parcels] & (self.priors[0] > 0.5)
        if not self.sulci.any():
            raise ScanError(_NO_TISSUES)

    def spread(self, values: np.ndarray) -> np.ndarray:
        whole = np.zeros(self.inside.shape, np.float32)
        whole[self.inside] = values
        return whole


def _fluid_level(corrected: np.ndarray, purity: np.ndarray, gm: float, samples: _Samples) -> float:
    """Small ventricles and sulci hold little pure CSF, so its level is read from the dark end."""
    fluid = samples.priors[0] > 0.5
    darkest = np.percentile(corrected[fluid], 5)
    level, _ = _peak(corrected, purity * fluid * (corrected <= darkest + max(gm - darkest, 0) / 4))
    # Some processing leaves every sulcus brighter than the ventricles, and it is sulci that border the cortex.
    return max(level, float(np.percentile(corrected[samples.sulci], 2)))


def fit_bias(image: np.ndarray, priors: Priors, rounds: int, local_mm: float = 0) -> tuple[np.ndarray, Levels]:
    """The image divided by its bias field, which takes white matter to 1, and the tissues' levels after that.

    `local_mm` follows the white matter that closely in the end, which is safe only once the broad field has gone.
    """
    samples = _Samples(image, priors)
    field, belief = np.full_like(samples.image, np.median(samples.values)), samples.priors**4
    for _ in range(rounds):
        corrected, steepness = samples.values / field[samples.inside], samples.slope / field[samples.inside]
        # Where the image is steep a voxel is a mixture, and says little about any one tissue.
        purity = 1 / (1 + (steepness / max(np.percentile(steepness[::7], 25), 1e-3)) ** 4)
        (csf, _), (gm, gm_spread), (wm, wm_spread) = (_peak(corrected, purity * tissue) for tissue in belief)
        # The floors of blurred sulci are flat, and must not pass for pure grey matter.
        csf = max(csf, float(np.median(corrected[samples.sulci])))
        spreads = np.array([[gm_spread], [gm_spread], [wm_spread]], np.float32)
        distances = (corrected - np.array([[csf], [gm], [wm]], np.float32)) / spreads
        # Student's t, since vessels and lesions make long tails.
        belief = (samples.priors + 0.02) / spreads * (1 + distances**2 / 8) ** -4.5
        belief *= (samples.priors > 0.2) / belief.sum(axis=0)
        # The cortex is what is to be measured, so it has more say than its wider spread would give it.
        precision = np.array([[3 * (gm / gm_spread) ** 2], [(wm / wm_spread) ** 2]], np.float32)
        trust = purity * belief[1:] / (1 + distances[1:] ** 2 / 4) * precision
        residuals = np.log(samples.values) - trust[0] * np.log(gm / wm) / (trust.sum(axis=0) + 1e-20)
        field = np.exp(_smooth_field(samples.spread(residuals), samples.spread(trust.sum(axis=0))))
    levels = Levels(_fluid_level(corrected, purity, gm, samples) / wm, gm / wm, 1.0)
    if np.diff(levels).min() < _LEAST_CONTRAST:
        raise ScanError("This is not a T1-weighted brain: white matter is not brighter than grey, or grey than CSF.")
    if local_mm:
        white = samples.spread(purity * (samples.priors[2] > 0.3))
        field *= _local_white(samples.image / field, white, levels, local_mm / 2)
    return image / resample(Volume(field, np.diag([2.0, 2, 2, 1])), Grid(image.shape, np.eye(4))).data, levels


def _local_white(image: np.ndarray, weights: np.ndarray, levels: Levels, sigma: float) -> np.ndarray:
    """The nearest peak of white matter's intensity. Earlier corrections leave ripples that cosines cannot follow."""
    white = np.ones_like(image)
    for _ in range(3):
        near_peak = weights * np.exp(-0.5 * ((image / white - 1) / ((1 - levels.gm) / 4)) ** 2)
        # Where there is next to no white matter, it stays at 1.
        white = (gaussian(near_peak * image, sigma) + 0.003) / (gaussian(near_peak, sigma) + 0.003)
    return white
