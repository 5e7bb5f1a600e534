"""The PET paper's two feature steps as scikit-learn estimators.

They stand apart from their functions because scikit-learn is slow to import, and a saved model is applied without it.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from adnipype.errors import InputError
from adnipype.learning.factors import fit_factors, project, standardize
from adnipype.learning.selection import MIN_INTENSITY, strongest, t_statistics, take, usable_voxels


class TTestSelector(SelectorMixin, BaseEstimator):
    """Keep the voxels that differ most between two groups of images (Salas-Gonzalez et al., 2010).

    X is images by voxels, on a scale where the brightest 0.1% of an image averages 1. Voxels whose training mean is
    under `min_intensity` (None for no limit) are dropped, and the rest are ranked by |t| with pooled variance. NaN
    marks a voxel outside the field of view, and is replaced by the voxel's training mean.

    Fitted: `t_` (second class minus first; 0 where dropped), `candidates_` (a mask), `means_`, and `voxels_` (the
    indices kept, ascending: `n_voxels` of them, or every candidate when there are fewer).
    """

    def __init__(self, n_voxels: int = 2000, min_intensity: float | None = MIN_INTENSITY) -> None:
        self.n_voxels = n_voxels
        self.min_intensity = min_intensity

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`sample_weight` counts an image as that many, such as 1/3 for each of a person's three visits."""
        images, labels = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
        weights = np.ones(len(images)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
        if weights.shape != labels.shape or (weights < 0).any() or not weights.any():
            raise InputError("sample_weight needs one weight for each image, none negative and not all zero")
        if self.n_voxels < 1:
            raise InputError(f"n_voxels must be at least 1, not {self.n_voxels}")
        rows = np.flatnonzero(weights)
        self.classes_ = np.unique(labels[rows])
        if len(self.classes_) != 2:
            raise InputError(f"A t-test compares two classes, and the labels hold {len(self.classes_)} class(es)")
        self.means_, self.candidates_ = usable_voxels(images, rows, weights[rows], None, self.min_intensity)
        columns = np.flatnonzero(self.candidates_)
        self.t_ = np.zeros(images.shape[1])
        kept = take(images, rows, columns, self.means_[columns])
        self.t_[columns] = t_statistics(kept, np.arange(len(rows)), labels[rows] == self.classes_[1], weights[rows])
        self.voxels_ = columns[strongest(self.t_[columns], self.n_voxels)]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        images = validate_data(self, X, reset=False, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
        return take(images, np.arange(len(images)), self.voxels_, self.means_[self.voxels_])

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.voxels_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class FactorLoadings(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Describe each image by its loadings on factors common to the training images (Salas-Gonzalez et al., 2010).

    X is images by selected voxels. The fit is that of R's `factanal`: maximum likelihood on the correlations between
    images, then varimax. (scikit-learn's `FactorAnalysis` on the same X gives factor scores, another method.)

    An image's loadings are its standardized voxels times `patterns_`, over the number of voxels. For a training image
    that is its row of `loadings_`.

    Fitted: `loadings_` (images by factors), `uniquenesses_`, `patterns_` (voxels by factors), `log_likelihood_`.
    """

    def __init__(self, n_factors: int = 17) -> None:
        self.n_factors = n_factors

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        images = standardize(validate_data(self, X, ensure_min_samples=3, ensure_min_features=2))
        (factors,) = fit_factors(images, [self.n_factors])
        self.loadings_, self.uniquenesses_ = factors.loadings, factors.uniquenesses
        self.patterns_ = images.T @ factors.weights
        self.log_likelihood_ = factors.log_likelihood(images.shape[1])
        self._n_features_out = self.n_factors
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return project(validate_data(self, X, reset=False), self.patterns_)
