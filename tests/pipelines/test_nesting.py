"""Living inside someone else's process and workflow."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from nipype import DataSink, IdentityInterface, Node, Workflow

from adnipype.learning.settings import Settings
from adnipype.workflows import init_cohort_wf, init_pet_wf, init_t1_wf, pet, t1

BUILD_ALL = """
from adnipype.workflows import *
from adnipype.interfaces import *
from adnipype import *
for engine in ("native", "spm"):
    init_t1_wf(engine=engine), init_pet_wf(engine=engine)
init_cohort_wf()
"""
# Nipype swallows whatever its version check raises, so the hook ends the process, before anything is sent.
WATCH_NETWORK = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.getaddrinfo", "socket.connect") and os._exit(9))
"""
COMPARE_SETTINGS = """
import copy, logging, os, nipype
from nipype.interfaces.spm import SPMCommand
def settings():
    loggers = [logging.getLogger(name) for name in ("", "nipype", "nipype.workflow", "nipype.interface")]
    return (
        copy.deepcopy(nipype.config._sections),
        [(logger.level, list(logger.handlers)) for logger in loggers],
        (SPMCommand._matlab_cmd, SPMCommand._paths, SPMCommand._use_mcr),
        {name: value for name, value in os.environ.items() if name.startswith(("NIPYPE", "SPM", "FORCE", "MATLAB"))},
    )
before = settings()
%s
assert settings() == before
"""


def test_importing_and_building_contacts_nobody():
    environment = {name: value for name, value in os.environ.items() if name not in ("NIPYPE_NO_ET", "NO_ET", "CI")}
    assert subprocess.call([sys.executable, "-c", WATCH_NETWORK + BUILD_ALL], env=environment) == 0


@pytest.mark.slow
def test_importing_and_building_changes_no_nipype_setting():
    assert subprocess.call([sys.executable, "-c", COMPARE_SETTINGS % BUILD_ALL]) == 0


def around(inner, fields, folder, **inputs):
    """A user's workflow, with Nipype's default settings, that feeds `inner` and saves its outputs."""
    source, sink = Node(IdentityInterface(list(inputs)), "source"), Node(DataSink(), "sink")
    source.inputs.trait_set(**inputs)
    sink.inputs.base_directory = str(folder / "saved")
    outer = Workflow("outer", base_dir=str(folder))
    outer.config["execution"] = {"crashdump_dir": str(folder)}
    outer.connect([(source, inner, [(field, f"inputnode.{field}") for field in inputs])])
    outer.connect([(inner, sink, [(f"outputnode.{field}", field) for field in fields])])
    return outer


@pytest.mark.parametrize("engine", ["native", "spm"])
@pytest.mark.parametrize("kind", ["pet", pytest.param("t1", marks=pytest.mark.slow)])
def test_a_scan_workflow_nests(stand_in, heads, tmp_path, kind, engine):
    factory, fields = (init_pet_wf, pet.OUTPUTS) if kind == "pet" else (init_t1_wf, t1.OUTPUTS)
    around(factory(engine=engine), fields, tmp_path, in_file=getattr(heads, kind)).run()
    assert {path.parent.name for path in (tmp_path / "saved").glob("*/*")} == set(fields)
    assert heads.miss_mm(next((tmp_path / "saved").glob("xfm/*")), kind) < 1


@pytest.mark.slow
def test_a_nested_workflow_follows_iterables_in_parallel(heads, tmp_path):
    scans = [str(shutil.copy(heads.pet, tmp_path / f"{person}.nii.gz")) for person in "ab"]
    outer = around(init_pet_wf(), ["preproc"], tmp_path, in_file=scans[0])
    outer.get_node("source").iterables = ("in_file", scans)
    outer.config["execution"]["poll_sleep_duration"] = 0.05
    outer.run("MultiProc", {"n_procs": 2})
    assert len(list((tmp_path / "saved").rglob("preproc.nii.gz"))) == 2


def test_the_cohort_workflow_nests(tmp_path):
    rows = [(f"sub-{n}", "AD" if n % 2 else "CN", n % 2 + n / 100) for n in range(20)]
    pd.DataFrame(rows, columns=["participant_id", "diagnosis", "measure"]).to_csv(tmp_path / "table.csv", index=False)
    inputs = {"features": str(tmp_path / "table.csv"), "out_dir": str(tmp_path / "out")}
    around(init_cohort_wf(settings=Settings(repeats=1)), ["results_file"], tmp_path, **inputs).run()
    results = pd.read_csv(Path(tmp_path, "saved/results_file/results.tsv"), sep="\t")
    assert list(results.query("primary")["balanced_accuracy"]) == [1]
