import json
import os
import shlex
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from adnipype.errors import InputError
from adnipype.imaging.resample import grid_points
from adnipype.imaging.templates import lattice, template
from adnipype.imaging.volume import Grid
from adnipype.imaging.warp import Warp
from adnipype.interfaces.handover import load_warp, save_warp
from adnipype.interfaces.spm.session import launch_command

STAND_IN = shlex.join([sys.executable, str(Path(__file__).with_name("stand_in.py"))])
AWKWARD = """it's a "folder", $HOME; 100% é"""


def placed(turn, shift):
    return nib.affines.from_matvec(Rotation.from_euler("xyz", turn, degrees=True).as_matrix(), shift)


class Heads:
    """Our templates as scans, far from the origin. `moves` holds the true map from the template to each."""

    def __init__(self, folder):
        self.moves = {"t1": placed([12, -5, 8], [150, -200, 90]), "pet": placed([-9, 4, -6], [-120, 60, 250])}
        self.t1, self.pet, self.frames = (str(folder / f"{name}'s.nii.gz") for name in ("t1", "pet", "frames"))
        t1, fdg = template("t1"), template("fdg")
        self.t1_grid = Grid(t1.data[::2, ::2, ::2].shape, t1.affine @ np.diag([2, 2, 2, 1]))
        noise = np.random.default_rng(0).normal(0, 0.01, self.t1_grid.shape).astype(np.float32)
        nib.save(nib.Nifti1Image(t1.data[::2, ::2, ::2] + noise, self.moves["t1"] @ self.t1_grid.affine), self.t1)
        nib.save(nib.Nifti1Image(fdg.data, self.moves["pet"] @ fdg.affine), self.pet)
        nib.save(nib.Nifti1Image(np.stack([fdg.data] * 2, -1), self.moves["pet"] @ fdg.affine), self.frames)

    def miss_mm(self, xfm_file, kind):
        """The mean distance, over the brain, between a displacement field and the truth."""
        points = lattice("brain")
        truth = nib.affines.apply_affine(self.moves[kind], points)
        return np.linalg.norm(load_warp(xfm_file)(points) - truth, axis=1).mean()

    def true_t1_xfm(self, path):
        return str(save_warp(Warp(grid_points(self.t1_grid), self.t1_grid.affine).then(self.moves["t1"]), path))


class Run(dict):
    """A workflow, run in `folder`: its nodes by name."""

    def __init__(self, workflow, folder, **inputs):
        workflow.base_dir = str(folder)
        workflow.config["execution"] = {
            "remove_unnecessary_outputs": False,
            "keep_inputs": True,
            "crashdump_dir": str(folder),
        }
        if inputs:
            workflow.get_node("inputnode").inputs.trait_set(**inputs)
        super().__init__({node.name: node for node in workflow.run()})

    def made(self, node):
        return self[node].result.outputs

    @property
    def qc(self):
        return json.loads(Path(self.made("compare" if "compare" in self else "check").qc).read_text())


@pytest.fixture(scope="session")
def run():
    return Run


@pytest.fixture(scope="session")
def heads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heads") / AWKWARD
    folder.mkdir()
    return Heads(folder)


@pytest.fixture
def awkward(tmp_path):
    (tmp_path / AWKWARD).mkdir()
    return tmp_path / AWKWARD


@pytest.fixture
def no_spm(monkeypatch):
    for name in ("SPMMCRCMD", "FORCE_SPMMCR", "MATLABCMD"):
        monkeypatch.delenv(name, raising=False)
    folders = [folder for folder in os.get_exec_path() if not Path(folder, "matlab").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


@pytest.fixture(scope="session")
def stand_in_command():
    return STAND_IN


@pytest.fixture
def stand_in(no_spm, monkeypatch):
    monkeypatch.setenv("SPMMCRCMD", STAND_IN)


@pytest.fixture
def real_spm():
    try:
        launch_command()
    except InputError:
        pytest.skip("SPM is not set up: see docs/spm.md")


@pytest.fixture(scope="session")
def normalized(tmp_path_factory):
    """Twenty made-up images in one space, with their diagnoses. The AD images are dim in one corner."""
    folder, rng = tmp_path_factory.mktemp("normalized"), np.random.default_rng(0)
    pattern, people = rng.uniform(0.6, 1, (16, 16, 12)), {}
    for number, diagnosis in enumerate(["CN", "AD"] * 10):
        data = pattern + rng.normal(0, 0.03, pattern.shape)
        data[:8, :8] *= 0.7 if diagnosis == "AD" else 1
        path = str(folder / f"sub-{number:02}.nii.gz")
        nib.save(nib.Nifti1Image(data.astype(np.float32), np.diag([4, 4, 4, 1])), path)
        people[path] = diagnosis
    return people
