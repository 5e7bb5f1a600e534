"""Removing covariates and site effects from features. Neither step is told anyone's diagnosis.

Sites are harmonized by parametric ComBat (Johnson, Li and Rabinovic, 2007). A site with fewer than
`MIN_SITE_PEOPLE` training people is left as it is, and so is one that training never saw.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

MIN_SITE_PEOPLE = 5


class Confounds(NamedTuple):
    """What is known of each row apart from its features."""

    covariates: np.ndarray  # rows by covariates, of which there may be none; NaN where unknown
    sites: np.ndarray  # "" where unknown

    def pick(self, rows: np.ndarray) -> "Confounds":
        return Confounds(self.covariates[rows], self.sites[rows])


@dataclass(frozen=True)
class Adjustment:
    """Keeps each feature's training mean. The last axis of the 2-D arrays runs over features."""

    centre: np.ndarray  # the covariates' training means, which also stand in for unknown values
    slopes: np.ndarray
    sites: tuple[str, ...]
    gains: np.ndarray
    offsets: np.ndarray

    def apply(self, X: np.ndarray, confounds: Confounds) -> None:
        """Adjust X in place."""
        centred = np.nan_to_num(confounds.covariates - self.centre)
        for k, row in enumerate(X):  # a row at a time, since X may be most of the memory in use
            row -= centred[k] @ self.slopes
            if confounds.sites[k] in self.sites:
                site = self.sites.index(confounds.sites[k])
                row *= self.gains[site]
                row += self.offsets[site]

    def pick(self, columns: np.ndarray) -> "Adjustment":
        return replace(self, **{name: getattr(self, name)[:, columns] for name in ("slopes", "gains", "offsets")})


def fit_adjustment(X: np.ndarray, confounds: Confounds, weights: np.ndarray) -> Adjustment:
    """`weights` sum to 1 for each person."""
    known = ~np.isnan(confounds.covariates)
    centre = weights @ np.nan_to_num(confounds.covariates) / np.maximum(weights @ known, 1e-12)
    centred = np.nan_to_num(confounds.covariates - centre)
    spread = np.sqrt(weights @ centred**2 / weights.sum())
    spread[spread <= 1e-9 * np.abs(centre)] = np.inf  # a constant covariate gets no slope

    sizes = {site: weights[confounds.sites == site].sum() for site in sorted(set(confounds.sites) - {""})}
    sites = tuple(site for site, size in sizes.items() if size > MIN_SITE_PEOPLE - 1e-6)
    members = np.array([confounds.sites == site for site in sites], dtype=bool).reshape(len(sites), len(X))
    design = np.column_stack([centred / spread, members.T, ~members.any(axis=0)])
    root = np.sqrt(weights)
    estimates = (np.linalg.pinv(design * root[:, None], rcond=1e-8) * root).astype(X.dtype) @ X
    slopes, site_means = estimates[: len(centre)] / spread[:, None], estimates[len(centre) : -1].astype(np.float64)
    if len(sites) < 2:
        return Adjustment(centre, slopes, (), site_means[:0], site_means[:0])

    n = (members @ weights)[:, None]
    scatter = np.array([weights[rows] @ (X[rows] - design[rows] @ estimates) ** 2 for rows in members])
    mean = (n * site_means).sum(axis=0) / n.sum()
    pooled = np.sqrt(np.maximum(scatter.sum(axis=0) / n.sum(), 1e-30))
    shifts, variances = _shrink((site_means - mean) / pooled, scatter / pooled**2, n)
    gains = 1 / np.sqrt(variances)
    return Adjustment(centre, slopes, sites, gains, mean - (mean + shifts * pooled) * gains)


def _shrink(shifts: np.ndarray, scatter: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Empirical Bayes: draw each feature's site shift and variance towards those of the site's other features."""
    variances = np.maximum(scatter / (n - 1), 1e-6)
    if shifts.shape[1] < 2:
        return shifts, variances
    prior_shift, prior_spread = shifts.mean(axis=1, keepdims=True), shifts.var(axis=1, ddof=1, keepdims=True)
    typical = variances.mean(axis=1, keepdims=True)
    shape = 2 + typical**2 / np.maximum(variances.var(axis=1, ddof=1, keepdims=True), 1e-12)
    for _ in range(10):  # each pass gains about two digits
        shrunk = (n * prior_spread * shifts + variances * prior_shift) / (n * prior_spread + variances)
        variances = (typical * (shape - 1) + (scatter + n * (shifts - shrunk) ** 2) / 2) / (n / 2 + shape - 1)
    return shrunk, variances
