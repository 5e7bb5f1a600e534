from dataclasses import replace

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from learning import cohorts
from nipype import Node, Workflow
from nipype.interfaces.utility import IdentityInterface
from prediction.commands import QUICK, adnipype, predicted, read
from reports.browser import chromium, opened, table
from scipy.stats import binomtest, linregress
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

from adnipype import predict
from adnipype.errors import InputError
from adnipype.interfaces import ExtractFactorLoadings, SelectVoxels
from adnipype.learning.storage import load_model, model_bytes
from adnipype.workflows import init_predict_wf

THREE = {"CN": 15, "MCI": 15, "AD": 15}
VISITS = cohorts.as_table(cohorts.measures({"CN": 20, "AD": 20}, effect=2.5, visits=2))
TRAINING = VISITS[::2].reset_index(drop=True)  # each person's first visit


def fresh(counts, seed=1, **options):
    people = cohorts.as_table(cohorts.measures(counts, effect=2.5, seed=seed, **options))
    return people.assign(participant_id=people["participant_id"].str.replace("sub-", "sub-new"))


def saved(frame, path, **options):
    frame.to_csv(path, index=False, **options)
    return path


@pytest.fixture(scope="module")
def table_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    assert adnipype("evaluate", saved(VISITS, folder / "training.csv"), folder / "out", *QUICK) == 0
    return folder / "out/group/models/CN-vs-AD_table.adnipype"


@pytest.fixture(scope="module")
def image_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    labels = cohorts.as_folder(cohorts.images(THREE, effect=0.15), folder / "images")
    options = "--contrast", "CN-vs-MCI-vs-AD", "--harmonize", "--n-voxels", 60, "--n-factors", 3, "--folds", 3
    assert adnipype("evaluate", folder / "images", folder / "out", "--labels", labels, *options, *QUICK) == 0
    return folder / "out/group/models/CN-vs-MCI-vs-AD_images.adnipype"


def test_columns_are_matched_by_name_however_the_table_is_saved(table_model, tmp_path):
    people = fresh({"CN": 6, "AD": 6}).drop(columns="diagnosis")
    odd = people[people.columns[::-1]].rename(columns=str.upper).assign(extra=1)
    ours = predicted(table_model, saved(odd, tmp_path / "new.csv", sep=";", decimal=","), tmp_path / "out")
    expected = load_model(table_model).predict(people)
    assert ours["participant_id"].tolist() == people["participant_id"].tolist()
    assert ours["predicted"].tolist() == expected["predicted"].tolist()
    np.testing.assert_allclose(ours[["p_CN", "p_AD"]], expected[["p_CN", "p_AD"]], rtol=1e-8)
    assert (ours["status"] == "ok").tolist() == (ours["reason"] == "").tolist() == (~expected["far"]).tolist()
    assert read(tmp_path / "out/results.tsv").empty


def test_doubtful_rows_are_flagged_and_empty_ones_get_nothing(table_model, tmp_path):
    source = load_model(table_model).sources[0]
    people = pd.concat([fresh({"CN": 2, "AD": 2}), TRAINING[:1]], ignore_index=True)
    people.loc[1, "GM_nv"] *= 100
    people.loc[2, list(source.features)] = np.nan
    people.loc[3, list(source.features)[source.rules[0].columns[0]]] = -4
    ours = predicted(table_model, saved(people, tmp_path / "new.csv"), tmp_path / "out", status=1)
    assert ours["status"][:3].tolist() == ["ok", "flagged", "failed"]
    assert "far from the training cohort" in ours["reason"][1]
    assert ours.loc[2, ["predicted", "p_CN", "p_AD", "score"]].isna().all()
    assert "missing" in ours["reason"][3]
    assert "far" not in ours["reason"][3]
    assert (ours["status"][4], ours["seen"][4]) == ("flagged", True)


