import pytest

from adnipype.simulate import simulate_cohort
from adnipype.workflows import job, participant


@pytest.fixture
def table(tmp_path):
    """Writes lines as a file."""

    def write(*lines, name="labels.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    return write


@pytest.fixture
def tree(tmp_path):
    """Makes a folder of empty files: discovery must not need their contents."""

    def make(*names):
        root = tmp_path / "study"
        for name in names:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
        return root

    return make


@pytest.fixture(scope="session")
def pets(tmp_path_factory):
    """Three simulated PET scans in BIDS. Tests copy it before they change it."""
    root = tmp_path_factory.mktemp("simulated") / "bids"
    simulate_cohort(root, {"CN": 2, "AD": 1}, modalities=["pet"], nprocs=1)
    return root


@pytest.fixture
def measured(monkeypatch):
    """Runs jobs in this process, which saves starting a worker, and lists the scans whose workflow was run."""
    names = []
    measure = job._measure

    def counted(one, record):
        names.append(one.name)
        measure(one, record)

    monkeypatch.setattr(job, "_measure", counted)
    monkeypatch.setattr(
        participant, "run_jobs", lambda function, jobs, *_, **__: ((one, function(one)) for one in jobs)
    )
    return names
