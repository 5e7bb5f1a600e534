import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learning import cohorts
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from adnipype.errors import InputError
from adnipype.learning import methods, validation
from adnipype.learning.evaluation import evaluate, selection_frequency
from adnipype.learning.folds import inner_folds
from adnipype.learning.planning import make_plan
from adnipype.learning.settings import Settings

QUICK = Settings(folds=5, repeats=1, n_voxels=60)
TWO = {"CN": 12, "AD": 12}


def with_scans(samples, **columns):
    return replace(samples, scans=samples.scans.assign(**columns))


def results(samples, **settings):
    return evaluate([samples], replace(QUICK, **settings)).results.set_index("method")


@pytest.mark.parametrize("simulate", [cohorts.images, cohorts.measures])
def test_a_test_fold_changes_nothing_fitted_for_it(simulate, monkeypatch):
    """Every method, with covariates, sites, repeat visits and missing values in play."""
    settings = replace(QUICK, harmonize=True, all_visits=True)
    samples = simulate(TWO, effect=0.1, visits=2)
    samples.X[::13, 15] = np.nan
    people = samples.people["participant_id"].to_numpy()
    folds = make_plan([samples], settings).comparisons[0][0].folds(settings)
    monkeypatch.setattr(validation.Experiment, "folds", lambda *_: folds)
    held_out = set(people[folds[0] == 0])

    def fitted(samples):
        rules = {True: [], False: []}

        def record(training, learners, settings):
            found = methods.fit_rules(training, learners, settings)
            rules[held_out.isdisjoint(training.people)] += [pickle.dumps(found[name]) for name in sorted(found)]
            return found

        monkeypatch.setattr(validation, "fit_rules", record)
        assert len(evaluate([samples], settings).results) * 5 == len(rules[True]) + len(rules[False])
        return rules

    test = samples.scans["participant_id"].isin(held_out).to_numpy()
    X, covariates, scans = samples.X.copy(), samples.covariates.copy(), samples.scans.copy()
    X[test] = np.random.default_rng(1).uniform(0, 50, X[test].shape)
    covariates.loc[test, "age"] += 30
    scans.loc[test, "diagnosis"] = scans["diagnosis"][test].map({"CN": "AD", "AD": "CN"})
    scans.loc[test, "site"] = "north"
    before, after = fitted(samples), fitted(replace(samples, X=X, covariates=covariates, scans=scans))
    assert len(before[True]) >= 5
    assert before[True] == after[True]
    assert all(a != b for a, b in zip(before[False], after[False], strict=True))


@given(st.lists(st.integers(1, 4), min_size=6, max_size=40), st.integers(0, 99))
def test_a_person_never_straddles_an_inner_fold(visits, seed):
    people = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(visits)), visits))
    folds = pd.Series(inner_folds(people, people % 2 == 0, seed))
    assert (folds.groupby(people).nunique() == 1).all()
    assert (pd.Series(people % 2).groupby(folds).nunique() == 2).all()


