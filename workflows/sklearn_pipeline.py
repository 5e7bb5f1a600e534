"""The PET paper's classifier as a scikit-learn Pipeline, so that every step is fitted inside the folds.

    python workflows/sklearn_pipeline.py PEOPLE.tsv [--n-factors 17]

PEOPLE.tsv has participant_id, diagnosis (two groups) and pet: the path, from the table's folder, of a
*_desc-preproc_pet.nii.gz that `adnipype run` wrote. A person may have several rows.
"""

import argparse
from pathlib import Path

import nibabel as nib
import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from adnipype import FactorLoadings, TTestSelector
from adnipype.cohort.tables import read_table

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("people", type=Path)
parser.add_argument("--n-factors", type=int, default=17)
args = parser.parse_args()

people = read_table(args.people)
X = np.stack([nib.load(args.people.parent / path).get_fdata(dtype=np.float32).ravel() for path in people["pet"]])

classifier = make_pipeline(
    TTestSelector(n_voxels=2000),
    FactorLoadings(n_factors=args.n_factors),
    StandardScaler(),
    SVC(kernel="linear", class_weight="balanced"),
)
# Grouping by person keeps anyone's scans out of the folds that are used to judge them.
folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
predicted = cross_val_predict(classifier, X, people["diagnosis"], groups=people["participant_id"], cv=folds)
print(f"Balanced accuracy over {len(X)} scans: {balanced_accuracy_score(people['diagnosis'], predicted):.3f}")
