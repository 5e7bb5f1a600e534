"""The methods that are evaluated, and how each is fitted to one training set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from adnipype.learning import classifiers
from adnipype.learning.classifiers import PAPER_CLASSIFIERS, balanced
from adnipype.learning.factors import fit_factors, standardize, sweep_loadings
from adnipype.learning.folds import deal, inner_folds
from adnipype.learning.forward import Search
from adnipype.learning.likelihood import max_factors
from adnipype.learning.samples import Samples
from adnipype.learning.selection import strongest, t_statistics
from adnipype.learning.settings import Settings
from adnipype.learning.training import Rule, Training, View

FACTOR_COUNTS = (1, 2, 4, 8, 12, 17, 24)
# Forward selection costs people^2 x features. Past these sizes it searches a sample of the training people and the
# features with the largest training |t|. The final machine still learns from all the training people.
MAX_SEARCH_PEOPLE = 300
MAX_SEARCH_FEATURES = 100


@dataclass(frozen=True)
class Method:
    name: str
    role: str  # primary, alternative, baseline, adjusted or unflagged
    description: str
    learner: str
    view: View = "features"


def primary_method(samples: Samples) -> Method:
    if samples.voxels is not None:
        return Method("factors-svm", "primary", "Factor loadings, linear SVM", "factors-svm")
    return Method("selected-svm", "primary", "Forward selection, RBF SVM", "selected-svm")


def other_methods(samples: Samples) -> list[Method]:
    """What is set beside the primary method, on the same folds."""
    if samples.voxels is not None:
        methods = [
            Method("factors-lda", "alternative", "Factor loadings, linear discriminant", "factors-lda"),
            Method("factors-qda", "alternative", "Factor loadings, quadratic discriminant", "factors-qda"),
            Method("voxel-svm", "baseline", "All voxels, linear SVM", "linear-svm"),
        ]
    else:
        methods = [Method("all-svm", "alternative", "All measures, RBF SVM", "radial-svm")]
    if samples.maps is not None:
        methods.append(Method("voxel-svm", "baseline", "All grey-matter voxels, linear SVM", "linear-svm", "maps"))
    if samples.voxels is None or samples.regions is not None:
        methods.append(Method("regions-logistic", "baseline", "Regional measures, logistic", "logistic", "regions"))
    if names := ", ".join(dict.fromkeys(name.partition("=")[0] for name in samples.covariates.columns)):
        primary = primary_method(samples)
        methods += [
            Method("covariates", "baseline", f"Covariates alone ({names})", "logistic", "covariates"),
            Method(
                f"{primary.name}-adjusted", "adjusted", f"Primary, adjusted for {names}", primary.learner, "adjusted"
            ),
        ]
    return methods


def fit_rules(training: Training, learners: Collection[str], settings: Settings) -> dict[str, Rule]:
    """A rule for each learner. Those on factor loadings share their factor fits."""
    on_factors = [name for name in PAPER_CLASSIFIERS if f"factors-{name}" in learners]
    rules = _fit_on_factors(training, on_factors, settings) if on_factors else {}
    for learner in set(learners) - set(rules):
        if learner in ("selected-svm", "radial-svm"):
            rules[learner] = _fit_radial(training, learner == "selected-svm", settings.seed)
        else:
            fit = {"linear-svm": classifiers.fit_linear_svm, "logistic": classifiers.fit_logistic}[learner]
            everything = np.arange(training.X.shape[1])
            rules[learner] = training.rule(everything, fit(training.X, training.positive, training.weights))
    return rules


def select_voxels(training: Training, rows: np.ndarray, n_voxels: int) -> np.ndarray:
    t = t_statistics(training.X, rows, training.positive[rows], training.visit_weights[rows])
    return strongest(t, n_voxels)


def choose_n_factors(training: Training, names: Sequence[str], settings: Settings) -> dict[str, int]:
    """For each classifier, the fewest factors that reach the best balanced accuracy in the inner folds."""
    if settings.n_factors:
        return dict.fromkeys(names, settings.n_factors)
    folds = inner_folds(training.people, training.positive, settings.seed)
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    limit = max_factors(min(len(train) for train, _ in splits), min(settings.n_voxels, training.X.shape[1]))
    counts = [count for count in FACTOR_COUNTS if count <= max(limit, 1)]
    hits = np.zeros((len(names), len(counts)))
    for train, test in splits:
        block = training.X[:, select_voxels(training, train, settings.n_voxels)]
        positive = training.positive[train]
        weights = balanced(positive, training.visit_weights[train])
        smaller_class = min(positive.sum(), (~positive).sum())
        for k, (fitted, new) in enumerate(sweep_loadings(block[train], block[test], counts)):
            for c, name in enumerate(names):
                if name == "qda" and counts[k] >= smaller_class:  # that class's covariance would be singular
                    hits[c, k] = -np.inf
                    continue
                scores = PAPER_CLASSIFIERS[name](fitted, positive, weights).score(new)
                hits[c, k] += training.weights[test] @ ((scores > 0) == training.positive[test])
    return {name: counts[np.round(row, 9).argmax()] for name, row in zip(names, hits, strict=True)}


def _fit_on_factors(training: Training, names: Sequence[str], settings: Settings) -> dict[str, Rule]:
    chosen = choose_n_factors(training, names, settings)
    voxels = select_voxels(training, np.arange(len(training.X)), settings.n_voxels)
    images = standardize(training.X[:, voxels])
    counts = sorted(set(chosen.values()))
    fits = dict(zip(counts, fit_factors(images, counts), strict=True))
    rules = {}
    for name, count in chosen.items():
        classifier = PAPER_CLASSIFIERS[name](fits[count].loadings, training.positive, training.weights)
        rules[f"factors-{name}"] = training.rule(voxels, classifier, images.T @ fits[count].weights)
    return rules


def search_radial(
    training: Training, select: bool, seed: int, columns: np.ndarray, *, class_weights: bool = True
) -> tuple[np.ndarray, float, float]:
    """The features, C and gamma that do best in the inner folds: all of `columns`, or a forward selection of them."""
    if select:  # in order of |t|, which then breaks ties in place of the order of the columns
        t = t_statistics(training.X, np.arange(len(training.X)), training.positive, training.visit_weights)
        columns = columns[np.argsort(-np.abs(t[columns]), kind="stable")[:MAX_SEARCH_FEATURES]]
    rows = _search_rows(training, seed)
    positive, weights = training.positive[rows], training.visit_weights[rows]
    folds = inner_folds(training.people[rows], positive, seed)
    weights = balanced(positive, weights) if class_weights else weights
    search = Search(training.X[np.ix_(rows, columns)], positive, weights, folds)
    choice = search.forward() if select else search.grid()
    return columns[choice.features], choice.cost, choice.gamma


def _fit_radial(training: Training, select: bool, seed: int) -> Rule:
    used, cost, gamma = search_radial(training, select, seed, np.arange(training.X.shape[1]))
    machine = classifiers.fit_radial_svm(training.X[:, used], training.positive, training.weights, cost, gamma)
    return training.rule(used, machine)


def _search_rows(training: Training, seed: int) -> np.ndarray:
    _, first, person = np.unique(training.people, return_index=True, return_inverse=True)
    if len(first) <= MAX_SEARCH_PEOPLE:
        return np.arange(len(person))
    place_in_class = deal(training.positive[first], len(first), seed)
    return np.flatnonzero(np.isin(person, np.argsort(place_in_class, kind="stable")[:MAX_SEARCH_PEOPLE]))
