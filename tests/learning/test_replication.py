import json

import numpy as np
import pandas as pd
import pytest
from learning import cohorts
from scipy.stats import f_oneway
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from adnipype import FactorLoadings, TTestSelector
from adnipype.learning.contrasts import Contrast
from adnipype.learning.replication.mri import replicate_mri
from adnipype.learning.replication.sweep import Key, Sweep
from adnipype.learning.settings import Settings

CN_AD = Contrast((("CN",), ("AD",)))


def test_both_protocols_are_what_scikit_learn_pipelines_give():
    samples = cohorts.images({"CN": 12, "AD": 15}, effect=0.05, margin=0)
    X, y, folds = samples.X.astype(float), (samples.scans["diagnosis"] == "AD").to_numpy(), samples.rows % 3
    sweep = Sweep(samples, {80: [3]}, components=[4], all_voxels=True)
    nested, paper = sweep.nested(samples.rows, y, folds), sweep.paper(samples.rows, y, folds)

    def scores(X, *steps):
        pipeline = make_pipeline(*steps, StandardScaler(), SVC(kernel="linear"))
        return cross_val_predict(pipeline, X, y, cv=PredefinedSplit(folds), method="decision_function")

    for key, steps in {
        Key("factors", 80, 3): [TTestSelector(80), FactorLoadings(3)],
        Key("pca", 0, 4): [PCA(4, svd_solver="full")],
        Key("voxels", 0, 0): ["passthrough"],
    }.items():
        np.testing.assert_allclose(nested[key], scores(X, *steps), atol=0.02)
        np.testing.assert_allclose(paper[key], scores(make_pipeline(*steps).fit_transform(X, y)), atol=0.02)


def test_with_no_disease_only_the_papers_protocols_find_some():
    pet, mri = [], []
    for seed in range(6):
        samples = cohorts.images({"CN": 20, "AD": 20}, seed=seed, size=14)
        y, sweep = samples.rows >= 20, Sweep(samples, {100: [4]})
        by_protocol = [run(samples.rows, y, samples.rows % 5) for run in (sweep.paper, sweep.nested)]
        pet.append([((scores[Key("factors", 100, 4)] > 0) == y).mean() for scores in by_protocol])
        tables = replicate_mri(
            cohorts.measures({"CN": 20, "AD": 20}, seed=seed, n_features=12), [CN_AD], Settings(), 1
        ).tables
        mri.append(tables["table3_accuracy"].iloc[-1][["accuracy_paper_optimistic", "accuracy_nested"]].tolist())
    for paper, nested in np.mean(pet, axis=0), np.mean(mri, axis=0):
        assert paper > 0.67
        assert nested == pytest.approx(0.5, abs=0.1)


def test_the_descriptive_tables():
    samples = cohorts.measures({"CN": 15, "MCI": 15, "AD": 15}, effect=5, n_features=3)
    tables = replicate_mri(samples, [CN_AD], Settings(), 1).tables
    groups, means = np.split(samples.X[:, 2], 3), tables["table1_means"].set_index("measure")
    row = means.loc["region2"]
    assert (row["MCI_mean"], row["AD_sd"]) == pytest.approx((groups[1].mean(), groups[2].std(ddof=1)))
    assert row["anova_p"] == pytest.approx(f_oneway(*groups).pvalue, rel=1e-6, abs=0)
    assert (row["CN_differs_from"], row["MCI_differs_from"], means.loc["region0", "CN_differs_from"]) == (
        "MCI, AD",
        "AD",
        "",
    )
    values = np.delete(samples.X[:, 0], np.s_[15:30])
    assert tables["table2_auc"]["auc"][0] == pytest.approx(roc_auc_score(np.arange(30) < 15, values))


@pytest.mark.slow
@pytest.mark.parametrize(("simulate", "n_entries"), [(cohorts.images, 8), (cohorts.measures, 4)])
def test_replicate_writes_every_table_and_figure(run_cohort, simulate, n_entries):
    settings = Settings(replicate=True, repeats=1, n_voxels=200, replicate_voxels=(100, 50))
    group = run_cohort(simulate({"CN": 8, "MCI": 9, "AD": 8}, effect=0.1), settings)
    entries = json.loads((group / "evaluation.json").read_bytes())["replication"]
    assert len(entries) == n_entries
    for entry in entries:
        assert (group / entry["figure"]).read_bytes().startswith(b"\x89PNG")
        table = pd.read_csv(group / entry["table"], sep="\t")
        assert "accuracy" not in table
        if "accuracy_nested" in table:
            assert table["contrast"].nunique() == 3
            gap = table["accuracy_paper_optimistic"] - table["accuracy_nested"]
            np.testing.assert_allclose(table["accuracy_gap"], gap, atol=1e-8)
            assert gap.notna().mean() > 0.9
    paper = pd.read_csv(group / "results.tsv", sep="\t").query("protocol == 'paper'")
    assert paper["contrast"].nunique() == 3
    assert not paper["primary"].any()
    assert paper["description"].str.contains("optimistic").all()
