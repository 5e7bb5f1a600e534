"""A folder with every file that the manual names. The PET scans and the diagnoses are simulated."""

import os
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from manual.blocks import ROOT, follow

from adnipype.simulate import simulate_cohort

ADNI_PET = "Coreg,_Avg,_Std_Img_and_Vox_Siz,_Uniform_Resolution"


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def people_in(cohort):
    people = pd.read_csv(cohort / "participants.tsv", sep="\t")
    return people.assign(scan=[next(cohort.glob(f"{name}/pet/*.nii.gz")) for name in people["participant_id"]])


def lay_out_plainly(people, folder, table, letter):
    people = people.assign(id=[f"{letter}{number + 1:02}" for number in people.index])
    for person in people.itertuples():
        put(person.scan, folder / f"{person.id}_fdg.nii.gz")
    people[["id", "diagnosis", "age", "sex"]].to_csv(table, index=False)
    return people


def lay_out_as_adni(people, root):
    ids = [f"{998 + number % 2}_S_{number + 1:04}" for number in people.index]
    for number, (name, scan) in enumerate(zip(ids, people["scan"], strict=True)):
        file = f"ADNI_{name}_PT_{ADNI_PET}_Br_20110505120000000_1_S80{number:04}_I90{number:04}.nii.gz"
        put(scan, root / "ADNI" / name / ADNI_PET / "2010-01-02_10_00_00.0" / f"I90{number:04}" / file)
    visits = {"PTID": ids, "VISCODE": "bl", "EXAMDATE": "2010-01-05", "SITE": [name[:3] for name in ids]}
    clinical = {"DX": people["diagnosis"].replace("AD", "Dementia"), "AGE": people["age"], "PTGENDER": people["sex"]}
    pd.DataFrame(visits | clinical).to_csv(root / "ADNIMERGE.csv", index=False)


def write_features(people, root):
    random, ill = np.random.default_rng(0), (people["diagnosis"] == "AD").to_numpy()
    thickness = random.normal(2.5, 0.1, (len(people), 3)) - 0.5 * ill[:, None]
    table = pd.DataFrame(thickness, index=people["id"], columns=["entorhinal", "precuneus", "fusiform"])
    table.to_csv(root / "thickness.csv")
    (table.head(2) + 0.05).to_csv(root / "new_people.csv", index=False)
    (root / "spm_maps").mkdir()
    pattern = random.uniform(0.4, 1, (16, 16, 12))
    for name, loss in zip(people["id"], 0.3 * ill, strict=True):
        data = pattern + random.normal(0, 0.03, pattern.shape)
        data[:8, :8] *= 1 - loss
        for tissue, image in {"mwc1": data, "mwc2": 1 - data}.items():
            nib.save(nib.Nifti1Image(np.float32(image), np.diag([4, 4, 4, 1])), root / f"spm_maps/{tissue}{name}.nii")


@pytest.fixture(scope="session")
def environment():
    """That of a user who has activated the installation under test."""
    if "ADNIPYPE_TEST_BIN" not in os.environ:
        pytest.skip("`make test-manual` runs this")
    return os.environ | {"PATH": f"{os.environ['ADNIPYPE_TEST_BIN']}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture(scope="session")
def inputs(environment, tmp_path_factory):
    root, spare = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("spare")
    people = people_in(simulate_cohort(root / "bids", {"CN": 6, "AD": 6}, modalities=["pet"], hypometabolism=0.3))
    lay_out_as_adni(people, root)
    write_features(lay_out_plainly(people, root / "study", root / "diagnoses.csv", "p"), root)
    others = people_in(
        simulate_cohort(spare / "pet", {"CN": 2, "AD": 2}, modalities=["pet"], hypometabolism=0.3, seed=1)
    )
    lay_out_plainly(others, root / "other_study", root / "other_diagnoses.csv", "q")
    for name in ("new_fdg.nii.gz", "pet/4712.nii.gz"):
        put(others.query("diagnosis == 'AD'")["scan"].iloc[0], root / name)
    if reference := os.environ.get("ADNIPYPE_REFERENCE_DATA"):
        t1 = Path(reference, "heads/chris_T1w.nii.gz")
        for name in ("oasis1_antsThickness.csv", "oasis_cross-sectional.csv"):
            put(Path(reference, "tables", name), root / name)
    else:
        t1 = next(simulate_cohort(spare / "t1", {"CN": 1}, modalities=["T1w"]).glob("sub-*/anat/*.nii.gz"))
    for name in ("study/p01_T1.nii.gz", "new_T1w.nii.gz", "mri/4711.nii.gz"):
        put(t1, root / name)
    return root


@pytest.fixture(scope="session")
def after_the_readme(inputs, environment, tmp_path_factory):
    folder = shutil.copytree(inputs, tmp_path_factory.mktemp("readme") / "work")
    return folder, follow(ROOT / "README.md", "", folder, environment)