@pytest.mark.parametrize("simulate", [cohorts.images, cohorts.measures])
@pytest.mark.parametrize("visits", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_no_disease_scores_at_chance(simulate, visits):
    counts = {"CN": 12, "AD": 18}
    table = pd.concat(results(simulate(counts, seed=seed, visits=visits), all_visits=True) for seed in range(8))
    assert (table["n_people"] == 30).all()
    # One cohort's balanced accuracy has an SD of about 0.11. A leak gives 0.75 and more.
    np.testing.assert_allclose(table.groupby("method")["balanced_accuracy"].mean(), 0.5, atol=0.12)


def test_disease_is_detected_where_it_was_put():
    evaluation = evaluate([cohorts.images({"CN": 20, "AD": 20}, effect=0.15)], replace(QUICK, n_voxels=50))
    assert evaluation.results.iloc[0]["ci_low"] > 0.6
    often = selection_frequency(evaluation.primaries[0]) == 1
    assert often[cohorts.lesion(10).ravel()].all()
    assert cohorts.lesion(10).ravel()[often].mean() > 0.75

    evaluation = evaluate([cohorts.measures({"CN": 20, "AD": 20}, effect=3)], QUICK)
    assert evaluation.results.iloc[0]["ci_low"] > 0.6
    assert selection_frequency(evaluation.primaries[0]).argmax() in (14, 15)


def test_every_contrast_and_fusion_is_reported_as_its_predictions_say():
    counts = {"CN": 7, "MCI": 6, "AD": 6}
    pet, t1 = cohorts.images(counts, effect=0.1), cohorts.measures(counts, effect=2)
    t1 = with_scans(t1, flagged=t1.rows == 0).where(t1.rows != 18)
    settings = replace(QUICK, repeats=2)
    evaluation = evaluate([pet, t1], settings)
    table = evaluation.results.set_index(["contrast", "modality", "method"])
    primary = table[table["primary"]].reset_index()
    contrasts = ["CN-vs-MCI", "CN-vs-AD", "MCI-vs-AD", "CN-vs-MCI+AD", "CN-vs-MCI-vs-AD"]
    assert list(primary["contrast"]) == contrasts * 3
    assert list(primary["modality"]) == ["pet"] * 5 + ["T1w"] * 5 + ["pet+T1w"] * 5
    assert list(table.loc["CN-vs-MCI-vs-AD"].query("primary")["n_people"]) == [19, 18, 18]
    assert table.loc[("CN-vs-AD", "T1w", "selected-svm-unflagged"), "n_people"] == 11
    for key, rows in evaluation.predictions.groupby(["contrast", "modality", "method"]):
        repeats, row = [repeat for _, repeat in rows.groupby("repeat")], table.loc[key]
        assert row["balanced_accuracy"] == pytest.approx(
            np.mean([balanced_accuracy_score(r.truth, r.predicted) for r in repeats])
        )
        chances = rows[[f"p_{name}" for name in key[0].split("-vs-")]]
        assert (chances.idxmax(axis=1) == "p_" + rows["predicted"]).all()
        if chances.shape[1] == 2:
            areas = [roc_auc_score(r.truth == key[0].split("-vs-")[1], r.score) for r in repeats]
            assert row["auc"] == pytest.approx(np.mean(areas))
        if row["role"] == "baseline":
            reference = primary.set_index(["contrast", "modality"]).loc[key[:2], "balanced_accuracy"]
            assert row["difference"] == pytest.approx(row["balanced_accuracy"] - reference)
    pd.testing.assert_frame_equal(evaluate([pet, t1], settings, n_threads=2).predictions, evaluation.predictions)


def test_fusion_takes_the_t1_that_goes_with_the_pet():
    pet, t1 = cohorts.images(TWO), cohorts.measures(TWO, visits=2)
    pet = with_scans(pet, partner=np.where(pet.rows < 2, "", "ses-2"))
    plan = make_plan([pet, with_scans(t1, key=t1.scans["session_id"])], QUICK)
    assert set(plan.comparisons[-1][0].sources[1].scans["session_id"]) == {"ses-2"}
    assert "pet+T1w: 2 of 24 people left out" in " ".join(plan.notes)


def test_adjustment_exposes_a_classifier_of_age():
    samples = cohorts.measures({"CN": 40, "AD": 40})
    age = samples.scans["age"] + 30 * (samples.scans["diagnosis"] == "AD")
    aged = replace(samples, X=samples.X - 0.002 * age.to_numpy()[:, None], covariates=pd.DataFrame({"age": age}))
    auc = results(aged)["auc"]
    assert min(auc["selected-svm"], auc["covariates"]) > 0.85
    assert auc["selected-svm-adjusted"] < 0.65


def test_harmonization_exposes_a_classifier_of_site():
    samples = cohorts.measures({"CN": 40, "AD": 40})
    south = (samples.scans["diagnosis"] == "AD").to_numpy() ^ (samples.rows % 8 == 0)
    shifted = replace(samples, X=samples.X + 0.04 * south[:, None], covariates=pd.DataFrame())
    shifted = with_scans(shifted, site=np.where(south, "south", "north"))
    assert results(shifted)["auc"].min() > 0.75
    assert results(shifted, harmonize=True)["auc"].max() < 0.65


def test_each_site_can_be_a_fold():
    samples = cohorts.measures(TWO, effect=2)
    predictions = evaluate([samples], replace(QUICK, leave_site_out=True, harmonize=True, permutations=1)).predictions
    sites = predictions["participant_id"].map(samples.scans.set_index("participant_id")["site"])
    assert dict(zip(sites, predictions["fold"], strict=True)) == {"north": 1, "south": 2, "west": 3}
    assert (predictions.groupby(sites)["fold"].nunique() == 1).all()
    confounded = with_scans(samples, site=samples.scans["diagnosis"])
    assert "would train on 0 of one group" in make_plan([confounded], Settings(leave_site_out=True)).notes[-1]
    with pytest.raises(InputError, match="--harmonize needs a site column"):
        make_plan([with_scans(samples, site="")], Settings(harmonize=True))


def test_permutations_tell_disease_from_none():
    sick, well = (cohorts.measures(TWO, effect, n_features=4) for effect in (4, 0))
    assert results(sick, permutations=19).loc["selected-svm", "p_value"] == 0.05
    assert results(well, permutations=19).loc["selected-svm", "p_value"] > 0.1


def test_small_groups_get_a_message_with_the_counts():
    evaluation = evaluate([cohorts.measures({"CN": 8, "MCI": 2, "AD": 6})], QUICK)
    assert set(evaluation.results["contrast"]) == {"CN-vs-AD", "CN-vs-MCI+AD"}
    assert (
        "T1w, CN-vs-MCI was not evaluated: it has 8 CN, 2 MCI, and 5 folds need 5 people in each group."
        in evaluation.plan.notes
    )
    with pytest.raises(InputError, match="17 is more than a fold can hold: 18 training people and 60 voxels allow 12"):
        results(cohorts.images(TWO), n_factors=17)


@pytest.mark.parametrize("simulate", [cohorts.images, cohorts.measures])
def test_the_smallest_groups_that_are_allowed_can_be_fitted(simulate):
    assert results(simulate({"CN": 4, "AD": 4}), folds=4)["auc"].notna().all()


def test_each_scan_is_used_or_has_a_reason():
    samples = cohorts.measures({"CN": 8, "AD": 8}, visits=2)
    scans, X = samples.scans.assign(age=70.0), samples.X.copy()
    scans.loc[0, "diagnosis"], scans.loc[2, "age"], scans.loc[7, "diagnosis"] = "", 40, "AD"
    X[4, :15], X[10], X[20] = np.nan, X[8], X[12]
    samples, settings = replace(samples, X=X, scans=scans), Settings(age_range=(60, 90))
    reasons = make_plan([samples], settings).analysed["reason"]
    assert list(reasons[[1, 3, 5, 6, 8, 11, 13, 21]]) == [""] * 8
    assert list(reasons[[0, 2, 4, 7, 10, 12, 20]]) == [
        "no diagnosis",
        "outside the age range",
        "more than half of the measures are missing",
        "not the person's earliest usable one",
        "a copy of an earlier one",
        *["a copy of it has another diagnosis"] * 2,
    ]
    reasons = make_plan([samples], replace(settings, all_visits=True)).analysed["reason"]
    assert (reasons[7], reasons[9]) == ("the diagnosis differs from the person's first", "")


def test_people_who_share_coarse_measures_are_not_copies():
    samples = cohorts.measures({"CN": 50, "AD": 50}, n_features=3)
    assert make_plan([replace(samples, X=samples.X.round(2))], QUICK).analysed["used"].all()


def test_a_large_cohort_is_searched_on_a_sample_and_fitted_on_everyone(monkeypatch):
    monkeypatch.setattr(methods, "MAX_SEARCH_PEOPLE", 20)
    searched, search = [], methods.Search
    monkeypatch.setattr(
        methods, "Search", lambda X, positive, *rest: searched.append(positive) or search(X, positive, *rest)
    )
    assert results(cohorts.measures({"CN": 60, "AD": 10}, effect=3, n_features=4)).loc["selected-svm", "auc"] > 0.9
    assert {(len(positive), positive.sum()) for positive in searched} == {(20, 8)}


def test_own_contrasts():
    samples = cohorts.measures({"CN": 6, "MCI": 6, "AD": 6}, n_features=3)
    assert set(results(samples, contrasts=("cn+mci-VS-ad",))["contrast"]) == {"CN+MCI-vs-AD"}
    with pytest.raises(InputError, match="The diagnoses are: CN, MCI, AD"):
        results(samples, contrasts=("CN-vs-FTD",))
    with pytest.raises(InputError, match="name each diagnosis once"):
        results(samples, contrasts=("CN-vs-CN+AD",))
