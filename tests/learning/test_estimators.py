import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learning import cohorts
from scipy.stats import ttest_ind
from sklearn.decomposition import FactorAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from adnipype import FactorLoadings, TTestSelector
from adnipype.errors import InputError
from adnipype.learning.factors import sweep_loadings

# R's ability.cov and Harman23.cor: upper triangles by rows.
ABILITY = """24.641 5.991 33.520 6.023 20.755 29.701  6.700 18.137 1.782 4.936 7.204  149.831 19.424 31.430 50.753
12.711 4.757 9.075  52.604 66.762  135.292"""
HARMAN23 = """1 .846 .805 .859 .473 .398 .301 .382  1 .881 .826 .376 .326 .277 .415  1 .801 .380 .319 .237 .345
1 .436 .329 .327 .365  1 .762 .730 .629  1 .583 .577  1 .539  1"""


def images_with(triangle):
    """Rows whose sample covariance is exactly this matrix."""
    values = np.array(triangle.split(), dtype=float)
    n = int(np.sqrt(2 * len(values)))
    upper = np.zeros((n, n))
    upper[np.triu_indices(n)] = values
    noise = np.random.default_rng(0).normal(size=(50, n))
    return np.linalg.cholesky(upper + np.triu(upper, 1).T) @ np.linalg.qr(noise - noise.mean(axis=0))[0].T


def factor_images(n_images, n_voxels, n_factors=3, seed=0):
    random = np.random.default_rng(seed)
    common = random.normal(size=(n_images, n_factors)) @ random.normal(size=(n_factors, n_voxels))
    return common + random.uniform(0.5, 1.5, (n_images, 1)) * random.normal(size=(n_images, n_voxels))


@parametrize_with_checks([TTestSelector(2, min_intensity=None), FactorLoadings(1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_factors_match_r_on_ability():
    model = FactorLoadings(2).fit(images_with(ABILITY))
    np.testing.assert_allclose(model.uniquenesses_, [0.45522, 0.58933, 0.21818, 0.76942, 0.05245, 0.33359], atol=2e-5)
    expected = [[0.5011, 0.1580, 0.2085, 0.1100, 0.9568, 0.7855], [0.5419, 0.6210, 0.8593, 0.4674, 0.1791, 0.2224]]
    np.testing.assert_allclose(model.loadings_.T, expected, atol=1e-4)


def test_factors_match_r_where_a_uniqueness_is_at_its_bound():
    model = FactorLoadings(3).fit(images_with(HARMAN23))
    expected = [0.12705, 0.005, 0.19273, 0.15704, 0.09006, 0.35935, 0.41063, 0.48967]
    np.testing.assert_allclose(model.uniquenesses_, expected, atol=5e-5)
    third = [-0.1299, 0.2805, 0.0893, -0.1446, -0.1064, -0.0205, 0.0037, 0.1592]
    np.testing.assert_allclose(model.loadings_[:, 2], third, atol=2e-4)


@pytest.mark.parametrize("n_factors", [3, 6])
def test_factors_match_scikit_learn_run_to_convergence(n_factors):
    X = factor_images(40, 600, n_factors)
    ours = FactorLoadings(n_factors).fit(X)
    stock = FactorAnalysis(n_factors, tol=1e-9, svd_method="lapack").fit(scale(X, axis=1).T)
    np.testing.assert_allclose(ours.uniquenesses_, stock.noise_variance_, atol=1e-4)
    np.testing.assert_allclose(ours.loadings_ @ ours.loadings_.T, stock.components_.T @ stock.components_, atol=1e-4)
    assert ours.log_likelihood_ == pytest.approx(stock.loglike_[-1], abs=1e-2)


@given(st.integers(8, 40), st.integers(5, 60), st.integers(1, 4), st.booleans(), st.integers(0, 99))
def test_training_images_get_their_fitted_loadings(n_images, n_voxels, n_factors, duplicate, seed):
    X = factor_images(n_images, n_voxels, seed=seed)
    if duplicate:
        X[1] = X[0]
    model = FactorLoadings(n_factors).fit(X)
    np.testing.assert_allclose(model.transform(X), model.loadings_, atol=1e-3)
    np.testing.assert_allclose(model.transform(3 * X[2:3] + 1), model.transform(X)[2:3], atol=1e-9)
    assert ((model.uniquenesses_ >= 0.005) & (model.uniquenesses_ <= 1)).all()
    assert (model.loadings_.sum(axis=0) >= 0).all()
    assert (np.diff((model.loadings_**2).sum(axis=0)) <= 0).all()


def test_a_sweep_gives_what_separate_fits_give():
    X = factor_images(30, 200)
    for count, (fitted, new) in zip((1, 3, 5), sweep_loadings(X[:25], X[25:], (1, 3, 5)), strict=True):
        model = FactorLoadings(count).fit(X[:25])
        np.testing.assert_allclose(fitted, model.loadings_, atol=1e-5)
        np.testing.assert_allclose(new, model.transform(X[25:]), atol=1e-5)


def test_too_many_factors_are_refused_with_the_limit():
    with pytest.raises(InputError, match="10 training images of 50 voxels can hold 1 to 6 factors, not 17"):
        FactorLoadings().fit(factor_images(10, 50))


@given(st.integers(2, 9), st.integers(2, 9), st.integers(1, 40), st.integers(0, 99))
def test_selection_follows_scipy(n_first, n_second, n_voxels, seed):
    X = np.random.default_rng(seed).uniform(0, 0.9, (n_first + n_second, 30))
    X[:, 0] = 0.8
    y = np.repeat(["CN", "patient"], [n_first, n_second])
    selector = TTestSelector(n_voxels).fit(X, y)
    bright = X.mean(axis=0) >= 0.35
    t = np.where(bright, np.r_[0, ttest_ind(X[n_first:, 1:], X[:n_first, 1:]).statistic], 0)
    np.testing.assert_allclose(selector.t_, t, atol=1e-9)
    expected = sorted(sorted(np.flatnonzero(bright), key=lambda k: -abs(t[k]))[:n_voxels])
    assert list(selector.get_support(indices=True)) == expected
    np.testing.assert_array_equal(selector.transform(X), X[:, expected])


def test_voxels_out_of_view_are_dropped_or_filled_from_training():
    X = np.random.default_rng(0).uniform(0.5, 1, (20, 3))
    X[:5, 0], X[0, 1] = np.nan, np.nan
    selector = TTestSelector().fit(X, np.arange(20) % 2)
    np.testing.assert_allclose(selector.transform(X[:1]), [[X[1:, 1].mean(), X[0, 2]]])


def test_unscaled_images_are_refused():
    with pytest.raises(InputError, match="brightest voxels are near 1"):
        TTestSelector().fit(np.full((4, 5), 0.01), [0, 0, 1, 1])


def test_the_estimators_classify_in_a_pipeline():
    samples = cohorts.images({"CN": 20, "AD": 20}, effect=0.15)
    pipeline = make_pipeline(TTestSelector(100), FactorLoadings(3), StandardScaler(), SVC(kernel="linear"))
    assert cross_val_score(pipeline, samples.X, samples.scans["diagnosis"]).mean() > 0.85
