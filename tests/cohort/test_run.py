"""`adnipype run` on simulated PET scans: what it skips, what it repeats and what it survives."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from adnipype.cli import main
from adnipype.cohort.images import read_volume
from adnipype.errors import InputError
from adnipype.imaging import templates
from adnipype.workflows import cohort, participant
from adnipype.workflows.cohort import evaluate_and_report
from adnipype.workflows.runner import WorkerDiedError

FIRST, SECOND, THIRD = (f"sub-sim000{n}_trc-18FFDG_pet" for n in (1, 2, 3))


def adnipype(*words):
    return main(["run", *map(str, words)])


def scans(out):
    return pd.read_csv(out / "group/scans.tsv", sep="\t", keep_default_na=False)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def one(folder, pattern):
    (path,) = folder.rglob(pattern)
    return path


@pytest.fixture(autouse=True)
def evaluations(monkeypatch):
    """Counts the evaluations, which have their own tests, in place of running them."""
    calls = []

    def count(features, out, source, labels, label_options, settings, resources):
        calls.append(settings.seed)
        (out / "group" / f"results_{settings.seed}.tsv").write_text("results")

    monkeypatch.setattr(cohort, "evaluate_and_report", count)
    return calls


@pytest.fixture(scope="session")
def first_run(pets, tmp_path_factory):
    out = tmp_path_factory.mktemp("first") / "out"
    assert main([str(pets), str(out), "--nprocs", "1", "participant", "--write-graph"]) == 0
    return out


@pytest.fixture
def bids(pets, tmp_path):
    return shutil.copytree(pets, tmp_path / "bids")


@pytest.fixture
def out(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "out")


def test_outputs_are_named_as_bids_derivatives(first_run):
    names = {path.name.removeprefix("sub-sim0001_trc-18FFDG_") for path in (first_run / "sub-sim0001/pet").iterdir()}
    space = "MNI152NLin2009cSym"
    assert names >= {f"space-{space}_desc-preproc_pet.nii.gz", f"from-pet_to-{space}_mode-image_xfm.nii.gz", "qc.json"}
    description = json.loads((first_run / "dataset_description.json").read_text())
    assert (description["DatasetType"], description["Simulated"]) == ("derivative", True)
    assert not list((first_run / ".adnipype/work").iterdir())
    assert "RegisterPET" in ElementTree.parse(first_run / "logs/workflows/pet_wf.svg").getroot().itertext()


def test_a_moved_study_without_its_work_folder_is_still_finished(bids, out, measured, evaluations):
    shutil.rmtree(out / ".adnipype")
    assert adnipype(bids, out) == adnipype(bids, out) == 0
    assert (measured, len(evaluations)) == ([], 1)
    assert sorted(scans(out)["diagnosis"]) == ["AD", "CN", "CN"]
    assert set(scans(out)["status"] + scans(out)["reason"]) == {"ok"}


def test_only_a_new_changed_or_damaged_scan_is_measured(bids, out, measured):
    (bids / "sub-new/pet").mkdir(parents=True)
    shutil.copy(one(bids, f"{FIRST}.nii.gz"), bids / "sub-new/pet/sub-new_pet.nii.gz")
    assert (adnipype(bids, out), measured) == (0, ["sub-new_pet"])
    changed = one(bids, f"{SECOND}.nii.gz")
    times = changed.stat().st_atime_ns, changed.stat().st_mtime_ns
    shutil.copy(one(bids, f"{FIRST}.nii.gz"), changed)
    os.utime(changed, ns=times)
    one(out, "sub-sim0003*preproc*").write_bytes(b"cut")
    assert (adnipype(bids, out), measured[1:]) == (0, [SECOND, THIRD])


def test_an_upgraded_algorithm_is_run_again_and_never_mixed(bids, out, measured, capsys):
    record = one(out, "sub-sim0002*record.json")
    record.write_text(record.read_text().replace('"register": ', '"register": -'))
    assert adnipype(bids, out, "group") == 2
    assert "different register" in capsys.readouterr().err
    assert (adnipype(bids, out), measured) == (0, [SECOND])


def test_results_of_different_settings_never_meet(bids, out, measured, capsys):
    assert adnipype(bids, out, "group", "--pet-reference", "pons") == 2
    assert adnipype(bids, out, "participant", "--segmentation", "meanshift") == 0
    assert measured == []
    assert adnipype(bids, out, "participant", "--pet-reference", "pons", "--participant-label", "sim0001") == 0
    assert adnipype(bids, out, "group") == 2
    assert "2 with brightest, 1 with pons" in capsys.readouterr().err
    assert not (out / "group").exists()
    assert adnipype(bids, out, "participant", "--pet-reference", "pons") == adnipype(bids, out, "group") == 0
    assert measured == [FIRST, SECOND, THIRD]
    assert json.loads((out / "group/run.json").read_text())["settings"]["pet"]["reference"] == "pons"


def test_a_new_evaluation_replaces_our_files_and_keeps_the_users(bids, out, measured, evaluations):
    adnipype(bids, out, "--seed", "1")
    (out / "group/notes.txt").write_text("mine")
    adnipype(bids, out, "--seed", "2")
    assert (measured, evaluations) == ([], [1, 2])
    assert {path.name for path in (out / "group").glob("[nr][oe]*")} == {"notes.txt", "results_2.tsv"}


@pytest.fixture
def with_models(monkeypatch):
    def save_model(features, out, source, labels, label_options, settings, resources):
        if settings.seed == 13:
            raise InputError("the evaluation failed")
        (out / "group/models").mkdir(exist_ok=True)
        (out / "group/models/model").write_text(f"seed {settings.seed}")
        (out / "report.html").write_text(f"seed {settings.seed}")

    monkeypatch.setattr(cohort, "evaluate_and_report", save_model)


@pytest.mark.parametrize("state_is_lost", [False, True])
def test_no_later_run_loses_a_model(bids, out, measured, with_models, capsys, state_is_lost):
    adnipype(bids, out, "--seed", "1")
    first = contents(out / "group")
    if state_is_lost:
        shutil.rmtree(out / ".adnipype")
    assert adnipype(bids, out, "--seed", "13") == 2
    assert not (out / "group/models/model").exists()
    assert str(out / "earlier/1") in capsys.readouterr().err
    for seed in (2, 2, 3):
        assert adnipype(bids, out, "--seed", seed) == 0
    assert contents(out / "earlier/1/group") == first
    reports = {folder.name: (folder / "report.html").read_text() for folder in (out / "earlier").iterdir()}
    assert reports == {"1": "seed 1", "2": "seed 2"}
    assert (out / "group/models/model").read_text() == "seed 3"


def test_running_one_person_leaves_the_cohorts_results(bids, out, measured, with_models, capsys):
    adnipype(bids, out)
    before = contents(out / "group")
    one(out, "sub-sim0002*record.json").unlink()
    assert (adnipype(bids, out, "--participant-label", "sim0002"), measured) == (0, [SECOND])
    assert "left as they were" in capsys.readouterr().err
    assert contents(out / "group") == before
    assert adnipype(bids, out, "group", "--participant-label", "sim0002") == 0
    assert (len(scans(out)), contents(out / "earlier/1/group")) == (1, before)


def test_the_group_level_does_not_use_a_scan_that_is_missing_or_changed(bids, out, measured):
    one(out, "sub-sim0001*record.json").unlink()
    one(bids, f"{SECOND}.nii.gz").write_bytes(b"other")
    assert adnipype(bids, out, "group") == 1
    assert [reason[:12] for reason in scans(out)["reason"]] == ["not measured", "changed sinc", ""]


def test_bad_files_cost_only_themselves(bids, out, measured, capsys):
    whole = one(bids, f"{FIRST}.nii.gz").read_bytes()
    for name, content in {"cut": whole[: len(whole) // 2], "empty": b"", "text": b"hello", "gone": None}.items():
        (path := bids / f"sub-{name}/pet/sub-{name}_pet.nii.gz").parent.mkdir(parents=True)
        path.symlink_to("nowhere") if content is None else path.write_bytes(content)
    one(bids, f"{THIRD}.nii.gz").write_bytes(b"")
    assert adnipype(bids, out) == adnipype(bids, out) == 1
    table = scans(out).set_index("participant_id")
    assert table["status"].value_counts().to_dict() == {"failed": 5, "ok": 2}
    for name, cause in {"cut": "truncated", "empty": "empty", "text": "damaged", "gone": "No such file"}.items():
        assert cause in table.at[f"sub-{name}", "reason"]
    printed = capsys.readouterr().err
    assert printed.count("failed: sub-cut/pet/sub-cut_pet.nii.gz") == 2
    assert "Traceback" not in printed
    assert measured.count("sub-cut_pet") == 1
    assert {path.name.rpartition("_")[2] for path in (out / "sub-sim0003/pet").iterdir()} == {"qc.json", "record.json"}
    assert json.loads(one(out, "sub-sim0003*qc.json").read_text())["status"] == "failed"


def test_a_scan_whose_worker_died_is_tried_again(bids, out, measured, monkeypatch):
    one(out, "sub-sim0002*record.json").unlink()

    def die(function, jobs, *_, **__):
        return ((job, WorkerDiedError(-9) if job.name == SECOND else function(job)) for job in jobs)

    with monkeypatch.context() as patch:
        patch.setattr(participant, "run_jobs", die)
        assert adnipype(bids, out) == 1
    assert scans(out)["status"].tolist() == ["ok", "failed", "ok"]
    assert "memory" in scans(out)["reason"][1]
    assert (adnipype(bids, out), measured) == (0, [SECOND])


def test_a_full_disk_stops_the_run_and_leaves_nothing_that_looks_finished(
    bids, out, first_run, measured, monkeypatch, capsys
):
    shutil.rmtree(out / "sub-sim0002")

    def fill(source, target):
        Path(target).write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", fill)
        assert adnipype(bids, out) == 2
    assert "No space left" in capsys.readouterr().err
    assert not contents(out / "sub-sim0002")
    assert adnipype(bids, out) == 0
    assert one(out, "sub-sim0002*preproc*").read_bytes() == one(first_run, "sub-sim0002*preproc*").read_bytes()


def test_awkward_paths_read_only_inputs_and_text_that_stays_text(pets, tmp_path, first_run, measured):
    source = tmp_path / "études [2024] 'a' $(b)"
    source.mkdir()
    (source / "=cmd|x_fdg.nii.gz").symlink_to(one(pets, f"{FIRST}.nii.gz"))
    before = contents(pets)
    source.chmod(0o555)
    out, work = tmp_path / "résultats [1]", tmp_path / "w ork*"
    assert adnipype(source, out, "-w", work) == 0
    assert scans(out)["path"].tolist() == ["'=cmd|x_fdg.nii.gz"]
    assert one(out, "*preproc*").read_bytes() == one(first_run, "sub-sim0001*preproc*").read_bytes()
    assert (contents(pets), len(list(source.iterdir())), list(work.iterdir())) == (before, 1, [])


def test_analyze_frames_are_oriented_as_told_and_marked_unverified(pets, tmp_path, first_run, measured):
    scan = nib.as_closest_canonical(nib.load(one(pets, f"{FIRST}.nii.gz")))
    (source := tmp_path / "in").mkdir()
    for frame in (1, 2):
        stored = np.asarray(scan.dataobj, np.float32).transpose(1, 2, 0)
        nib.save(
            nib.AnalyzeImage(stored, np.diag([*np.roll(scan.header.get_zooms(), -1), 1])),
            source / f"p_pet_frame{frame}.hdr",
        )
    out = tmp_path / "out"
    for _ in range(2):
        assert adnipype(source, out, "--orientation", "asr") == 0
    assert "taken as ASR, left and right unverified" in scans(out)["notes"][0]
    assert json.loads(one(out, "*record.json").read_text())["left_right_verified"] is False
    ours, original = (
        nib.load(path).get_fdata() for path in (one(out, "*preproc*"), one(first_run, "sub-sim0001*preproc*"))
    )
    assert np.nanmean(abs(ours - original)) < np.nanmean(abs(ours[::-1] - original)) / 2
    adnipype(source, out, "participant", "--orientation", "ASL")
    assert measured == ["sub-p_pet"] * 2


def test_someone_elses_folder_is_never_written_to(bids, tmp_path, capsys):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "report.html").write_text("mine")
    before = contents(tmp_path)
    assert [adnipype(bids, out) for out in (theirs, bids, tmp_path, theirs / "report.html")] == [2] * 4
    assert contents(tmp_path) == before
    assert "did not write (report.html)" in capsys.readouterr().err


def test_outputs_inside_the_input_are_not_taken_for_scans(pets, tmp_path, measured):
    shutil.copy(one(pets, f"{FIRST}.nii.gz"), tmp_path / "p_pet.nii.gz")
    assert adnipype(tmp_path, tmp_path / "out") == adnipype(tmp_path, tmp_path / "out") == 0
    assert len(scans(tmp_path / "out")) == 1


@pytest.mark.parametrize(
    "options", [["--orientation", "LLS"], ["--use-plugin", "nothing"], ["--folds", "1"], ["--labels", "bad.csv"]]
)
def test_a_bad_option_or_label_stops_the_run_before_any_work(pets, tmp_path, monkeypatch, capsys, options):
    monkeypatch.chdir(tmp_path)
    Path("bad.csv").write_text("id,dx\nsim0001,Patient\n")
    assert adnipype(pets, "out", *options) == 2
    assert not Path("out").exists()
    assert capsys.readouterr().err.splitlines()[-1].startswith("adnipype: error: ")


def test_asking_for_t1s_that_are_not_there_destroys_nothing(bids, out, measured):
    assert adnipype(bids, out, "--pet-via-t1") == 2
    assert measured == []
    assert adnipype(bids, out) == 0
    assert measured == []


def test_reports_only_rewrites_the_page_and_measures_nothing(bids, out, measured, monkeypatch):
    assert adnipype(bids, out, "--reports-only") == 2
    monkeypatch.setattr(cohort, "evaluate_and_report", evaluate_and_report)
    assert adnipype(bids, out) == 0
    (out / "report.html").unlink()
    assert adnipype(bids, out, "--reports-only") == 0
    assert "sub-sim0003" in (out / "report.html").read_text()
    assert measured == []


def test_help_and_a_finished_rerun_load_no_heavy_library(bids, out, measured):
    def loaded(*words):
        command = [sys.executable, "-X", "importtime", "-m", "adnipype", "run", *words]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in log.splitlines()}

    assert adnipype(bids, out, "participant") == 0
    assert not loaded("--help") & {"numpy", "pandas"}
    assert loaded(bids, out, "participant") & {"pandas", "nipype", "numba", "sklearn"} == {"pandas"}


def test_evaluate_refuses_a_run_that_was_partly_measured_again(bids, out, tmp_path, measured, monkeypatch, capsys):
    assert adnipype(bids, out) == 0
    monkeypatch.setattr(cohort, "evaluate_and_report", evaluate_and_report)
    assert adnipype(bids, out, "participant", "--pet-reference", "pons", "--participant-label", "sim0001") == 0
    assert main(["evaluate", str(out), str(tmp_path / "again")]) == 2
    assert "measured again" in capsys.readouterr().err


def test_a_template_that_could_not_be_read_for_a_while_fails_no_scan_for_good(pets, tmp_path, measured, monkeypatch):
    options = pets, tmp_path / "out", "participant", "--participant-label", "sim0001"
    options += "--pet-template", Path(templates.__file__).parents[1] / "data/fdg.nii.gz"
    with monkeypatch.context() as patch:
        patch.setattr("adnipype.interfaces.pet.read_volume", lambda _: read_volume(tmp_path / "unmounted.nii"))
        assert adnipype(*options) == 1
    assert adnipype(*options) == 0
