import operator
import os
import signal
from functools import partial

import pytest

from adnipype.workflows.resources import Resources, cgroup_memory_limits
from adnipype.workflows.runner import WorkerDiedError, run_jobs


def test_a_dead_worker_costs_one_job():
    jobs = [os.getpid, os.getpid, partial(signal.raise_signal, signal.SIGKILL), partial(int, "x"), os.getpid]
    first, second, killed, raised, last = (outcome for _, outcome in run_jobs(operator.call, jobs, 1))
    assert first == second != os.getpid()
    assert isinstance(killed, WorkerDiedError)
    assert "memory" in str(killed)
    assert isinstance(raised, ValueError)
    assert last != first
    with pytest.raises(ProcessLookupError):
        os.kill(last, 0)


def test_workers_have_one_thread_and_contact_nobody(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    monkeypatch.delenv("NIPYPE_NO_ET")
    assert set(dict(run_jobs(os.getenv, ["OPENBLAS_NUM_THREADS", "NIPYPE_NO_ET"], 2)).values()) == {"1"}


def test_workers_are_limited_by_cpus_and_by_memory():
    assert [Resources(cpus, gb).workers(1.5) for cpus, gb in [(8, 4), (2, 64), (8, 1)]] == [2, 2, 1]


def test_slurms_grant_is_respected(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "512")
    assert Resources() == Resources(1, 0.5)
    assert Resources(3, 7).workers(1) == 3


@pytest.mark.parametrize(
    ("line", "folder", "name"),
    [("0::/job/step", ".", "memory.max"), ("4:memory:/job/step", "memory", "memory.limit_in_bytes")],
)
def test_a_limit_above_our_control_group_is_found(tmp_path, line, folder, name):
    (tmp_path / folder / "job/step").mkdir(parents=True)
    (tmp_path / folder / "job" / name).write_text("1000\n")
    (tmp_path / folder / "job/step" / name).write_text("max\n")
    (tmp_path / "cgroup").write_text(f"3:cpuset:/\n{line}\n")
    assert list(cgroup_memory_limits(tmp_path / "cgroup", tmp_path)) == [1000]
