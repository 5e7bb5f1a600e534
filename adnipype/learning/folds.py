"""Folds of people. Rows take their person's fold, so that one person's scans never straddle two."""

import zlib

import numpy as np

INNER_FOLDS = 5


def deal(groups: np.ndarray, n_folds: int, seed: int, repeat: int = 0) -> np.ndarray:
    """A fold for each person, dealt evenly within each group.

    A group's deal depends on no other group, so contrasts that share a diagnosis share its folds.
    """
    folds = np.empty(len(groups), dtype=int)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        random = np.random.default_rng([seed, repeat, zlib.crc32(str(group).encode())])
        folds[random.permutation(members)] = np.arange(len(members)) % n_folds
    return folds


def inner_folds(people: np.ndarray, positive: np.ndarray, seed: int) -> np.ndarray:
    """A fold for each training row. There are fewer folds where a class has fewer than five people."""
    _, first, person = np.unique(people, return_index=True, return_inverse=True)
    labels = positive[first]
    return deal(labels, min(INNER_FOLDS, labels.sum(), (~labels).sum()), seed)[person]


def visit_weights(people: np.ndarray) -> np.ndarray:
    """A weight for each row, such that every person weighs 1."""
    _, person, visits = np.unique(people, return_inverse=True, return_counts=True)
    return 1 / visits[person]
