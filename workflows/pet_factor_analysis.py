"""FDG-PET by the method of Salas-Gonzalez et al. 2010: voxels by t-test, factor loadings, a linear SVM.

    python workflows/pet_factor_analysis.py STUDY OUT

Copy this file and edit it. Any option of `adnipype run` can be added as a keyword.
"""

import sys

import adnipype

study, out = sys.argv[1:]
outcome = adnipype.run(
    study,
    out,
    labels=[],  # tables of diagnoses, unless the study's participants.tsv holds them
    modality="pet",
    pet_reference="brightest",  # or "pons", "cerebellum" or "brain"
    n_voxels=2000,
    n_factors=None,  # the inner folds choose
    replicate=False,  # True adds the paper's own tables and figures
)
print(outcome.results[["contrast", "method", "balanced_accuracy", "ci_low", "ci_high", "auc"]].to_string(index=False))
print(f"Report: {outcome.report}")
sys.exit(int((outcome.scans["status"] == "failed").any()))
