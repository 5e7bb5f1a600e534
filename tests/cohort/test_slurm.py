"""A real single-node Slurm, private to these tests. `make test-slurm` installs it and runs them."""

import contextlib
import getpass
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import pytest
from manual.blocks import ROOT, follow

from adnipype.simulate import simulate_cohort

pytestmark = pytest.mark.skipif("ADNIPYPE_TEST_SLURM" not in os.environ, reason="`make test-slurm` runs this")
RUN = [sys.executable, "-m", "adnipype", "run"]

CONFIGURATION = """
ClusterName=adnipype
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/jobs.txt
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=2000
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=16384
PartitionName=all Nodes=ALL Default=YES
PartitionName=short Nodes=ALL
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def slurm():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        folder.chmod(0o755)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.delenv("LOGNAME", raising=False)
        host, ports = socket.gethostname().partition(".")[0], [free_port(), free_port()]
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(host=host, ports=ports, user=getpass.getuser(), folder=folder)
        )
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)

        def start(name, *options):
            daemon = stack.enter_context(subprocess.Popen([shutil.which(name) or f"/usr/sbin/{name}", *options]))
            stack.callback(daemon.terminate)

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: output("sinfo", "--noheader", "--format=%T") == "idle")
        yield folder
        output("scancel", "--partition=all")
        wait_until(lambda: not output("squeue", "--noheader"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Simulated scans (one T1 and four PETs), and what a single local run makes of them."""
    root = tmp_path_factory.mktemp("study")
    bids = simulate_cohort(root / "bids", {"CN": 2, "AD": 2}, voxel_mm=2)
    for folder in sorted(bids.glob("sub-*/anat"))[1:]:
        shutil.rmtree(folder)
    subprocess.run([*RUN, bids, root / "out"], check=True)
    return bids, results(root / "out")


def results(out):
    patterns = ("group/*.tsv", "sub-*/*/*.nii.gz", "sub-*/*/*.tsv")
    return {path.relative_to(out): path.read_bytes() for pattern in patterns for path in out.glob(pattern)}


def test_batches_run_as_jobs_that_ask_for_what_they_need(slurm, study, tmp_path):
    (bids, expected), out = study, tmp_path / "résultats [1]"
    (tmp_path / "plugin.yml").write_text("plugin: SLURM\nplugin_args:\n  sbatch_args: --time=5\n")
    subprocess.run([*RUN, bids, out, "--use-plugin", tmp_path / "plugin.yml", "--scans-per-job", "2"], check=True)
    assert results(out) == expected
    jobs = [
        dict(field.split("=", 1) for field in line.split() if "=" in field)
        for line in output("scontrol", "-o", "show", "jobs").splitlines()
    ]
    asked = {
        job["JobName"].removeprefix("adnipype_"): (job["NumCPUs"], job["MinMemoryNode"], job["TimeLimit"])
        for job in jobs
    }
    assert asked["T1w_1"] == ("1", "2G", "00:05:00")
    assert asked["pet_1"] == asked["pet_2"] == ("1", "1280M", "00:05:00")
    assert not list((out / ".adnipype/work").iterdir())


def test_a_job_array_and_then_group_give_what_one_run_gives(slurm, study, tmp_path):
    (bids, expected), out = study, tmp_path / "out"
    command = shlex.join(map(str, [*RUN, bids, out, "participant"])) + " --participant-label sim000$SLURM_ARRAY_TASK_ID"
    subprocess.run(["sbatch", "--array=1-4", "--wait", "--wrap", command], check=True, cwd=tmp_path)
    subprocess.run([*RUN, bids, out, "group"], check=True)
    assert results(out) == expected


def test_a_cancelled_job_costs_only_its_scans(slurm, study, tmp_path):
    out = tmp_path / "out"
    command = [*RUN, study[0], out, "--modality", "pet", "--use-plugin", "SLURM", "--scans-per-job", "3"]
    with subprocess.Popen(command) as run:
        wait_until(lambda: "pet_2" in output("squeue", "--noheader", "--format=%j"))
        output("scancel", "--name=adnipype_pet_2")
        assert run.wait() == 1
    scans = pd.read_csv(out / "group/scans.tsv", sep="\t").query("modality == 'pet'")
    assert scans["status"].tolist() == ["ok", "ok", "ok", "failed"]
    assert "cluster job ended early" in scans["reason"].iloc[-1]


def test_ctrl_c_cancels_the_jobs(slurm, study, tmp_path):
    (tmp_path / "plugin.yml").write_text("plugin: SLURM\nplugin_args: {sbatch_args: --hold}\n")
    with subprocess.Popen([*RUN, study[0], tmp_path / "out", "--use-plugin", tmp_path / "plugin.yml"]) as run:
        wait_until(lambda: "pet_1" in output("squeue", "--noheader", "--format=%j"))
        time.sleep(0.5)  # for sbatch's answer to arrive
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130
    wait_until(lambda: not output("squeue", "--noheader"))


def test_a_job_that_slurm_refuses_stops_the_run_with_the_cause(slurm, study, tmp_path):
    (tmp_path / "plugin.yml").write_text("plugin: SLURM\nplugin_args: {sbatch_args: -p absent}\n")
    done = subprocess.run(
        [*RUN, study[0], tmp_path / "out", "--use-plugin", tmp_path / "plugin.yml"], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "nvalid partition" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_manuals_commands(slurm, study, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copytree(study[0], tmp_path / "bids", ignore=shutil.ignore_patterns("anat", "sub-sim000[34]"))
    statuses = []

    def collect():
        wait_until(lambda: not output("squeue", "--noheader"), 120)
        statuses.append(pd.read_csv(tmp_path / "results/group/scans.tsv", sep="\t")["status"].tolist())
        shutil.rmtree(tmp_path / "results")

    follow(ROOT / "docs/clusters.md", "slurm", tmp_path, after=collect)
    assert statuses == [["ok", "ok"]] * 4
