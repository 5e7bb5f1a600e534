import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from scipy.stats import binomtest
from sklearn import metrics

from adnipype.learning import statistics


def two_sided(score):
    return np.stack([-score, score], axis=-1).reshape(-1, np.shape(score)[-1], 2)


@given(st.integers(3, 30), st.integers(3, 30), st.sampled_from([-9, 0, 1, 9]), st.integers(0, 99))
def test_measures_match_scikit_learn(n_first, n_second, effect, seed):
    truth = np.repeat([0, 1], [n_first, n_second])
    score = np.round(np.random.default_rng(seed).normal(size=len(truth)) + effect * (truth - 0.5)) + 0.25  # with ties
    row = statistics.performance(truth, two_sided(score), n_folds=1)
    assert row["auc"] == pytest.approx(metrics.roc_auc_score(truth, score))
    assert row["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, score > 0))
    assert row["accuracy"] == pytest.approx(metrics.accuracy_score(truth, score > 0))
    assert row["specificity"] == pytest.approx(metrics.recall_score(truth, score > 0, pos_label=0))
    interval = binomtest(int((score[truth == 1] > 0).sum()), n_second).proportion_ci(method="wilson")
    assert (row["sensitivity_ci_low"], row["sensitivity_ci_high"]) == pytest.approx(tuple(interval), abs=1e-6)

    refitted = statistics.performance(truth, two_sided(score), n_folds=5)
    for value, low, high in ("balanced_accuracy", "ci_low", "ci_high"), ("auc", "auc_ci_low", "auc_ci_high"):
        assert 0 <= refitted[low] <= row[low] <= row[value] <= row[high] <= refitted[high] <= 1 + 1e-12
        assert refitted[high] - refitted[low] > row[high] - row[low] > 0


def test_intervals_on_new_people_cover_the_truth():
    """For two scores that separate the classes equally well: AUC 0.76, balanced accuracy 0.69, no difference."""
    random, truth, covered = np.random.default_rng(0), np.repeat([0, 1], [30, 50]), []
    for _ in range(300):
        first, second = (two_sided(random.normal(size=80) + truth - 0.5) for _ in range(2))
        row = statistics.performance(truth, first, 1) | statistics.paired_differences(truth, first, second, 1)
        truths = {"ci": special.ndtr(0.5), "auc_ci": special.ndtr(0.5**0.5), "difference_ci": 0, "auc_difference_ci": 0}
        covered.append([row[f"{name}_low"] <= value <= row[f"{name}_high"] for name, value in truths.items()])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.03)


def test_calibration_recovers_the_odds_for_equal_priors():
    truth = np.repeat([0, 1], [6000, 1500])
    score = np.random.default_rng(0).normal(size=len(truth)) + truth - 0.5  # the log-odds are the score itself
    sharpness = statistics.calibrate(truth, two_sided(7 * score))
    chances = statistics.probabilities(two_sided(7 * score)[0], sharpness)
    np.testing.assert_allclose(chances[:, 1], special.expit(score), atol=0.02)


def test_scores_that_point_the_wrong_way_give_even_odds_and_the_same_class():
    truth = np.repeat([0, 1], 20)
    scores = two_sided(0.5 - truth)
    chances = statistics.probabilities(scores[0], statistics.calibrate(truth, scores))
    np.testing.assert_allclose(chances, 0.5, atol=0.01)
    np.testing.assert_array_equal(chances.argmax(axis=1), scores[0].argmax(axis=1))