def test_external_validation_counts_each_new_person_once(table_model, tmp_path):
    new = fresh({"CN": 30, "MCI": 3, "AD": 20}, visits=2)
    returning = fresh({"AD": 1}, seed=2).assign(participant_id=TRAINING["participant_id"][39], session_id="ses-0")
    people = pd.concat([new[::-1], TRAINING[30:], returning], ignore_index=True)
    labels = saved(people[["participant_id", "diagnosis"]].drop_duplicates(), tmp_path / "labels.csv")
    source = saved(people.drop(columns="diagnosis"), tmp_path / "new.csv")
    ours = predicted(table_model, source, tmp_path / "out", "--labels", labels)

    assert ours["seen"].tolist() == [False] * len(new) + [True] * 11
    counted = ours[ours["in_validation"]]
    first_visits = new[(new["session_id"] == "ses-1") & (new["diagnosis"] != "MCI")]
    assert sorted(counted["participant_id"]) == sorted(first_visits["participant_id"])
    assert set(counted["session_id"]) == {"ses-1"}
    (result,) = read(tmp_path / "out/results.tsv").itertuples()
    truth, said = counted["diagnosis"], counted["predicted"]
    assert (result.protocol, result.n_people) == ("external", 50)
    assert result.balanced_accuracy == pytest.approx(balanced_accuracy_score(truth, said))
    assert result.auc == pytest.approx(roc_auc_score(truth == "AD", counted["score"]))
    assert result.sensitivity == pytest.approx(recall_score(truth, said, pos_label="AD"))
    interval = binomtest(round(20 * result.sensitivity), 20).proportion_ci(method="wilson")
    assert (result.sensitivity_ci_low, result.sensitivity_ci_high) == pytest.approx(interval)


def test_later_visits_of_the_training_people_validate_nothing(table_model, tmp_path):
    later = VISITS[1::2].assign(participant_id=range(40))
    assert predicted(table_model, saved(later, tmp_path / "later.csv"), tmp_path / "out")["seen"].all()
    assert read(tmp_path / "out/results.tsv").empty


def test_a_second_job_leaves_no_verdict_of_the_first(table_model, tmp_path):
    people = fresh({"CN": 2, "AD": 2})
    predicted(table_model, saved(people, tmp_path / "new.csv"), tmp_path / "out")
    (tmp_path / "out/notes.txt").write_text("mine")
    twice = predicted(table_model, saved(people.loc[[0, 0]], tmp_path / "new.csv"), tmp_path / "out")
    assert {*(tmp_path / "out").glob("sub-*/*/*.html")} == {tmp_path / "out" / name for name in twice["report"]}
    assert twice["report"].nunique() == 2
    assert read(tmp_path / "out/results.tsv").empty
    assert (tmp_path / "out/notes.txt").read_text() == "mine"


