import shutil
import subprocess
import sys
from dataclasses import replace

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from prediction.commands import QUICK, adnipype, predicted, read
from reports.browser import chromium, opened, table

from adnipype.cohort.images import write_volume
from adnipype.imaging.resample import resample
from adnipype.imaging.templates import PET_GRID, is_region, template
from adnipype.imaging.volume import Volume
from adnipype.learning.storage import load_model, model_bytes
from adnipype.simulate import draw_person, scan_pet, simulate_cohort

PREPROC = "*_desc-preproc_pet.nii.gz"


def only(folder, pattern):
    (path,) = folder.rglob(pattern)
    return path


def altered(model_file, path, **preprocessing):
    """A copy of the model, as if it had been trained with other settings or versions."""
    model = load_model(model_file)
    (source,) = model.sources
    changed = {key: values | preprocessing.get(key, {}) for key, values in source.preprocessing.items()}
    path.write_bytes(model_bytes(replace(model, sources=(replace(source, preprocessing=changed),))))
    return path


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """With a reference that is not the default, so that predict has to take it from the model."""
    folder = tmp_path_factory.mktemp("pet")
    simulate_cohort(folder / "scans", {"CN": 6, "AD": 5}, modalities=["pet"], hypometabolism=0.3)
    assert adnipype("run", folder / "scans", folder / "run", "--pet-reference", "cerebellum", *QUICK) == 0
    return folder


@pytest.fixture
def model(trained):
    return trained / "run/group/models/CN-vs-AD_pet.adnipype"


@pytest.fixture
def scan(trained):
    return only(trained / "scans/sub-sim0003", "*_pet.nii.gz")


