"""T1 MRI by the method of Perez-Gonzalez et al. 2014: mean shift, volume and compactness, an RBF SVM.

    python workflows/mri_compactness.py STUDY OUT

Copy this file and edit it. Any option of `adnipype run` can be added as a keyword.
"""

import sys

import adnipype

study, out = sys.argv[1:]
outcome = adnipype.run(
    study,
    out,
    labels=[],  # tables of diagnoses, unless the study's participants.tsv holds them
    modality="T1w",
    segmentation="meanshift",  # as in the paper; "mixture" is faster
    seed=0,  # of the folds, within which the features, C and gamma are chosen
    replicate=False,  # True adds the paper's own tables and figures
)
print(outcome.results[["contrast", "method", "balanced_accuracy", "ci_low", "ci_high", "auc"]].to_string(index=False))
print(f"Report: {outcome.report}")
sys.exit(int((outcome.scans["status"] == "failed").any()))
