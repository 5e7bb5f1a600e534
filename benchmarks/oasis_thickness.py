"""The OASIS-1 thickness table, ages 60 and over: each method's AUC beside plain scikit-learn on the same folds.

Reads the tables under ADNIPYPE_REFERENCE_DATA. Plain forward selection takes minutes for each split into folds, so
the default is one split into five, without the adjusted method.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import plain_sklearn
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from adnipype.cohort.columns import LabelOptions
from adnipype.cohort.features import read_features
from adnipype.learning.evaluation import evaluate
from adnipype.learning.folds import inner_folds
from adnipype.learning.settings import Settings


def plain_scores(method, X, covariates, y, people, test):
    train, new = X[~test], X[test]
    if method == "covariates":
        train, new = covariates[~test], covariates[test]
    if method.endswith("adjusted"):
        train, new = plain_sklearn.adjusted(train, covariates[~test], new, covariates[test])
    if "svm" not in method:
        return plain_sklearn.logistic(train, y[~test], new)
    inner = inner_folds(people[~test], y[~test], seed=0)
    return plain_sklearn.radial_svm(train, y[~test], new, inner, select=method.startswith("selected"))[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, default=5, help="`adnipype evaluate` makes 10")
    parser.add_argument("--repeats", type=int, default=1, help="`adnipype evaluate` makes 2")
    parser.add_argument("--adjusted", action="store_true")
    args = parser.parse_args()
    tables = Path(os.environ["ADNIPYPE_REFERENCE_DATA"], "tables")
    settings = Settings(age_range=(60, 200), folds=args.folds, repeats=args.repeats)
    labels = [tables / "oasis_cross-sectional.csv"]
    offered = read_features(tables / "oasis1_antsThickness.csv", labels, LabelOptions(), settings).samples
    evaluation = evaluate(offered, settings)
    (samples,) = evaluation.plan.samples
    rows, people = samples.people.index, samples.people["participant_id"].to_numpy(dtype=str)
    X, covariates = samples.X[rows], samples.covariates.loc[rows].to_numpy()
    y = (samples.people["diagnosis"] == "AD").to_numpy()
    print(f"{len(y)} people, {y.sum()} with AD")

    for result in evaluation.results.itertuples():
        if result.role == "adjusted" and not args.adjusted:
            continue
        areas, start = [], time.process_time()
        for folds in evaluation.primaries[0].outcome.folds:
            scores = np.empty(len(y))
            for fold in np.unique(folds):
                scores[folds == fold] = plain_scores(result.method, X, covariates, y, people, folds == fold)
            areas.append(roc_auc_score(y, scores))
        seconds = time.process_time() - start
        print(
            f"{result.method:22} AUC {result.auc:.3f}, scikit-learn {np.mean(areas):.3f} ({seconds:.0f} s)", flush=True
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