def test_a_training_scan_gives_its_training_features_from_a_cold_start(trained, model, scan, tmp_path):
    # Another name and format, so that only its features can give it away.
    nb.load(scan).to_filename(tmp_path / "somebody.nii")
    program = "import sys; from adnipype.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    words = [sys.executable, "-c", program, "predict", model, "somebody.nii", "out"]
    printed = subprocess.run(words, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert not {"sklearn", "scipy.stats", "matplotlib"} & set(printed.split())

    in_training = nb.load(only(trained / "run/sub-sim0003", PREPROC)).get_fdata()
    np.testing.assert_array_equal(nb.load(only(tmp_path / "out", PREPROC)).get_fdata(), in_training)
    (row,) = read(tmp_path / "out/predictions.tsv").itertuples()
    assert (row.participant_id, row.status, row.seen) == ("sub-somebody", "flagged", True)
    assert row.score == pytest.approx(load_model(model).predict(in_training[None])["score"][0], abs=1e-6)


def test_a_training_scan_is_known_even_where_its_features_come_out_otherwise(model, scan, tmp_path):
    other = altered(model, tmp_path / "model", settings={"reference": "pons"})
    assert predicted(other, scan, tmp_path / "out")["seen"].tolist() == [True]


def test_bad_scans_get_no_prediction_and_stop_no_other(model, scan, tmp_path):
    (folder := tmp_path / "new").mkdir()
    write_volume(scan_pet(draw_person(100, "AD", hypometabolism=0.3)).image, folder / "sub-good_pet.nii")
    write_volume(template("t1"), folder / "sub-named_T1w.nii")
    write_volume(template("t1"), folder / "sub-unnamed.nii")
    (folder / "sub-cut_pet.nii.gz").write_bytes(scan.read_bytes()[:20_000])
    ours = predicted(model, folder, tmp_path / "out", status=1).set_index("participant_id")
    statuses = {"sub-cut": "failed", "sub-good": "flagged", "sub-named": "excluded", "sub-unnamed": "failed"}
    assert ours["status"].to_dict() == statuses  # flagged, as nothing says that this folder is simulated too
    assert ours["predicted"].dropna().to_dict() == {"sub-good": "AD"}
    assert ours.drop("sub-good")[["p_CN", "p_AD", "score"]].isna().all(axis=None)
    assert ours["reason"]["sub-named"] == "it is T1 MRI, and the model reads FDG-PET"
    assert not ours["seen"]["sub-good"]

    assert predicted(model, folder / "sub-named_T1w.nii", tmp_path / "out2", status=2)["predicted"].isna().all()
    with chromium() as browser, opened(browser, tmp_path / "out" / ours["report"]["sub-unnamed"]) as page:
        assert page.inner_text("#verdict") == "No prediction"
        assert "%" not in page.inner_text("main").replace(ours["reason"]["sub-unnamed"], "")


def test_the_map_shows_hypometabolism_where_it_is(trained, model, tmp_path):
    image = scan_pet(draw_person(101, "CN")).image
    healthy = write_volume(image, tmp_path / "sub-healthy_pet.nii")
    x_mm = nb.affines.apply_affine(image.affine, np.indices(image.data.shape).transpose(1, 2, 3, 0))[..., 0]
    ill = scan_pet(replace(draw_person(101, "CN"), hypometabolism=0.4)).image
    left_only = np.where(x_mm < np.average(x_mm, weights=np.maximum(image.data, 0)), ill.data, image.data)
    dimmed = write_volume(Volume(left_only, image.affine), tmp_path / "sub-left_pet.nii")
    predicted(model, healthy, tmp_path / "healthy")
    (report,) = predicted(model, dimmed, tmp_path / "left", "--age", 75)["report"]

    def mean_z(out, side):
        mask = Volume(is_region("precuneus", side=side)[template("atlas").data], template("atlas").affine)
        return (
            nb.load(only(tmp_path / out, "*z_statmap.nii.gz")).get_fdata()[resample(mask, PET_GRID).data > 0.5].mean()
        )

    assert mean_z("left", "L") < -2 < mean_z("left", "R")
    controls = read(trained / "scans/participants.tsv").query("diagnosis == 'CN'")["participant_id"]
    images = np.array([nb.load(only(trained / "run" / name, PREPROC)).get_fdata() for name in controls])
    bright = images.mean(axis=0) > 0.4 * np.nanmax(images)  # a model keeps no dim voxels
    own, z = (nb.load(only(tmp_path / "left", name)).get_fdata()[bright] for name in (PREPROC, "*z_statmap.nii.gz"))
    np.testing.assert_allclose(
        z, (own - images[:, bright].mean(axis=0)) / images[:, bright].std(axis=0, ddof=1), atol=0.01
    )
    assert abs(mean_z("healthy", "L")) < 2
    with chromium() as browser, opened(browser, tmp_path / "left" / report) as page:
        (parietal,) = (row[1:] for row in table(page, "#regions") if row[0] == "Parietal")
        left, right = (int(cell.replace("\u2212", "-").removesuffix("%")) for cell in parietal)
        assert left < -12 < right
        assert "relative to the cerebellum" in page.inner_text("#pet")
        assert "Age 75" in page.inner_text("main")
    picture = imread(only(tmp_path / "left", "*z_statmap.jpg")).astype(int)
    blue = picture[..., 2] - picture[..., 0] > 80
    top_slice = blue[: len(blue) // 2, -blue.shape[1] // 5 :]
    assert top_slice[:, : top_slice.shape[1] // 2].sum() > 2 * top_slice[:, top_slice.shape[1] // 2 :].sum()


def test_preprocessing_that_cannot_be_had_is_refused(model, scan, tmp_path, capsys):
    older = altered(model, tmp_path / "older", versions={"register": 0})
    own = altered(model, tmp_path / "own", settings={"template": "sha256:0"})
    for words, message in [
        ((older,), "register 0 in training"),
        ((own,), "give it with --pet-template"),
        ((own, "--pet-template", scan), "is not the template that this model was trained with"),
        ((model, "--pet-template", scan), "Leave the option out"),
        ((altered(model, tmp_path / "newer", settings={"smoothing": 8}),), "smoothing 8 in training, none now"),
    ]:
        assert adnipype("predict", words[0], scan, tmp_path / "out", *words[1:]) == 2
        assert message in capsys.readouterr().err
        assert not [*tmp_path.glob("out/sub-*"), *tmp_path.glob("out/*.tsv")]
    (row,) = predicted(older, scan, tmp_path / "out", "--allow-other-versions").itertuples()
    assert row.status == "flagged"
    assert "register 0 in training" in row.reason


@pytest.mark.slow
def test_an_own_template_is_known_by_its_content(trained, scan, tmp_path):
    fdg = template("fdg")
    own = write_volume(Volume(fdg.data**1.5, fdg.affine), tmp_path / "template.nii")
    assert adnipype("run", trained / "scans", tmp_path / "run", "--pet-template", own, *QUICK) == 0
    model = tmp_path / "run/group/models/CN-vs-AD_pet.adnipype"
    predicted(model, scan, tmp_path / "out", "--pet-template", own.rename(tmp_path / "moved.nii"))
    assert only(tmp_path / "out", PREPROC).read_bytes() == only(tmp_path / "run/sub-sim0003", PREPROC).read_bytes()


@pytest.mark.slow
def test_t1_fused_and_via_t1_models_reproduce_their_training_features(tmp_path):
    scans, run = simulate_cohort(tmp_path / "scans", {"CN": 5, "AD": 5}, voxel_mm=2), tmp_path / "run"
    assert adnipype("run", scans, run, "--pet-via-t1", *QUICK) == 0
    models = {name: run / f"group/models/CN-vs-AD_{name}.adnipype" for name in ("pet", "T1w", "pet+T1w")}
    shutil.rmtree(scans / "sub-sim0002/anat")
    chosen, out = ("--participant-label", "sim0001", "sim0002"), tmp_path / "out"

    fused = predicted(models["pet+T1w"], scans, out, *chosen)
    assert fused["status"].tolist() == ["flagged", "excluded"]
    assert "no partner" in fused["reason"][1]
    for name in (PREPROC, "*_morphometry.tsv"):
        assert only(out, name).read_bytes() == only(run / "sub-sim0001", name).read_bytes()
    inputs = {"pet": nb.load(only(out, PREPROC)).get_fdata()[None], "T1w": read(run / "group/morphometry.tsv")[:1]}
    assert fused["score"][0] == pytest.approx(load_model(models["pet+T1w"]).predict(inputs)["score"][0], abs=1e-6)
    with chromium() as browser, opened(browser, out / fused["report"][0]) as page:
        assert page.locator("#pet img, #nv, #dc, #quality img").count() == 5

    pet = predicted(models["pet"], scans, out, *chosen)
    t1 = predicted(models["T1w"], scans, out, *chosen)
    assert pet["status"].tolist() == t1["status"].tolist() == ["flagged", "excluded"]
    assert (pet["score"][0] + t1["score"][0]) / 2 == pytest.approx(fused["score"][0])

    from_table = predicted(models["T1w"], run / "group/morphometry.tsv", out)
    assert from_table["score"][0] == t1["score"][0]
    assert from_table["seen"].all()
    assert not from_table["reason"].str.contains("does not say").any()
    loose = predicted(models["T1w"], shutil.copy(run / "group/morphometry.tsv", tmp_path), out)
    assert loose["reason"].str.contains("does not say whether its scans were measured as in training").all()
    pd.testing.assert_series_equal(loose["score"], from_table["score"])

    only(scans / "sub-sim0001", "*_T1w.nii.gz").write_bytes(b"damaged")
    broken = predicted(models["pet+T1w"], scans, out, "--participant-label", "sim0001", status=1)
    assert broken["predicted"].isna().all()
    assert "its T1" in broken["reason"][0]
