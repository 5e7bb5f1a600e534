import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from learning import cohorts

from adnipype.cohort.columns import LabelOptions
from adnipype.cohort.features import read_features
from adnipype.errors import InputError
from adnipype.learning.planning import make_plan
from adnipype.learning.settings import Settings

COUNTS = {"CN": 6, "AD": 6}


def read(path, *labels, **settings):
    features = read_features(path, labels, LabelOptions(), Settings(**settings))
    return features.samples[0], " ".join(features.notes)


def saved(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


@pytest.fixture
def table():
    return cohorts.as_table(cohorts.measures(COUNTS, n_features=3))


def test_only_measures_become_features(table, tmp_path):
    sick, noise = table["diagnosis"] == "AD", np.random.default_rng(0).normal(size=12)
    table = table.assign(
        RID=noise, IMAGEUID=noise, MMSE=29 - 6 * sick + noise, CDRSB_bl=noise, ADAS13=noise, y=sick.astype(int)
    ).assign(n=np.arange(12), scanner="Trio", version_of=3, flat=1.5, sparse=np.where(noise > 1, noise, np.nan))
    samples, notes = read(saved(table, tmp_path / "t.csv"))
    assert samples.features == ("region0", "region1", "region2")
    for expected in (
        "3 column(s) are not features, as they are clinical scores",
        "repeat the diagnosis: y.",
        "number the rows: n.",
        "hold text: scanner.",
        "constant: flat.",
        "over half of the labelled rows: sparse.",
    ):
        assert expected in notes
    assert read(tmp_path / "t.csv", columns=("*",))[0].features == samples.features
    assert read(tmp_path / "t.csv", columns=("mmse", "*1", "diagnosis", "y"))[0].features == ("region1", "MMSE")
    assert read(tmp_path / "t.csv", exclude_columns=("region1",))[0].features == ("region0", "region2")


def test_a_table_saved_the_european_way_reads_the_same(table, tmp_path):
    clean = read(saved(table, tmp_path / "a.csv"))[0]
    other = read(saved(table, tmp_path / "b.csv", sep=";", decimal=",", encoding="utf-8-sig"))[0]
    np.testing.assert_array_equal(other.X, clean.X)
    pd.testing.assert_frame_equal(other.covariates, clean.covariates)


def test_missing_values_are_counted_and_a_stray_word_is_refused(table, tmp_path):
    table.loc[2, "region0"], table.loc[3, "region1"] = np.nan, -4
    plan = make_plan([read(saved(table, tmp_path / "t.csv"))[0]], Settings())
    assert "table: 2 missing values in 2 rows get the training mean." in plan.notes
    table = table.astype({"region2": object})
    table.loc[4, "region2"] = "failed"
    with pytest.raises(InputError, match="row 6, column 'region2': 'failed' is not a number"):
        read(saved(table, tmp_path / "t.csv"))


@pytest.mark.parametrize(
    "visits",
    [
        {"session_id": ["ses-M12", "ses-M06", "ses-M120"]},
        {"session_id": ["ses-10", "ses-2", "ses-11"]},
        {"session_id": ["m06", "bl", "m12"]},
        {"session_id": ["a", "c", "b"], "date": ["2011-01-01", "2009-12-31", "2010-05-05"]},
        {"age": [72, 70, 71]},
    ],
)
def test_the_earliest_visit_is_used_whatever_the_order_of_rows(visits, tmp_path):
    table = pd.DataFrame({"participant_id": "sub-1", "diagnosis": "CN", "volume": [3.1, 3.5, 3.2], **visits})
    samples = read(saved(table, tmp_path / "t.csv"))[0]
    assert list(make_plan([samples], Settings()).samples[0].rows) == [1]


def test_covariates_come_from_the_label_table(table, tmp_path):
    labels = table[cohorts.COLUMNS].assign(eTIV=np.arange(12) + 1400.0, APOE=["e3", "e4", ""] * 4)[::-1]
    files = saved(table.drop(columns=cohorts.COLUMNS[2:]), tmp_path / "t.csv"), saved(labels, tmp_path / "l.csv")
    covariates = read(*files)[0].covariates.sort_index()
    np.testing.assert_array_equal(covariates, np.c_[table["age"], table["sex"] == "M", np.arange(12) + 1400])
    np.testing.assert_array_equal(
        read(*files, covariates=("apoe",))[0].covariates.sort_index(), [[0], [1], [np.nan]] * 4
    )
    with pytest.raises(InputError, match="no table has a column named 'height'"):
        read(*files, covariates=("height",))


def test_pet_is_scaled_and_tissue_maps_are_not(tmp_path):
    samples = cohorts.images(COUNTS)
    bright = samples.X.max(axis=0) > 0.35
    pet = read(tmp_path / "pet", cohorts.as_folder(samples, tmp_path / "pet", gain=900))[0]
    np.testing.assert_allclose(
        pet.X[np.argsort(samples.people.index)], (samples.X / samples.X.max(axis=1)[:, None])[:, bright], rtol=1e-5
    )
    grey = read(tmp_path / "gm", cohorts.as_folder(samples, tmp_path / "gm", prefix="mwc1_"))[0]
    np.testing.assert_array_equal(grey.X, samples.X[samples.people.index][:, bright])
    assert list(grey.people["diagnosis"]) == list(samples.people["diagnosis"])


def test_spm_prefixes_do_not_hide_whose_image_it_is(tmp_path):
    samples = cohorts.images(COUNTS)
    (folder := tmp_path / "gm").mkdir()
    names = [f"P{k:02}" for k in range(12)]
    for name, row in zip(names, samples.X, strict=True):
        nb.Nifti1Image(row.reshape(10, 10, 10), np.eye(4)).to_filename(folder / f"smwc1{name}.nii")
    labels = saved(pd.DataFrame({"id": names, "diagnosis": samples.scans["diagnosis"]}), tmp_path / "l.csv")
    assert list(read(folder, labels)[0].people["diagnosis"]) == list(samples.scans["diagnosis"])


def test_fine_images_in_any_axis_order_meet_on_one_4_mm_grid(tmp_path):
    (folder := tmp_path / "gm").mkdir()
    ramp = (1 + np.indices((70, 60, 60))[0] / 70).astype(np.float32)
    image = nb.Nifti1Image(ramp, np.diag([2.0, 2, 2, 1]))
    image.to_filename(folder / "sub-1.nii")
    image.as_reoriented([[1, -1], [0, 1], [2, 1]]).to_filename(folder / "sub-2.nii")
    labels = saved(pd.DataFrame({"id": ["sub-1", "sub-2"], "diagnosis": ["CN", "AD"]}), tmp_path / "l.csv")
    samples = read(folder, labels, scaling="none")[0]
    assert samples.voxels.shape == (35, 30, 30)
    for row in samples.X:
        np.testing.assert_allclose(samples.voxels.image(row)[2:-2], ramp[::2, ::2, ::2][2:-2], atol=1e-4)


def test_bad_images_are_named_and_two_kinds_are_refused(tmp_path):
    samples, folder = cohorts.images(COUNTS), tmp_path / "pet"
    labels = cohorts.as_folder(samples, folder)
    files = sorted(folder.iterdir())
    files[0].write_bytes(files[0].read_bytes()[:900])
    shifted = samples.voxels.affine + np.eye(4, k=3) * 28
    nb.Nifti1Image(samples.X[0].reshape(10, 10, 10), shifted).to_filename(files[2])
    (folder / f"copy_{files[3].name}").write_bytes(files[3].read_bytes())
    analysed = make_plan([read(folder, labels)[0]], Settings()).analysed
    reasons = list(analysed["reason"][~analysed["used"]])
    assert len(reasons) == 3
    assert files[0].name in reasons[0]
    assert "another space" in reasons[1]
    assert reasons[2] == "a copy of an earlier one"

    (folder / f"copy_{files[3].name}").write_bytes(files[4].read_bytes())
    with pytest.raises(InputError, match="both of one visit"):
        read(folder, labels)
    assert len(read(folder, labels, pattern="sub-*")[0].X) == 12
