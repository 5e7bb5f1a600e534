import pytest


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
