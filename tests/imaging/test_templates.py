import gzip
import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import adnipype
from adnipype.imaging.resample import NEAREST, sample
from adnipype.imaging.templates import lobe_numbers, template

DATA = Path(adnipype.__file__).parent / "data"


def test_the_set_is_small_and_carries_its_notice():
    assert sum(file.stat().st_size for file in DATA.iterdir()) < 12e6
    assert "McConnell Brain" in (DATA / "NOTICE").read_text()


@pytest.mark.parametrize(
    ("point", "left_lobe"),
    [
        ((40, 35, 25), 1),
        ((5, 35, 15), 1),
        ((58, -20, -15), 3),
        ((28, -20, -15), 3),
        ((5, -50, 28), 5),
        ((15, -95, 5), 7),
    ],
)
def test_well_known_places_lie_in_their_lobes(point, left_lobe):
    both = np.array([point, point]) * [[-1, 1, 1], [1, 1, 1]]
    assert lobe_numbers()[sample(template("parcels"), both, NEAREST)].tolist() == [left_lobe, left_lobe + 1]


@pytest.mark.slow
def test_the_script_makes_the_shipped_set(tmp_path):
    subprocess.run([sys.executable, Path(__file__).parents[2] / "tools" / "build_templates.py", tmp_path], check=True)
    for shipped in DATA.glob("*.nii.gz"):
        assert gzip.decompress((tmp_path / shipped.name).read_bytes()) == gzip.decompress(shipped.read_bytes())


def test_the_set_has_not_changed():
    """If it has, raise the `algorithm_version` of every imaging step, so that no model meets other features."""
    content = b"".join(gzip.decompress(file.read_bytes()) for file in sorted(DATA.glob("*.nii.gz")))
    assert hashlib.sha256(content).hexdigest()[:16] == "6c583fdc1fd5cbe0"
