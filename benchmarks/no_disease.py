"""Simulated cohorts with no disease: every nested method should be at chance, and its intervals should say so.

Prints each method's mean balanced accuracy and AUC, and how often their 95% intervals cover 0.5.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

from adnipype.learning.evaluation import evaluate
from adnipype.learning.settings import Settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from learning import cohorts

KINDS = {
    "tables": (cohorts.measures, {"CN": 30, "AD": 30}, 1),
    "tables-visits": (cohorts.measures, {"CN": 12, "AD": 24}, 3),
    "images": (cohorts.images, {"CN": 15, "AD": 25}, 1),
    "images-visits": (cohorts.images, {"CN": 15, "AD": 15}, 2),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=20, help="of each kind")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    args = parser.parse_args()
    for kind in args.kinds:
        simulate, counts, visits = KINDS[kind]
        settings = Settings(all_visits=visits > 1, n_voxels=200)
        results = pd.concat(
            evaluate([simulate(counts, seed=seed, visits=visits)], settings).results for seed in range(args.cohorts)
        )
        results["covers"] = (results["ci_low"] <= 0.5) & (results["ci_high"] >= 0.5)
        results["auc_covers"] = (results["auc_ci_low"] <= 0.5) & (results["auc_ci_high"] >= 0.5)
        means = results.groupby("method", sort=False)[["balanced_accuracy", "covers", "auc", "auc_covers"]].mean()
        print(f"{args.cohorts} {kind}: {counts}, {visits} visit(s)\n{means.round(3).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
