"""Whole runs in real processes, on simulated scans, stopped at random moments.

ADNIPYPE_RESUME_SCANS sets the size of the cohort.
"""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from adnipype.simulate import simulate_cohort

pytestmark = pytest.mark.slow
N_SCANS = int(os.environ.get("ADNIPYPE_RESUME_SCANS", 20))


@contextlib.contextmanager
def running(*words, **options):
    command = [sys.executable, "-m", "adnipype", "run", *map(str, words), "--repeats", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def finish(*words, **options):
    with running(*words, **options) as process:
        printed = process.communicate()[1]
    assert "Traceback" not in printed
    return process.returncode, printed


def records(out):
    return list(out.glob("sub-*/*/*_record.json"))


def wait_for(count, out, process):
    while len(records(out)) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def results(out):
    patterns = ("group/*.tsv", "sub-*/*/*.nii.gz", "sub-*/*/*.tsv", "sub-*/*/*qc.json")
    return {path.relative_to(out): path.read_bytes() for pattern in patterns for path in out.glob(pattern)}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root = tmp_path_factory.mktemp("cohort")
    simulate_cohort(root / "bids", {"CN": N_SCANS // 2, "AD": N_SCANS // 2}, modalities=["pet"])
    assert finish(root / "bids", root / "out", "--nprocs", 1)[0] == 0
    assert len(pd.read_csv(root / "out/group/results.tsv", sep="\t"))
    return root / "bids", results(root / "out")


def test_a_run_killed_three_times_gives_the_same_tables(cohort, tmp_path):
    (bids, expected), out = cohort, tmp_path / "out"
    chance = random.Random(0)
    quarter = N_SCANS // 4
    counts = [chance.randrange(1, quarter), chance.randrange(2 * quarter, 3 * quarter), N_SCANS]
    # Everything at once, then the parent alone, and last during the group level.
    for count, kill in zip(counts, (os.killpg, os.kill, os.killpg), strict=True):
        with running(bids, out, "--nprocs", 2) as process:
            wait_for(count, out, process)
            time.sleep(chance.uniform(0, 0.3) + 0.7 * (count == N_SCANS))
            kill(process.pid, signal.SIGKILL)
            assert process.wait() == -signal.SIGKILL
        assert all(expected[name] == content for name, content in results(out).items())
    assert finish(bids, out, "--nprocs", 2)[0] == 0
    assert results(out) == expected
    assert not [*out.rglob("*.partial"), *(out / ".adnipype/work").iterdir()]


def test_ctrl_c_a_killed_worker_and_a_failed_write_are_survived(cohort, tmp_path):
    (bids, expected), out = cohort, tmp_path / "out"
    words = bids, out, "participant", "--nprocs", 1, "--participant-label", *(f"sim{n:04}" for n in range(1, 7))

    status, printed = finish(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))
    assert (status, records(out)) == (2, [])
    assert "the same command resumes" in printed

    with running(*words) as process:
        wait_for(1, out, process)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate()[1].endswith("interrupted. The same command resumes.\n")
        assert process.returncode == 130

    done = len(records(out))
    with running(*words) as process:
        wait_for(done + 1, out, process)
        time.sleep(0.05)
        worker = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        os.kill(worker, signal.SIGKILL)
        assert "5 ok, 0 flagged, 1 failed" in process.communicate()[1]
        assert process.returncode == 1

    status, printed = finish(*words)
    assert (status, "Scans to measure: 1." in printed) == (0, True)
    assert results(out).items() <= expected.items()


def test_runs_that_share_a_folder_and_overlap_do_not_race(cohort, tmp_path):
    (bids, expected), out = cohort, tmp_path / "out"
    words = bids, out, "participant", "--nprocs", 1, "--participant-label", "sim0001", "sim0002"
    with running(*words) as first, running(*words, "sim0003") as second, running(*words, "sim0004") as third:
        assert [process.wait() for process in (first, second, third)] == [0, 0, 0]
    assert len(records(out)) == 4
    assert results(out).items() <= expected.items()


def test_t1_measures_and_pet_through_the_t1(tmp_path):
    bids, out = simulate_cohort(tmp_path / "bids", {"CN": 2}, voxel_mm=2), tmp_path / "out"
    shutil.rmtree(bids / "sub-sim0002/anat")
    assert finish(bids, out, "--pet-via-t1")[0] == 1
    scans = pd.read_csv(out / "group/scans.tsv", sep="\t")
    assert (scans["status"] == "failed").tolist() == [False, False, True]
    assert "needs a T1" in scans["reason"][2]
    own = pd.read_csv(out / "sub-sim0001/anat/sub-sim0001_morphometry.tsv", sep="\t", index_col=0)
    (row,) = pd.read_csv(out / "group/morphometry.tsv", sep="\t").to_dict("records")
    assert (row["GM_nv"], row["TL_dc"], row["simulated"]) == (own.at["GM", "nv"], own.at["TL", "dc"], True)

    # A new T1 result repeats the PET that went through it.
    before = json.loads(next(out.glob("sub-sim0001/pet/*record.json")).read_text())
    printed = finish(bids, out, "participant", "--pet-via-t1", "--segmentation", "meanshift")[1]
    assert "Already finished: 1" not in printed
    assert (
        json.loads(next(out.glob("sub-sim0001/pet/*record.json")).read_text())["t1_fingerprint"]
        != before["t1_fingerprint"]
    )
