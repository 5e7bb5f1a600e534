import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from adnipype.cli import main
from adnipype.errors import InputError
from adnipype.imaging.templates import is_region
from adnipype.simulate import draw_person, scan_pet, scan_t1, thinned_pair
from adnipype.simulate.person import LOBE_NAMES, _warp
from adnipype.simulate.phantom import signed_distance


def test_signed_distance_matches_a_sphere():
    radius = np.linalg.norm(np.indices((32, 32, 32)).T - (15.3, 16.1, 15.7), axis=-1).T
    near = np.abs(10 - radius) < 2.5
    error = (signed_distance(100 - radius**2) - (10 - radius))[near]
    assert np.abs(error).mean() < 0.1
    assert np.abs(error).max() < 0.4


@pytest.mark.parametrize(("lobe", "loss"), [("TL", 0.15), ("OR", 0.02)])
def test_one_lobe_loses_the_chosen_fraction_to_csf(lobe, loss):
    before, after = (scan.truth.volumes_ml for scan in thinned_pair(lobe, loss, seed=1, voxel_mm=2))
    assert 1 - after[lobe] / before[lobe] == pytest.approx(loss, abs=1e-4)
    assert after["CSF"] - before["CSF"] == pytest.approx(loss * before[lobe], rel=1e-2)
    for other in {*LOBE_NAMES, "WM"} - {lobe}:
        assert after[other] == before[other]


def test_thinning_shows_in_the_scan_at_the_outer_surface_on_the_named_side():
    before, after = thinned_pair("PL", 0.12, seed=2)
    tissues = before.truth.tissues.data
    white, grey, fluid = (np.median(before.image.data[tissues == label]) for label in (2, 1, 3))
    assert white > 1.4 * grey > 2 * fluid
    darkening = before.image.data.astype(float) - after.image.data
    seen_ml = darkening.sum() / (grey - fluid) / 1000
    assert seen_ml == pytest.approx(0.12 * before.truth.volumes_ml["PL"], rel=0.25)  # the bias field is not undone

    lost = (tissues == 1) & (after.truth.tissues.data == 3)
    assert ndimage.binary_dilation(tissues == 3, np.ones((3, 3, 3)))[lost].mean() > 0.9
    lesion, brain = (nib.affines.apply_affine(before.image.affine, np.argwhere(m).mean(0)) for m in (lost, tissues))
    assert lesion[0] < brain[0] - 15


def test_hypometabolism_lowers_its_regions_and_no_others():
    healthy = draw_person(3)
    before, after = scan_pet(healthy), scan_pet(replace(healthy, hypometabolism=0.3))

    def ratio(name):
        mask = before.truth.volume(is_region(name)[before.truth.parcels] & (before.truth.gm > 0.5)).data
        return after.image.data[mask].mean() / before.image.data[mask].mean()

    assert 0.7 < ratio("precuneus") < 0.8
    assert ratio("rostral_middle_frontal") == pytest.approx(1, abs=1e-3)


def test_without_disease_the_diagnosis_changes_nothing():
    control, patient = draw_person(4, "CN"), draw_person(4, "AD")
    assert replace(patient, diagnosis="CN") == control
    assert np.array_equal(scan_pet(control).image.data, scan_pet(patient).image.data)


def test_a_rescan_moves_the_head_and_keeps_its_volumes():
    first, second, other = (scan_pet(draw_person(seed), visit=visit) for seed, visit in ((5, 0), (5, 1), (6, 0)))
    assert not np.allclose(first.image.affine, second.image.affine, atol=1)
    assert second.truth.volumes_ml["GM"] == pytest.approx(first.truth.volumes_ml["GM"], rel=0.005)
    assert other.truth.volumes_ml["GM"] != pytest.approx(first.truth.volumes_ml["GM"], rel=0.005)


@pytest.mark.parametrize("seed", range(8))
def test_the_warp_never_folds_and_the_brain_is_in_view(seed):
    person = replace(draw_person(seed), age=88)
    jacobian = np.array([np.gradient(part.data, 4.0) for part in _warp(person)]).transpose(2, 3, 4, 0, 1) + np.eye(3)
    assert np.linalg.det(jacobian).min() > 0
    for scan in (scan_pet(person), scan_t1(person, voxel_mm=3)):
        assert scan.truth.inside.sum() == scan.truth.inside[1:-1, 1:-1, 1:-1].sum()
        assert 1100 < scan.truth.volumes_ml["ICV"] < 1900


def test_the_command_writes_the_same_bids_files_for_any_nprocs(tmp_path):
    for nprocs in "12":
        options = f"--cn 2 --mci 0 --ad 1 --voxel-size 2 --seed 7 --nprocs {nprocs}".split()
        assert main(["simulate", str(tmp_path / nprocs), *options]) == 0
    one, two = ({p.relative_to(tmp_path / n): p.read_bytes() for p in (tmp_path / n).rglob("*.*")} for n in "12")
    assert one == two

    out = tmp_path / "1"
    assert json.loads((out / "dataset_description.json").read_text())["Simulated"] is True
    people = pd.read_csv(out / "participants.tsv", sep="\t").set_index("participant_id")
    assert sorted(people.diagnosis) == ["AD", "CN", "CN"]
    disease = pd.read_csv(out / "derivatives/truth/disease.tsv", sep="\t").set_index("participant_id")
    assert (disease.loss_TL > 0).equals(people.diagnosis == "AD")
    volumes = pd.read_csv(out / "derivatives/truth/volumes.tsv", sep="\t").set_index(["participant_id", "modality"])
    for name in people.index:
        assert nib.load(out / f"{name}/pet/{name}_trc-18FFDG_pet.nii.gz").ndim == 3
        scan = nib.load(out / f"{name}/anat/{name}_T1w.nii.gz")
        truth = nib.load(out / f"derivatives/truth/{name}/anat/{name}_dseg.nii.gz")
        assert np.array_equal(scan.affine, truth.affine)
        assert (truth.get_fdata() == 1).sum() * 0.008 == pytest.approx(volumes.GM[name, "T1w"], rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--atrophy 12", "such as 0.1 for 10%"),
        ("--hypometabolism nan", "Hypometabolism is a fraction"),
        ("--cn -1", "fewer than 0"),
        ("--cn 0 --mci 0 --ad 0", "at least one"),
        ("--voxel-size 0", "0.7 to 3 mm"),
        ("--seed -1", "negative"),
    ],
)
def test_bad_options_write_nothing(tmp_path, capsys, options, message):
    assert main(["simulate", str(tmp_path / "out"), *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "participants.tsv").write_text("mine")
    assert main(["simulate", str(tmp_path)]) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_unknown_lobe_is_refused():
    with pytest.raises(InputError, match="choose from FL"):
        thinned_pair("temporal", 0.1)
