"""Finding and starting SPM, with shell commands in its place."""

import json
import shutil
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from adnipype.cli import main
from adnipype.errors import InputError
from adnipype.interfaces import Coregister, NewSegment, Realign, SplitFrames
from adnipype.interfaces.spm.session import SPMError, launch_command, require_spm, run_script

ENTER = 'cd "$ADNIPYPE_JOB_FOLDER"'
RECEIPT = rf"{ENTER}; printf 'SPM12 7771\n/opt/spm\n' > finished.txt"


@pytest.fixture
def study(heads, tmp_path):
    (tmp_path / "study").mkdir()
    shutil.copy(heads.pet, tmp_path / "study" / "sub-01_pet.nii.gz")
    return tmp_path / "study"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo 'stopped: no licence'; echo bye; exit 3", r"exit status 3\): no licence"),
        ("echo all is well", r"exit status 0\): all is well"),
        (f"{RECEIPT}; exit 1", "exit status 1"),
    ],
)
def test_only_status_zero_with_a_receipt_is_success(tmp_path, command, message):
    assert run_script("", tmp_path, RECEIPT) == ("SPM12 7771", Path("/opt/spm"))
    with pytest.raises(SPMError, match=message):
        run_script("", tmp_path, command)


def test_the_standalone_needs_no_second_variable_and_comes_before_matlab(no_spm, monkeypatch):
    monkeypatch.setenv("MATLABCMD", "/opt/matlab")
    assert launch_command().startswith("/opt/matlab -nodesktop")
    monkeypatch.setenv("SPMMCRCMD", "run_spm12.sh /opt/mcr script")
    assert launch_command() == "run_spm12.sh /opt/mcr script adnipype_job.m"


def test_matlab_is_found_on_the_path_and_gets_no_path_as_an_argument(no_spm, monkeypatch, tmp_path, awkward):
    matlab = tmp_path / "matlab"
    matlab.write_text(f'#!/bin/sh\nprintf "%s\\n" "$ADNIPYPE_JOB_FOLDER" "$@"\n{RECEIPT}\n')
    matlab.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    run_script("", awkward, launch_command())
    folder, *arguments = (awkward / "spm.log").read_text().splitlines()
    assert folder == str(awkward)
    assert arguments[-2:] == ["-r", "cd(getenv('ADNIPYPE_JOB_FOLDER')); adnipype_job"]


@pytest.mark.parametrize("command", [None, "/nowhere/run_spm12.sh script"])
def test_without_spm_a_run_stops_before_any_work(no_spm, monkeypatch, study, tmp_path, capsys, command):
    if command:
        monkeypatch.setenv("SPMMCRCMD", command)
    assert main(["run", str(study), str(tmp_path / "out"), "--engine", "spm"]) == 2
    assert "https://www.fil.ion.ucl.ac.uk/spm/" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError):
        require_spm()


def test_building_a_node_starts_nothing(no_spm, monkeypatch):
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.fail("a process was started"))
    assert NewSegment().jobname == "preproc"


def test_spm_gets_copies_and_the_interface_keeps_its_inputs(no_spm, awkward):
    source = awkward / "it's.nii"
    nib.save(nib.Nifti1Image(np.ones((2, 2, 2)), np.eye(4)), source)
    original = source.read_bytes()
    vandal = f"{ENTER}; for file in *.nii; do echo changed > $file; done; {RECEIPT}; true"
    node = Coregister(source=source, target=source, jobtype="estimate", matlab_cmd=vandal, use_mcr=True)
    outputs = node.run(cwd=str(awkward)).outputs
    assert (source.read_bytes(), Path(outputs.coregistered_source).read_text()) == (original, "changed\n")
    assert node.inputs.source == [str(source)]
    assert "folder" not in Path(outputs.coregistered_source).with_name("adnipype_job.m").read_text()


def test_a_path_that_stays_in_the_script_is_quoted(no_spm, heads, tmp_path):
    frames = SplitFrames(in_file=heads.frames).run(cwd=str(tmp_path)).outputs.frame_files
    with pytest.raises(SPMError):
        Realign(in_files=frames, weight_img=heads.pet, matlab_cmd="false", use_mcr=True).run(cwd=str(tmp_path))
    assert "'" + heads.pet.replace("'", "''") + "';" in (tmp_path / "spm_realign" / "adnipype_job.m").read_text()


@pytest.mark.slow
def test_a_run_retries_after_spm_fails_and_records_its_release(stand_in_command, no_spm, monkeypatch, study, tmp_path):
    def measure(command):
        monkeypatch.setenv("SPMMCRCMD", command)
        status = main(["run", str(study), str(tmp_path / "out"), "participant", "--engine", "spm"])
        return status, json.loads(next((tmp_path / "out").rglob("*_record.json")).read_text())

    status, record = measure(f"if grep -q oldnorm *.m; then echo out of memory; exit 1; fi; {stand_in_command}")
    assert (status, record["status"]) == (1, "failed")
    assert "out of memory" in record["reasons"][0]
    status, record = measure(stand_in_command)
    assert (status, record["settings"]["engine"], record["versions"]["spm"]) == (0, "spm", "SPM12 0")
    assert measure(f"STAND_IN_RELEASE='SPM25 1' {stand_in_command}")[1]["versions"]["spm"] == "SPM25 1"
