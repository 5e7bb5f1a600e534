"""The bias field, and the intensities of pure CSF, grey and white matter under it."""

from typing import NamedTuple

import numpy as np

from adnipype.errors import ScanError
from adnipype.imaging.filters import convolve

_COSINES = 8
_STIFFNESS = 2e4
_ROUNDS = 8
_BLOCK = [np.full(3, 1 / 3)] * 3


class Levels(NamedTuple):
    """Intensities of the pure tissues."""

    csf: float
    gm: float
    wm: float


def _smooth_field(values: np.ndarray, weights: np.ndarray, step_mm: float) -> np.ndarray:
    """Weighted least squares on a few cosines, with a penalty on bending."""
    waves = np.arange(_COSINES)
    x, y, z = (np.cos(np.pi * np.outer((np.arange(n) + 0.5) / n, waves)) for n in values.shape)
    # Block means are as good as single voxels for so smooth a field, and far fewer.
    sums, totals = (convolve(data, _BLOCK, (3, 3, 3)) for data in (values * weights, weights))
    a, b, c = x[::3], y[::3], z[::3]
    aa, bb, cc = (np.einsum("ip,iq->ipq", basis, basis) for basis in (a, b, c))
    normal = np.einsum("ijk,ipq,jrs,ktu->prtqsu", totals, aa, bb, cc, optimize=True).reshape(_COSINES**3, -1)
    kx, ky, kz = np.ix_(*((np.pi * waves / (n * step_mm)) ** 2 for n in values.shape))
    normal += np.diag(_STIFFNESS * totals.sum() * (kx + ky + kz).ravel() ** 2)
    moments = np.einsum("ijk,ip,jr,kt->prt", sums, a, b, c, optimize=True)
    coefficients = np.linalg.solve(normal, moments.ravel()).reshape(moments.shape)
    return np.einsum("prt,ip,jr,kt->ijk", coefficients, x, y, z, optimize=True).astype(np.float32)


def _peak(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weighted median, and the spread about it as a standard deviation."""
    counts, edges = np.histogram(values, bins=1000, range=(0, 2), weights=weights)
    if counts.sum() < 1:
        raise ScanError("The image does not show CSF, grey and white matter where a brain has them.")
    low, middle, high = np.interp([0.25, 0.5, 0.75], np.cumsum(counts) / counts.sum(), edges[1:])
    return float(middle), max(float(high - low) / 1.349, 0.01)


def fit_bias(image: np.ndarray, slope: np.ndarray, priors: np.ndarray, step_mm: float) -> tuple[np.ndarray, Levels]:
    """The field to divide by, which takes white matter to 1, and the tissues' levels after that.

    `priors` holds CSF, GM and WM, and is zero outside the brain. `slope` is the image's gradient magnitude:
    where it is steep a voxel is a mixture, and says little about any one tissue.
    """
    inside = (priors.sum(axis=0) > 0.5) & (image > 0)
    values, slope, priors = image[inside], slope[inside], priors[:, inside]
    weights, residuals = np.zeros((2, *image.shape), np.float32)
    field = np.full_like(image, np.median(values))
    belief = priors**4
    for _ in range(_ROUNDS):
        corrected, steepness = values / field[inside], slope / field[inside]
        purity = 1 / (1 + (steepness / np.percentile(steepness[::7], 25)) ** 4)
        (csf, _), (gm, gm_spread), (wm, wm_spread) = (_peak(corrected, purity * tissue) for tissue in belief)
        spreads = np.array([[gm_spread], [gm_spread], [wm_spread]], np.float32)
        distances = (corrected - np.array([[csf], [gm], [wm]], np.float32)) / spreads
        # Student's t, since vessels and lesions make long tails.
        belief = (priors + 0.02) / spreads * (1 + distances**2 / 8) ** -4.5
        belief /= belief.sum(axis=0)
        belief *= priors > 0.2
        # The cortex is what is to be measured, so it has more say than its wider spread would give it.
        precision = np.array([[3 * (gm / gm_spread) ** 2], [(wm / wm_spread) ** 2]], np.float32)
        trust = purity * belief[1:] / (1 + distances[1:] ** 2 / 4) * precision
        weights[inside] = trust.sum(axis=0)
        residuals[inside] = np.log(values) - (trust[0] * np.log(gm / wm)) / (trust.sum(axis=0) + 1e-20)
        field = np.exp(_smooth_field(residuals, weights, step_mm))
    # Small ventricles and sulci hold little pure CSF, so its level is read from the dark end.
    fluid = priors[0] > 0.7
    darkest = np.percentile(corrected[fluid], 10)
    csf, _ = _peak(corrected, purity * fluid * (corrected < darkest + (gm - darkest) / 4))
    return field, Levels(csf / wm, gm / wm, 1.0)