def test_a_simulated_model_says_so_of_other_data(table_model, tmp_path):
    (tmp_path / "model").write_bytes(model_bytes(replace(load_model(table_model), simulated=True)))
    ours = predict(tmp_path / "model", saved(fresh({"CN": 1}), tmp_path / "new.csv"), tmp_path / "out")
    assert ours.loc[0, ["status", "simulated"]].tolist() == ["flagged", True]
    assert "learned from simulated data" in ours["reason"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda people: people.drop(columns="WM_dc"), "lacks 1 of the model's columns: WM_dc"),
        (lambda people: people.assign(GM_nv="high"), "row 2, column 'GM_nv': 'high' is not a number"),
        (lambda people: people[:0], "has no rows"),
    ],
)
def test_a_bad_table_is_refused_before_anything_is_written(table_model, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        predict(table_model, saved(change(fresh({"CN": 2})), tmp_path / "new.csv"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_what_does_not_fit_together_is_refused(table_model, tmp_path, capsys):
    people = saved(fresh({"CN": 2}), tmp_path / "new.csv")
    for words, message in [
        ((people, people, tmp_path / "out"), "is not an adnipype model"),
        ((table_model, tmp_path, tmp_path / "out"), "learned from a table of measures"),
        ((table_model, people, tmp_path / "out", "--age", 70), "--age is for one person"),
        ((table_model, people, table_model.parents[2]), "holds the results of `adnipype evaluate`"),
    ]:
        assert adnipype("predict", *words) == 2
        assert message in capsys.readouterr().err


def test_the_feature_nodes_give_what_the_model_does(image_model, tmp_path, monkeypatch):
    """Three classes, harmonized, nested in a user's workflow, and with relative paths."""
    monkeypatch.chdir(tmp_path)
    samples = cohorts.images({"CN": 3, "MCI": 3, "AD": 3}, effect=0.15, seed=1)
    cohorts.as_folder(samples, tmp_path / "new", gain=300)
    samples.scans.to_csv(tmp_path / "new/participants.tsv", sep="\t", index=False)
    theirs, ours = Workflow("theirs", base_dir=str(tmp_path / "work")), init_predict_wf()
    paths = Node(IdentityInterface(["folder"]), "paths")
    paths.inputs.folder = "new"
    ours.get_node("inputnode").inputs.trait_set(model_file=image_model, out_dir="out")
    theirs.connect(paths, "folder", ours, "inputnode.input")
    ran = {type(node.interface): node for node in theirs.run(plugin="Linear")}
    assert len(ran[SelectVoxels].result.outputs.out_file) == 3
    assert len(ran[ExtractFactorLoadings].result.outputs.out_file) == 3

    found = read(tmp_path / "out/predictions.tsv").set_index("participant_id").loc[samples.scans["participant_id"]]
    images = (samples.X / samples.X.max(axis=1, keepdims=True)).reshape(-1, *samples.voxels.shape)
    model, columns = load_model(image_model), ["p_CN", "p_MCI", "p_AD"]
    np.testing.assert_allclose(found[columns], model.predict(images, samples.scans["site"])[columns], atol=1e-4)
    assert not np.allclose(found[columns], model.predict(images)[columns], atol=1e-4)
    assert read(tmp_path / "out/results.tsv")["n_people"].tolist() == [9]


def test_images_of_another_kind_get_no_prediction(image_model, tmp_path):
    samples = cohorts.images({"CN": 1}, seed=1)
    cohorts.as_folder(samples, tmp_path / "new")
    noise = np.random.default_rng(0).uniform(size=samples.voxels.shape).astype(np.float32)
    nb.Nifti1Image(noise, samples.voxels.affine).to_filename(tmp_path / "new/sub-noise.nii")
    (tmp_path / "new/sub-text.nii").write_text("no image")
    ours = predicted(image_model, tmp_path / "new", tmp_path / "out", status=1)
    assert ours["status"].tolist() == ["flagged", "failed", "failed"]
    assert ours["predicted"].notna().tolist() == [True, False, False]
    assert "no site is given" in ours["reason"][0]
    assert "another kind" in ours["reason"][1]


def test_the_pages_show_the_probability_the_errors_and_the_controls(table_model, image_model, tmp_path):
    people = fresh({"CN": 3, "AD": 3}).assign(age=[65, 70, 75, 80, np.nan, 45])
    ours = predicted(table_model, saved(people, tmp_path / "new.csv"), tmp_path / "out")
    cohorts.as_folder(cohorts.images({"AD": 1}, effect=0.3, seed=1), tmp_path / "image")
    (image_page,) = predicted(image_model, tmp_path / "image", tmp_path / "out2")["report"]
    nested = read(table_model.parents[1] / "results.tsv").iloc[0]
    controls = TRAINING[TRAINING["diagnosis"] == "CN"]
    line = linregress(controls["age"], controls["TL_dc"])
    residuals = controls["TL_dc"] - line.intercept - line.slope * controls["age"]
    z_at_80 = (people["TL_dc"][3] - line.intercept - 80 * line.slope) / residuals.std(ddof=2)
    z_unadjusted = (people["TL_dc"][4] - controls["TL_dc"].mean()) / controls["TL_dc"].std()

    def shown_z(page):
        (row,) = (row for row in table(page, "#dc") if row[0].startswith("Left temporal"))
        return float(row[3].replace("\u2212", "-"))

    with chromium() as browser:
        with opened(browser, tmp_path / "out" / ours["report"][3]) as page:
            assert page.inner_text("#verdict") == f"Most like the {ours['predicted'][3]} group"
            assert table(page, "#chances")[1][-1] == f"{ours['p_AD'][3]:.0%}"
            assert table(page, "#errors")[1][1].startswith(f"{1 - nested['sensitivity']:.0%} (")
            assert table(page, "#errors")[2][1].startswith(f"{1 - nested['specificity']:.0%} (")
            assert len(table(page, "#nv")) == 11
            assert "adjusted to age 80" in page.inner_text("main")
            assert shown_z(page) == round(z_at_80, 1)
            assert page.evaluate("document.querySelector('nav a').href") == (tmp_path / "out/report.html").as_uri()
        with opened(browser, tmp_path / "out" / ours["report"][4]) as page:
            assert "not adjusted for age" in page.inner_text("main")
            assert shown_z(page) == round(z_unadjusted, 1)
        with opened(browser, tmp_path / "out" / ours["report"][5]) as page:
            assert "younger than anyone" in page.inner_text("main")
        with opened(browser, tmp_path / "out/report.html") as page:
            assert "External validation on 6 people" in page.inner_text("#validation")
            assert len(table(page, "#people tbody")) == 6
        with opened(browser, tmp_path / "out2" / image_page) as page:
            assert len(table(page, "#chances")) == 3
            assert page.locator("#images img").count() == 1
