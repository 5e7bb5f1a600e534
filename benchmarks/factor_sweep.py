"""The nested leave-one-out sweep: 219 simulated images of 27,000 voxels, 1 to 40 factors, three classifiers.

On one thread, beside plain scikit-learn. Both run the same sample of folds, and the times are scaled up to all 219.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import plain_sklearn
from threadpoolctl import threadpool_limits

from adnipype.learning.replication.sweep import Sweep

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from learning import cohorts

COUNTS = range(1, 41)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, default=12, help="how many of the 219 to run")
    sample = np.linspace(0, 218, parser.parse_args().folds).astype(int)
    samples = cohorts.images({"CN": 52, "MCI": 114, "AD": 53}, effect=0.05, size=30, margin=0)
    X, rows, y = samples.X, samples.rows, (samples.scans["diagnosis"] != "CN").to_numpy()
    sweep = Sweep(samples, {2000: COUNTS})
    Sweep(samples, {2000: [2]}).fold(rows, y, rows == 0)  # loads the compiled loops

    ours, stock, seconds = [], [], np.zeros(2)
    for person in sample:
        test, start = rows == person, time.process_time()
        scores = sweep.fold(rows, y, test)
        middle = time.process_time()
        plain = plain_sklearn.factor_sweep(X[~test], y[~test], X[test], COUNTS)
        seconds += middle - start, time.process_time() - middle
        ours.append([score[0] for score in scores.values()])
        stock.append([plain[key.n_factors, key.classifier][0] for key in scores])

    seconds *= len(rows) / len(sample)
    print(f"adnipype {seconds[0]:.0f} CPU s, scikit-learn {seconds[1]:.0f} CPU s: {seconds[1] / seconds[0]:.1f} times")
    names, truth = np.array([key.classifier for key in scores]), y[sample, None]
    for name in ("svm", "lda", "qda"):
        a, b = np.array(ours)[:, names == name], np.array(stock)[:, names == name]
        print(
            f"{name}: {((a > 0) == (b > 0)).mean():.1%} of {a.size} predictions agree, scores correlate "
            f"{np.corrcoef(a.ravel(), b.ravel())[0, 1]:.3f}, accuracy {((a > 0) == truth).mean():.3f} against "
            f"{((b > 0) == truth).mean():.3f}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
