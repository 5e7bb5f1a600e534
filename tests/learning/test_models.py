import json
import zipfile
from dataclasses import replace
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learning import cohorts
from scipy.stats import linregress
from sklearn.metrics import balanced_accuracy_score

from adnipype.errors import InputError
from adnipype.learning.evaluation import evaluate
from adnipype.learning.methods import fit_rules
from adnipype.learning.refitting import assemble, parts_on_everyone
from adnipype.learning.settings import Settings
from adnipype.learning.storage import load_model, model_bytes
from adnipype.learning.training import prepare

SETTINGS = Settings(folds=5, repeats=1, n_voxels=60, scaling="none", covariates=())
THREE = {"CN": 12, "MCI": 10, "AD": 10}
FIXTURES = Path(__file__).with_name("models")


def as_input(samples):
    return cohorts.as_table(samples) if samples.voxels is None else samples.X.reshape(-1, *samples.voxels.shape)


def fit_directly(offered, settings):
    """The last primary experiment's model, by the same code as in the folds and with no workflow."""
    evaluation = evaluate(offered, settings)
    done, rules = evaluation.primaries[-1], {}
    for key, part in parts_on_everyone(done.experiment).items():
        training = prepare(done.experiment.sources[part.source], "features", part.rows, part.positive, settings)
        (rules[key],) = fit_rules(training, [done.experiment.learners[part.source]], settings).values()
    return assemble(evaluation, done, rules, simulated=True)


@pytest.fixture(scope="module")
def table_model(run_cohort):
    samples = cohorts.measures({"CN": 20, "AD": 20}, effect=3)
    return samples, run_cohort(samples, SETTINGS) / "models/CN-vs-AD_table.adnipype"


def test_the_nodes_make_the_model_that_was_validated(run_cohort):
    samples, settings = cohorts.images(THREE, effect=0.15), replace(SETTINGS, harmonize=True)
    group = run_cohort(samples, settings)
    names = ["CN-vs-AD", "CN-vs-MCI", "CN-vs-MCI+AD", "CN-vs-MCI-vs-AD", "MCI-vs-AD"]
    assert {path.name for path in (group / "models").iterdir()} == {f"{name}_images.adnipype" for name in names}
    model = load_model(group / "models/CN-vs-MCI-vs-AD_images.adnipype")
    fresh = cohorts.images(THREE, effect=0.15, seed=1)
    ours = model.predict(as_input(fresh), fresh.scans["site"])
    direct = fit_directly([samples], settings).predict(as_input(fresh), fresh.scans["site"])
    np.testing.assert_allclose(ours.filter(like="p_"), direct.filter(like="p_"), atol=2e-3)
    assert (ours.filter(like="p_").idxmax(axis=1) == "p_" + ours["predicted"]).all()
    assert not np.allclose(model.predict(as_input(fresh))["p_AD"], ours["p_AD"])  # the sites count

    lesion = cohorts.lesion(10)
    maps = {
        kind: nb.load(group / f"maps/CN-vs-AD_images_{kind}.nii.gz").get_fdata()
        for kind in ("t", "selection", "weights")
    }
    assert maps["t"][lesion].max() < -3
    assert maps["selection"][lesion].min() == 1
    assert maps["weights"][lesion].mean() < 0 < maps["weights"][~lesion].mean()


def test_a_model_predicts_by_column_name_and_knows_its_cohort(table_model):
    samples, path = table_model
    model, fresh = load_model(path), cohorts.as_table(cohorts.measures({"CN": 100, "AD": 100}, effect=3, seed=1))
    predictions = model.predict(fresh[fresh.columns[::-1]])
    assert balanced_accuracy_score(fresh["diagnosis"], predictions["predicted"]) > 0.85
    assert not predictions["seen"].any()
    assert predictions["far"].mean() < 0.05
    assert model.predict(pd.read_csv(path.parents[3] / "features"))["seen"].all()
    assert model.predict(fresh.assign(GM_nv=1000 * fresh["GM_nv"]))["far"].all()
    empty = model.predict(fresh.assign(**dict.fromkeys(samples.features, np.nan)))
    assert (empty["predicted"] == "").all()
    assert empty["p_AD"].isna().all()
    with pytest.raises(InputError, match="lacks 1 of the model's columns: WM_dc"):
        model.predict(fresh.drop(columns="WM_dc"))

    nested = pd.read_csv(path.parents[1] / "results.tsv", sep="\t").iloc[0]
    assert model.performance["balanced_accuracy"] == pytest.approx(nested["balanced_accuracy"])
    assert model.cohort["people"] == {"CN": 20, "AD": 20}
    line = linregress(samples.scans["age"][:20], samples.X[:20, 3])
    assert model.sources[0].controls.expected(80)[0][3] == pytest.approx(line.intercept + 80 * line.slope)


