"""Nested forward selection with the grid search: 60 simulated people, 20 features, five folds.

On one thread, beside plain scikit-learn on the same outer and inner folds.
"""

import sys
import time
from pathlib import Path

import numpy as np
import plain_sklearn
from threadpoolctl import threadpool_limits

from adnipype.learning.contrasts import Contrast
from adnipype.learning.folds import inner_folds
from adnipype.learning.planning import primary_experiment
from adnipype.learning.settings import Settings
from adnipype.learning.validation import cross_validate

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from learning import cohorts


def main():
    samples, settings = cohorts.measures({"CN": 30, "AD": 30}, effect=1.0), Settings(folds=5, repeats=1)
    experiment = primary_experiment(Contrast((("CN",), ("AD",))), [samples])
    cross_validate([experiment], settings)  # loads the compiled loops
    start = time.process_time()
    (outcome,) = cross_validate([experiment], settings)
    middle = time.process_time()

    X, y = samples.X[experiment.people.index], experiment.truth == 1
    people, scores, same_features = experiment.people["participant_id"].to_numpy(dtype=str), np.empty(len(y)), 0
    for fold, ours in enumerate(outcome.columns):
        test = outcome.folds[0] == fold
        inner = inner_folds(people[~test], y[~test], settings.seed)
        scores[test], features = plain_sklearn.radial_svm(X[~test], y[~test], X[test], inner, select=True)
        same_features += features == list(ours)
    fast, slow = middle - start, time.process_time() - middle

    print(f"adnipype {fast:.2f} CPU s, scikit-learn {slow:.1f} CPU s: {slow / fast:.0f} times")
    ours = outcome.scores[0, :, 1]
    print(
        f"The same features in {same_features} of {settings.folds} folds, {((ours > 0) == (scores > 0)).sum()} of "
        f"{len(y)} predictions agree, and scores differ by at most {np.abs(ours - scores).max():.4f}"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
