"""Measures of performance, their 95% intervals, and calibration.

Scores have the shape (repeats, people, classes), and each measure is a mean over the repeats.

In k-fold cross-validation a person is tested once, and also helps to train the rules for (k - 1) / k of the others.
When the features carry nothing, each role adds as much variance as the other. So every interval here takes the
sampling variance times 1 + (k - 1) / k. For a model tested on new people, pass `n_folds=1`.
"""

from itertools import combinations

import numpy as np
from scipy import optimize, special

_Z = 1.959964


def performance(truth: np.ndarray, scores: np.ndarray, n_folds: int) -> dict[str, float]:
    """The measures of results.tsv. With more than two classes, AUC is the mean over pairs (Hand and Till, 2001)."""
    inflation = 2 - 1 / n_folds
    sizes = np.bincount(truth, minlength=scores.shape[2])
    right = (scores.argmax(axis=2) == truth).mean(axis=0)
    recalls = np.bincount(truth, right) / sizes
    area = float(_placements(truth, scores).mean(axis=0) @ _class_weights(truth))
    row = {"n_people": len(truth), "balanced_accuracy": recalls.mean(), "accuracy": right.mean(), "auc": area}
    row["ci_low"], row["ci_high"] = wilson(recalls.mean(), len(sizes) ** 2 / (1 / sizes).sum() / inflation)
    smallest, next_smallest = np.sort(sizes)[:2]
    row["auc_ci_low"], row["auc_ci_high"] = _auc_interval(area, smallest, next_smallest, inflation)
    if len(sizes) == 2:
        for name, recall, size in zip(("specificity", "sensitivity"), recalls, sizes, strict=True):
            row[name] = recall
            row[f"{name}_ci_low"], row[f"{name}_ci_high"] = wilson(recall, size / inflation)
    return row


def balanced_accuracy(truth: np.ndarray, scores: np.ndarray) -> float:
    return float((scores.argmax(axis=2) == truth).mean(axis=0) @ _class_weights(truth))


def paired_differences(truth: np.ndarray, scores: np.ndarray, reference: np.ndarray, n_folds: int) -> dict[str, float]:
    """Balanced accuracy and AUC of `scores` minus those of `reference`, on the same people and folds."""
    weights = _class_weights(truth)
    right = (scores.argmax(axis=2) == truth).astype(float) - (reference.argmax(axis=2) == truth)
    placed = _placements(truth, scores) - _placements(truth, reference)
    row = {}
    # A person's placement counts twice, as each pair of people has two members (DeLong et al., 1988).
    for name, by_person, influence in ("difference", right, 1), ("auc_difference", placed, 2):
        within = [by_person[:, truth == k].var(axis=1, ddof=1).mean() / n for k, n in enumerate(np.bincount(truth))]
        # The last term keeps an interval open when the two methods happen to agree on everyone.
        variance = influence**2 * sum(within) / len(within) ** 2 + 1 / len(truth) ** 2
        margin = _Z * np.sqrt(variance * (2 - 1 / n_folds))
        row[name] = difference = float(by_person.mean(axis=0) @ weights)
        row[f"{name}_ci_low"], row[f"{name}_ci_high"] = max(difference - margin, -1), min(difference + margin, 1)
    return row


def wilson(rate: float, n: float) -> tuple[float, float]:
    centre = (rate + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    margin = _Z * np.sqrt(max(rate * (1 - rate), 0) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return float(np.clip(centre - margin, 0, rate)), float(np.clip(centre + margin, rate, 1))


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    return float(_share_beaten(scores[positive], scores[~positive]).mean())


def auc_error(area: float, n_negative: int, n_positive: int) -> float:
    """Hanley and McNeil's (1982) standard error, in Newcombe's (2006) form that treats the classes alike."""
    others = (n_negative + n_positive) / 2 - 1
    spread = 1 + others * ((1 - area) / (2 - area) + area / (1 + area))
    return float(np.sqrt(max(area * (1 - area), 0) * spread / (n_negative * n_positive)))


def probabilities(scores: np.ndarray, sharpness: float) -> np.ndarray:
    """For equally common classes. The highest score always has the highest probability."""
    return special.softmax(sharpness * scores, axis=-1)


def calibrate(truth: np.ndarray, scores: np.ndarray) -> float:
    """The sharpness that makes out-of-fold scores most likely, with Platt's (1999) softened targets."""
    n_classes = scores.shape[2]
    doubt = (1 / (np.bincount(truth) + 2)[truth])[:, None]
    targets = np.where(np.eye(n_classes, dtype=bool)[truth], 1 - doubt, doubt / (n_classes - 1))
    targets *= _class_weights(truth)[:, None]
    typical = max(float(np.median(np.abs(scores))), 1e-9)

    def loss(exponent: float) -> float:
        logits = np.exp(exponent) / typical * scores
        return float((targets * (np.logaddexp.reduce(logits, axis=2, keepdims=True) - logits)).sum())

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-7, 4), method="bounded").x)) / typical


def _class_weights(truth: np.ndarray) -> np.ndarray:
    sizes = np.bincount(truth)
    return 1 / (sizes[truth] * np.count_nonzero(sizes))


def _share_beaten(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of `others` that each value exceeds along the last axis. A tie counts half."""
    from scipy.stats import rankdata  # slow to import, and predicting needs none of it

    together = rankdata(np.concatenate([values, others], axis=-1), axis=-1)[..., : values.shape[-1]]
    return (together - rankdata(values, axis=-1)) / others.shape[-1]


def _placements(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Repeats by people: the share of the other classes' people against whom each is ranked the right way."""
    placements = np.zeros(scores.shape[:2])
    for a, b in combinations(range(scores.shape[2]), 2):
        margin = scores[..., b] - scores[..., a]
        placements[:, truth == b] += _share_beaten(margin[:, truth == b], margin[:, truth == a])
        placements[:, truth == a] += 1 - _share_beaten(margin[:, truth == a], margin[:, truth == b])
    return placements / (scores.shape[2] - 1)


def _auc_interval(area: float, n_first: int, n_second: int, inflation: float) -> tuple[float, float]:
    """The true areas from which the observed one lies within 1.96 standard errors."""

    def excess(true: float) -> float:
        return abs(true - area) - _Z * np.sqrt(inflation) * auc_error(true, n_first, n_second)

    inside = float(np.clip(area, 1e-6, 1 - 1e-6))
    return min(optimize.brentq(excess, 0, inside), area), max(optimize.brentq(excess, inside, 1), area)
