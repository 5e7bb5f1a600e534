"""The scripts in workflows/ that bring adnipype into other pipelines."""

import runpy
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from adnipype.errors import ScanError
from adnipype.imaging.templates import template
from adnipype.interfaces import LabelTissues

SCRIPTS = Path(__file__).parents[2] / "workflows"


@pytest.fixture
def script(monkeypatch, tmp_path):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(SCRIPTS / name), run_name="__main__")

    return run


def save(path, data, voxel_mm=2):
    nib.save(nib.Nifti1Image(np.float32(data), np.diag([voxel_mm] * 3 + [1])), path)
    return path


def table(path):
    return pd.read_csv(path, sep="\t", dtype={"structure": str}).set_index("structure")


@pytest.fixture
def cube_and_rod():
    """Label 17 is a cube, whose compactness is 1. Label 41 is a rod of 8 voxels with 34 faces."""
    labels = np.zeros((12, 12, 12))
    labels[1:6, 1:6, 1:6], labels[9, 9, 1:9] = 17, 41
    return labels, [1, (8 - 34 / 6) / (8 - 4)]


def test_any_labels_and_an_aseg(script, cube_and_rod, awkward):
    labels, compactness = cube_and_rod
    script("own_segmentation.py", awkward / "any.tsv", save(awkward / "labels.nii.gz", labels))
    assert table(awkward / "any.tsv").loc[["17", "41"], "dc"].tolist() == pytest.approx(compactness, abs=1e-4)
    nib.save(nib.MGHImage(labels.astype(np.int32), np.eye(4)), awkward / "aseg.mgz")
    script("own_segmentation.py", awkward / "aseg.tsv", awkward / "aseg.mgz", "--aseg")
    assert table(awkward / "aseg.tsv").loc[["hippocampus_L", "WM"], "volume_ml"].tolist() == [0.125, 0.008]


def test_spms_probabilities(script, cube_and_rod, tmp_path):
    labels, compactness = cube_and_rod
    c1, c2 = (save(tmp_path / f"c{n}.nii", 0.1 + 0.7 * (labels == label)) for n, label in enumerate((17, 41), 1))
    script("own_segmentation.py", "out.tsv", c1, c2)
    assert table(tmp_path / "out.tsv")["dc"].to_dict() == pytest.approx({"GM": 1, "WM": compactness[1]}, abs=1e-4)


@pytest.mark.parametrize(("voxel_mm", "value", "message"), [(1, 0.2, "different grids"), (2, 200, "more than 1")])
def test_images_that_are_not_one_scans_probabilities_are_refused(tmp_path, voxel_mm, value, message):
    files = [
        save(tmp_path / "a.nii", np.zeros((3, 3, 3))),
        save(tmp_path / "b.nii", np.full((3, 3, 3), value), voxel_mm),
    ]
    with pytest.raises(ScanError, match=message):
        LabelTissues(in_files=files).run(cwd=str(tmp_path))


def test_the_scikit_learn_pipeline_finds_a_difference_only_where_there_is_one(script, normalized, tmp_path, capsys):
    def accuracy(diagnoses):
        people = {"participant_id": range(20), "diagnosis": diagnoses, "pet": list(normalized)}
        pd.DataFrame(people).to_csv(tmp_path / "people.tsv", sep="\t", index=False)
        script("sklearn_pipeline.py", "people.tsv", "--n-factors", 3)
        return float(capsys.readouterr().out.split()[-1])

    assert accuracy(list(normalized.values())) == 1
    assert accuracy(["CN", "CN", "AD", "AD"] * 5) < 0.75


@pytest.mark.slow
@pytest.mark.parametrize("spm", ["stand_in", "real_spm"])
def test_after_spm_fits_on_the_training_people_alone(request, script, heads, tmp_path, spm):
    request.getfixturevalue(spm)
    fdg, rng = template("fdg"), np.random.default_rng(0)
    diagnoses = ["AD", "CN", "AD", "CN", "AD", "CN", "CN"]
    for number, diagnosis in enumerate(diagnoses):
        data = fdg.data + rng.normal(0, 0.02, fdg.data.shape).astype(np.float32)
        data[:, :45, 50:] *= 0.75 if diagnosis == "AD" else 1
        nib.save(nib.Nifti1Image(data, fdg.affine), tmp_path / f"{number}.nii")
    people = pd.DataFrame({"participant_id": list("abcdefg"), "diagnosis": diagnoses})
    people = people.assign(set=["test"] + ["train"] * 5 + ["test"], pet=[f"{number}.nii" for number in range(7)])
    if spm == "stand_in":  # a real Segment takes minutes
        people.loc[2, "t1"] = heads.t1

    def loadings(people):
        people.to_csv(tmp_path / "people.tsv", sep="\t", index=False)
        script("after_spm.py", "people.tsv", "out", "--n-factors", 2)
        return pd.read_csv(tmp_path / "out" / "loadings.tsv", sep="\t", index_col=0)[["factor_1", "factor_2"]]

    found = loadings(people)
    for person, alike in (("a", "ce"), ("g", "bdf")):
        assert (found.loc[list("bcdef")] - found.loc[person]).abs().sum(axis=1).idxmin() in alike
    pd.testing.assert_frame_equal(loadings(people[:-1].assign(diagnosis=["CN", *diagnoses[1:-1]])), found.drop("g"))
    if spm == "stand_in":
        measures = table(tmp_path / "out" / "compactness.tsv")
        assert measures["participant_id"].to_dict() == {"GM": "c", "WM": "c"}
        assert measures.loc["GM", "volume_ml"] == pytest.approx(template("gm").data.sum() / 1000, rel=0.15)
