"""The SPM engine's graphs and conversions. None of this needs SPM."""

import numpy as np
import pytest
from nipype.interfaces import spm as stock
from scipy.fft import idctn

from adnipype.errors import InputError, ScanError
from adnipype.imaging import spm
from adnipype.imaging.resample import grid_points
from adnipype.imaging.templates import box, lattice
from adnipype.imaging.warp import Warp
from adnipype.workflows import init_pet_wf, init_t1_wf

GRID = box(4, (-100, -136, -82), (100, 100, 118))


def nodes(workflow):
    return {name: workflow.get_node(name) for name in workflow.list_node_names()}


def source_of(workflow, node, field):
    edges = workflow._graph.in_edges(workflow.get_node(node), data="connect")
    return next(source.name for source, _, pairs in edges if field in (to for _, to in pairs))


@pytest.mark.parametrize(
    ("factory", "options", "expected", "shared"),
    [
        (init_t1_wf, {}, [stock.NewSegment], ["label", "measure", "export", "check"]),
        (init_pet_wf, {}, [stock.Normalize, stock.Realign], ["scale", "check"]),
        (init_pet_wf, {"via_t1": True}, [stock.Coregister, stock.Realign], ["scale", "check"]),
    ],
)
def test_stock_nodes_replace_the_native_steps_and_the_rest_is_shared(no_spm, factory, options, expected, shared):
    ours, theirs = nodes(factory(**options)), nodes(factory(engine="spm", **options))
    found = [node.interface for node in theirs.values() if isinstance(node.interface, stock.SPMCommand)]
    assert len(found) == len(expected)
    assert all(map(isinstance, found, expected))
    assert all(type(ours[name].interface) is type(theirs[name].interface) for name in shared)
    for name in ("inputnode", "outputnode"):
        assert ours[name].inputs.get() == theirs[name].inputs.get()


def test_with_mean_shift_spm_gives_the_warp_and_priors_but_not_the_tissues():
    assert source_of(init_t1_wf(engine="spm"), "label", "fraction_files") == "spm_tissues"
    workflow = init_t1_wf(engine="spm", segmentation="meanshift")
    assert source_of(workflow, "label", "fraction_files") == "segment"
    assert source_of(workflow, "priors", "tpm_file") == source_of(workflow, "register", "field_file") == "spm_segment"


@pytest.mark.parametrize("factory", [init_t1_wf, init_pet_wf])
def test_an_unknown_engine_is_refused(factory):
    with pytest.raises(InputError, match="SPM12"):
        factory(engine="SPM12")


@pytest.mark.parametrize("seed", range(3))
def test_normalise_parameters_are_an_inverse_dct_in_voxels(seed):
    coefficients = np.random.default_rng(seed).normal(0, 15, (3, 4, 2, 3))
    voxels = idctn(coefficients, s=GRID.shape, axes=(0, 1, 2), norm="ortho")
    warp = spm.from_normalise(np.eye(4), coefficients, GRID, GRID.affine)
    truth, points = Warp((grid_points(GRID) + 4 * voxels).astype(np.float32), GRID.affine), lattice("brain")
    assert np.abs(truth(points) - points).max() > 1
    np.testing.assert_allclose(warp(points), truth(points), atol=0.05)


def test_a_folded_warp_is_refused():
    coefficients = np.zeros((6, 1, 1, 3))
    coefficients[5, 0, 0, 0] = 3000
    with pytest.raises(ScanError, match="folds"):
        spm.from_normalise(np.eye(4), coefficients, GRID, GRID.affine)


def test_the_inverse_field_is_inverted_after_the_map_between_templates():
    points = grid_points(GRID)
    to_tpm = Warp(0.95 * points + np.float32(3), GRID.affine)
    field = Warp(1.1 * points + 4 * np.sin(points[..., ::-1] / 20), GRID.affine)
    brain = lattice("brain")
    field.points[-2:] = field.points[:, :, -1] = np.nan  # as SPM leaves them
    np.testing.assert_allclose(field(spm.from_segment(field, to_tpm)(brain)), to_tpm(brain), atol=0.1)
    field.points[20, 20, 20] = np.nan
    with pytest.raises(ScanError, match="no usable warp"):
        spm.from_segment(field, to_tpm)


@pytest.mark.parametrize("via_t1", [False, True])
def test_a_pet_field_ends_in_the_scans_own_world(stand_in, heads, run, awkward, via_t1):
    t1 = {"t1_file": heads.t1, "t1_xfm": heads.true_t1_xfm(awkward / "t1_xfm.nii.gz")} if via_t1 else {}
    result = run(init_pet_wf(engine="spm", via_t1=via_t1), awkward, in_file=heads.frames, **t1)
    assert heads.miss_mm(result.made("register").xfm_file, "pet") < 0.5
    assert result.qc["status"] == "ok"


def test_a_normalization_that_misses_in_silence_fails(stand_in, monkeypatch, heads, run, tmp_path):
    monkeypatch.setenv("STAND_IN_FAULT", "misses")
    assert run(init_pet_wf(engine="spm"), tmp_path, in_file=heads.pet).qc["status"] == "failed"


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["", "grey_is_fluid"])
def test_a_t1_ends_in_our_space_and_a_silent_failure_is_caught(stand_in, monkeypatch, heads, run, awkward, fault):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    result = run(init_t1_wf(engine="spm"), awkward, in_file=heads.t1)
    assert heads.miss_mm(result.made("register").xfm_file, "t1") < 0.5
    assert any("SPM's grey matter" in reason for reason in result.qc["reasons"]) == bool(fault)
    assert (result.qc["status"] == "failed") == bool(fault)