def test_a_model_file_holds_no_ids_or_paths(table_model):
    samples, path = table_model
    with zipfile.ZipFile(path) as archive:
        content = b"".join(archive.read(name) for name in archive.namelist())
    assert not [text for text in (*samples.scans["participant_id"], str(path.parents[4])) if text.encode() in content]
    assert model_bytes(load_model(path)) == path.read_bytes()


def rewritten(path, target, change):
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(target, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, change(name, source.read(name)))
    return target


def test_newer_and_foreign_files_are_refused(table_model, tmp_path):
    newer = rewritten(
        table_model[1], tmp_path / "m", lambda _, data: data.replace(b'"format_version": 1', b'"format_version": 2')
    )
    with pytest.raises(InputError, match="has model format 2, and this adnipype reads up to 1"):
        load_model(newer)
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    pickled = (tmp_path / "objects.npy").read_bytes()
    with pytest.raises(InputError, match=r"damaged.*allow_pickle"):
        load_model(rewritten(table_model[1], tmp_path / "m", lambda name, data: pickled if name == "0.npy" else data))
    with pytest.raises(InputError, match="cannot be read"):
        load_model(tmp_path / "absent")

    model = load_model(table_model[1])
    (source,), (rule,) = model.sources, model.sources[0].rules
    stray = replace(model, sources=(replace(source, rules=(replace(rule, columns=rule.columns + 20),)),))
    (tmp_path / "m").write_bytes(model_bytes(stray))
    with pytest.raises(InputError, match="reads features that the model does not have"):
        load_model(tmp_path / "m")


@given(st.floats(0, 0.999), st.booleans())
def test_damage_is_refused_or_harmless(table_model, place, truncate):
    original = table_model[1].read_bytes()
    content, index = bytearray(original), int(place * len(original))
    content[index] ^= 0x55
    damaged = table_model[1].parents[3] / "damaged"
    damaged.write_bytes(content[:index] if truncate else content)
    try:
        model = load_model(damaged)
    except InputError:
        return
    assert model_bytes(model) == original


def test_format_1_still_predicts_the_same():
    """A fused, harmonized, three-class model of simulated data. Never remake it: a new format adds its own."""
    model, case = load_model(FIXTURES / "format1.adnipype"), json.loads((FIXTURES / "format1.json").read_bytes())
    predictions = model.predict({"pet": case["pet"], "T1w": pd.DataFrame(case["T1w"])}, case["sites"])
    pd.testing.assert_frame_equal(predictions, pd.DataFrame(case["predictions"]), atol=1e-5, check_dtype=False)


@pytest.mark.slow
@pytest.mark.parametrize(("simulate", "effect"), [(cohorts.images, 0.05), (cohorts.measures, 1.5)])
def test_models_do_on_new_people_as_their_nested_estimates_say(simulate, effect):
    gaps, stated, true = [], [], []
    for seed in range(10):
        model = fit_directly(
            [simulate({"CN": 50, "AD": 50}, effect, seed)], replace(SETTINGS, folds=None, repeats=None)
        )
        fresh = simulate({"CN": 200, "AD": 200}, effect, seed + 100)
        predictions = model.predict(as_input(fresh))
        accuracy = balanced_accuracy_score(fresh.scans["diagnosis"], predictions["predicted"])
        gaps.append(accuracy - model.performance["balanced_accuracy"])
        stated.append(predictions.filter(like="p_").max(axis=1).mean())
        true.append(accuracy)
    print(f"new {np.mean(true):.3f}, new minus nested {np.mean(gaps):+.3f}, stated confidence {np.mean(stated):.3f}")
    assert 0.6 < np.mean(true) < 0.95
    assert abs(np.mean(gaps)) < 0.03
    assert np.mean(stated) == pytest.approx(np.mean(true), abs=0.05)
