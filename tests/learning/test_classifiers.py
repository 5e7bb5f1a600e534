import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from adnipype.learning import classifiers
from adnipype.learning.adjustment import Confounds, fit_adjustment
from adnipype.learning.forward import COSTS, GAMMAS, Search


def two_classes(n, n_features, seed):
    random = np.random.default_rng(seed)
    positive = np.arange(n) % 3 == 0
    X = random.normal(size=(n, n_features)) + 0.8 * positive[:, None]
    return X * random.uniform(0.1, 10, n_features) + 5, positive, random.uniform(0.3, 2, n)


@given(st.integers(8, 80), st.integers(1, 12), st.sampled_from([None, 0.05, 1.0]), st.integers(0, 99))
def test_machines_match_libsvm(n, n_features, gamma, seed):
    X, positive, weights = two_classes(n, n_features, seed)
    if gamma is None:
        ours, stock = classifiers.fit_linear_svm(X, positive, weights), SVC(kernel="linear", tol=1e-7)
    else:
        ours, stock = classifiers.fit_radial_svm(X, positive, weights, 4, gamma), SVC(C=4, gamma=gamma, tol=1e-7)
    scaled = StandardScaler().fit_transform(X)
    np.testing.assert_allclose(ours.score(X), stock.fit(scaled, positive, weights).decision_function(scaled), atol=0.03)


def test_discriminants_are_likelihood_ratios_with_equal_priors():
    X, positive, _ = two_classes(60, 4, 0)
    groups = X[~positive], X[positive]
    own = [np.cov(group.T) for group in groups]
    pooled = [(39 * own[0] + 19 * own[1]) / 58] * 2
    for fit, covariances in (
        (classifiers.fit_linear_discriminant, pooled),
        (classifiers.fit_quadratic_discriminant, own),
    ):
        first, second = (multivariate_normal(g.mean(axis=0), c) for g, c in zip(groups, covariances, strict=True))
        for weights in np.ones(60), classifiers.balanced(positive, np.ones(60)):
            np.testing.assert_allclose(
                fit(X, positive, weights).score(X), second.logpdf(X) - first.logpdf(X), atol=1e-3
            )


def test_forward_selection_matches_scikit_learn():
    X, positive, _ = two_classes(45, 4, 2)
    folds = np.arange(45) // 3 % 5
    choice = Search(X, positive, np.ones(45), folds).forward()
    assert len(choice.features) > 1

    chosen, best = [], 0
    while len(chosen) < 4:
        grid = [{"svc__gamma": [gamma / (len(chosen) + 1)], "svc__C": COSTS} for gamma in GAMMAS]
        search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=PredefinedSplit(folds), refit=False)
        others = [k for k in range(4) if k not in chosen]
        scores = [round(search.fit(X[:, [*chosen, k]], positive).best_score_, 9) for k in others]
        if max(scores) <= best:
            break
        chosen, best = [*chosen, others[np.argmax(scores)]], max(scores)
    assert choice.features == chosen
    assert choice.accuracy == pytest.approx(best)


def test_covariates_are_removed_as_by_least_squares():
    random = np.random.default_rng(0)
    covariates = np.c_[random.normal(70, 8, 50), random.integers(0, 2, 50), np.full(50, 0.1)]
    X = covariates @ random.normal(size=(3, 6)) + random.normal(size=(50, 6))
    confounds = Confounds(covariates, np.full(50, ""))
    adjusted = X[40:].copy()
    fit_adjustment(X[:40], confounds.pick(np.arange(40)), np.ones(40)).apply(
        adjusted, confounds.pick(np.arange(40, 50))
    )
    residuals = X[40:] - LinearRegression().fit(covariates[:40, :2], X[:40]).predict(covariates[40:, :2])
    np.testing.assert_allclose(adjusted, residuals + X[:40].mean(axis=0), atol=1e-8)


def test_combat_evens_out_sites_and_leaves_tiny_and_unseen_ones():
    random = np.random.default_rng(0)
    sites = np.repeat(["a", "b", "tiny", "a", "b", "tiny", "unseen"], [80, 80, 4, 300, 300, 5, 5])
    clean = random.normal(10, 1, (len(sites), 30))
    X = np.where((sites != "a")[:, None], 2 * clean - 10 + random.normal(3, 1, 30), clean)
    confounds, adjusted = Confounds(np.empty((len(X), 0)), sites), X[164:].copy()
    adjustment = fit_adjustment(X[:164], confounds.pick(np.arange(164)), np.ones(164))
    adjustment.apply(adjusted, confounds.pick(np.arange(164, len(X))))
    a, b = adjusted[:300], adjusted[300:600]
    assert np.abs(a.mean(axis=0) - b.mean(axis=0)).mean() < 0.3
    assert (a.std(axis=0) / b.std(axis=0)).mean() == pytest.approx(1, abs=0.06)
    np.testing.assert_array_equal(adjusted[600:], X[764:])
