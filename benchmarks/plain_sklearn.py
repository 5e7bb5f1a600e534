"""adnipype's methods written plainly in scikit-learn: the peer for speed, and a check on results.

Each takes a training set and some test rows, and returns the test rows' scores.
"""

import numpy as np
from sklearn.decomposition import FactorAnalysis
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from adnipype.learning.classifiers import LOGISTIC_COST
from adnipype.learning.forward import COSTS, GAMMAS


def factor_sweep(train, y, test, counts, n_voxels=2000):
    """Scores by (number of factors, classifier)."""
    bright = train.mean(axis=0) >= 0.35
    selector = SelectKBest(f_classif, k=n_voxels).fit(train[:, bright], y)
    train, test = (scale(selector.transform(X[:, bright]).astype(float), axis=1) for X in (train, test))
    scores = {}
    for count in counts:
        model = FactorAnalysis(count, rotation="varimax")
        patterns = model.fit_transform(train.T)
        scaler = StandardScaler().fit(model.components_.T)
        fitted, new = scaler.transform(model.components_.T), scaler.transform(test @ patterns / n_voxels)
        for name, classifier in (
            ("svm", SVC(kernel="linear")),
            ("lda", LinearDiscriminantAnalysis(priors=[0.5, 0.5])),
            ("qda", QuadraticDiscriminantAnalysis(priors=[0.5, 0.5], tol=1e-9)),
        ):
            scores[count, name] = classifier.fit(fitted, y).decision_function(new)
    return scores


def radial_svm(train, y, test, inner_folds, select):
    """With C and gamma from the grid, and with `select` the features by forward selection. Returns those too."""
    weights = compute_sample_weight("balanced", y)
    splits = []
    for fold in np.unique(inner_folds):
        held = inner_folds == fold
        splits.append((StandardScaler().fit(train[~held]).transform(train), held))

    def accuracy(features, cost, gamma):
        right = np.empty(len(y), dtype=bool)
        for X, held in splits:
            machine = SVC(C=cost, gamma=gamma).fit(X[~held][:, features], y[~held], weights[~held])
            right[held] = machine.predict(X[held][:, features]) == y[held]
        return round(np.average(right, weights=weights), 9)

    def best_of(feature_sets):
        trials = [(features, C, gamma / len(features)) for features in feature_sets for gamma in GAMMAS for C in COSTS]
        return max(((accuracy(*trial), *trial) for trial in trials), key=lambda result: result[0])

    everything = np.argsort(-f_classif(train, y)[0], kind="stable").tolist()
    best = best_of([[feature] for feature in everything] if select else [everything])
    while best[0] < 1 and len(best[1]) < len(everything):
        larger = best_of([[*best[1], feature] for feature in everything if feature not in best[1]])
        if larger[0] <= best[0]:
            break
        best = larger
    _, features, cost, gamma = best
    model = make_pipeline(StandardScaler(), SVC(C=cost, gamma=gamma, class_weight="balanced"))
    return model.fit(train[:, features], y).decision_function(test[:, features]), features


def logistic(train, y, test):
    model = make_pipeline(StandardScaler(), LogisticRegression(C=LOGISTIC_COST, class_weight="balanced"))
    return model.fit(train, y).decision_function(test)


def adjusted(train, train_covariates, test, test_covariates):
    """Both sets' residuals from a regression on the training set's covariates."""
    regression = LinearRegression().fit(train_covariates, train)
    return train - regression.predict(train_covariates), test - regression.predict(test_covariates)
