"""Factor loadings as features: the images are the variables and the voxels are the observations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from adnipype.errors import InputError
from adnipype.learning.likelihood import max_factors, maximize_likelihood, starting_loadings, varimax


class Factors(NamedTuple):
    """A fitted factor model of n images."""

    loadings: np.ndarray  # images by factors
    uniquenesses: np.ndarray
    misfit: float

    @property
    def weights(self) -> np.ndarray:
        """P^-1 L (I + L' P^-1 L)^-1: how much of each standardized training image goes into each pattern."""
        scaled = self.loadings / self.uniquenesses[:, None]
        return scaled @ np.linalg.inv(np.eye(scaled.shape[1]) + self.loadings.T @ scaled)

    def log_likelihood(self, n_voxels: int) -> float:
        return -n_voxels / 2 * (self.misfit + len(self.loadings) * np.log(2 * np.pi))


def standardize(images: np.ndarray) -> np.ndarray:
    """Each row with mean 0 and variance 1. A flat row becomes 0."""
    centred = images - images.mean(axis=1, keepdims=True, dtype=np.float64)
    spread = np.sqrt(np.einsum("ij,ij->i", centred, centred) / images.shape[1])
    centred /= np.where(np.ptp(images, axis=1) > 0, spread, np.inf)[:, None]
    return centred


def project(images: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The loadings of any images on fitted patterns."""
    return standardize(images) @ patterns / len(patterns)


def fit_factors(standardized: np.ndarray, counts: Sequence[int]) -> Iterator[Factors]:
    """A model for each number of factors. Each is what it would be if fitted alone."""
    n_images, n_voxels = standardized.shape
    limit = max_factors(n_images, n_voxels)
    if refused := [count for count in counts if not 1 <= count <= limit]:
        raise InputError(
            f"{n_images} training images of {n_voxels} voxels can hold 1 to {limit} factors, not {refused[0]}"
        )
    correlation = standardized @ standardized.T / n_voxels
    start = starting_loadings(correlation, max(counts))
    for count in counts:
        loadings, uniquenesses, misfit = maximize_likelihood(correlation, start[:, :count])
        yield Factors(varimax(loadings), uniquenesses, misfit)


def sweep_loadings(
    train: np.ndarray, test: np.ndarray, counts: Sequence[int]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Training and test images' loadings for each number of factors, fitted on `train` alone."""
    standardized = standardize(train)
    correlations = standardize(test) @ standardized.T / train.shape[1]
    for factors in fit_factors(standardized, counts):
        yield factors.loadings, correlations @ factors.weights
