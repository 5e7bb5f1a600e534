import numpy as np
import pandas as pd
import pytest
from learning import cohorts
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from adnipype.cli import main
from adnipype.learning.folds import inner_folds
from adnipype.learning.forward import COSTS, GAMMAS


def table_of(counts, folder):
    cohorts.as_table(cohorts.measures(counts, effect=3, n_features=3)).to_csv(folder / "my measures.csv", index=False)
    return str(folder / "my measures.csv")


def test_a_rerun_replaces_its_own_files_only(tmp_path, capsys):
    table, out = table_of({"CN": 6, "MCI": 6, "AD": 6}, tmp_path), tmp_path / "out"
    command = ["evaluate", table, str(out), "--repeats", "1", "--nprocs", "1", "--contrast"]
    assert main([*command, "CN-vs-AD"]) == 0
    assert "CN-vs-AD           12 people  balanced accuracy" in capsys.readouterr().out
    assert "CN" in (out / "report.html").read_text()
    (out / "group/models/notes.txt").write_text("mine")
    before = (out / "group/results.tsv").read_bytes()

    assert main([*command, "CN-vs-FTD"]) == 2
    assert "error: --contrast 'CN-vs-FTD': nobody usable" in capsys.readouterr().err
    assert (out / "group/results.tsv").read_bytes() == before

    assert main([*command, "CN-vs-MCI"]) == 0
    assert {path.name for path in (out / "group/models").iterdir()} == {"CN-vs-MCI_table.adnipype", "notes.txt"}


def test_a_class_of_two_stops_with_the_counts(tmp_path, capsys):
    assert main(["evaluate", table_of({"CN": 9, "AD": 2}, tmp_path), str(tmp_path / "out")]) == 2
    assert "it has 9 CN, 2 AD, and 5 folds need 5 people in each group" in capsys.readouterr().err


def test_a_bad_option_makes_no_folder(tmp_path, capsys):
    assert main(["evaluate", table_of({"CN": 9}, tmp_path), str(tmp_path / "out"), "--folds", "1"]) == 2
    assert "--folds must be at least 2" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_an_unreadable_image_costs_that_image_alone(tmp_path):
    labels = cohorts.as_folder(cohorts.images({"CN": 7, "AD": 7}, effect=0.1), tmp_path / "pet")
    (tmp_path / "pet/sub-0003_ses-1.nii").write_bytes(b"")
    assert main(["evaluate", str(tmp_path / "pet"), str(tmp_path / "out"), "--labels", str(labels)]) == 1
    scans = pd.read_csv(tmp_path / "out/group/scans.tsv", sep="\t")
    assert list(scans.query("status != 'ok'")["path"]) == ["sub-0003_ses-1.nii"]
    assert set(pd.read_csv(tmp_path / "out/group/results.tsv", sep="\t")["n_people"]) == {13}


@pytest.mark.slow
def test_oasis_thickness(reference_data, tmp_path):
    tables = reference_data / "tables"
    command = [
        "evaluate",
        tables / "oasis1_antsThickness.csv",
        tmp_path,
        "--labels",
        tables / "oasis_cross-sectional.csv",
    ]
    assert main([*map(str, command), "--age-range", "60", "200", "--folds", "5", "--repeats", "1"]) == 0
    results = pd.read_csv(tmp_path / "group/results.tsv", sep="\t", index_col="method")
    assert set(results["n_people"]) == {198}

    # Two of the methods again in scikit-learn alone, from the raw table. benchmarks/oasis_thickness.py does them all.
    ours = pd.read_csv(tmp_path / "group/predictions.tsv", sep="\t").query("method == 'all-svm'")
    thickness = pd.read_csv(tables / "oasis1_antsThickness.csv", index_col="Subject").filter(like="_MR1_", axis=0)
    X = thickness.rename(lambda name: f"sub-OASIS1{name[5:9]}").loc[ours["participant_id"]]
    y, scores = (ours["truth"] == "AD").to_numpy(), {"all-svm": np.empty(198), "regions-logistic": np.empty(198)}
    grid = [{"C": COSTS, "gamma": [gamma / 62]} for gamma in GAMMAS]
    for train, test in PredefinedSplit(ours["fold"]).split():
        inner = PredefinedSplit(inner_folds(X.index[train].to_numpy(), y[train], seed=0))
        search = GridSearchCV(SVC(class_weight="balanced"), grid, scoring="balanced_accuracy", cv=inner)
        for method, last in zip(scores, (search, LogisticRegression(C=0.1, class_weight="balanced")), strict=True):
            model = make_pipeline(StandardScaler(), last).fit(X.iloc[train], y[train])
            scores[method][test] = model.decision_function(X.iloc[test])
    for method, values in scores.items():
        assert results.loc[method, "auc"] == pytest.approx(roc_auc_score(y, values), abs=0.03)
