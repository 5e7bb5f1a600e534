"""The commands on real scans, scored as the benchmarks score them."""

import accuracy
import nibabel as nb
import numpy as np
import pytest
import sensitivity
from imaging.heads import stored_as
from scoring import link, morphometry, output, overlap, quality, run

from adnipype.cohort.images import read_labels, read_volume, write_volume
from adnipype.imaging.volume import Volume

pytestmark = pytest.mark.slow
ONE_CORE = ("--nprocs", "1")


def test_the_labelled_scans(reference_data, tmp_path):
    folder = reference_data / "labelled"
    out = run(folder, tmp_path / "out", *ONE_CORE)
    scores = accuracy.against_manual_labels(out, folder)
    assert len(scores) == 9
    assert scores.ok.all()
    assert (scores[["gm", "wm", "lobes"]].mean() >= [0.895, 0.915, 0.835]).all()
    assert scores[["gm", "wm"]].min(axis=None) >= 0.86
    assert scores.ventricles_ml.corr(scores.manual_ventricles_ml) > 0.99
    assert accuracy.rescans(out).nv_percent <= 0.7
    assert overlap(out, folder, ["1119", "1122"], "anat").min_jacobian > 0
    assert (accuracy.pet_overlap(out, folder) > [0.6, 0.675, 0.52, 0]).all()

    some = link([folder / "1004_T1w.nii.gz", folder / "1119_T1w.nii.gz"], tmp_path / "some")
    by_regions = accuracy.against_manual_labels(run(some, tmp_path / "regions", "--segmentation", "meanshift"), folder)
    assert (scores - by_regions.drop(columns="ok"))[["gm", "wm", "lobes"]].max(axis=None) <= 0.02


def test_whole_heads(reference_data, tmp_path):
    folder = reference_data / "heads"
    out = run(folder, tmp_path, *ONE_CORE)
    assert all(quality(out, name)["status"] != "failed" for name in accuracy.names(folder, "T1w"))
    assert (accuracy.against_phantom(out, folder) >= [0.9, 0.905, 0.78]).all()
    assert (accuracy.against_spm(out, folder) >= 0.93).all()


def test_awkward_scans(reference_data, tmp_path):
    run(reference_data / "awkward", tmp_path, "--modality", "T1w", *ONE_CORE)
    statuses = [quality(tmp_path, name)["status"] for name in ("halfa", "no", "thickslices", "upsidedown")]
    assert statuses == ["failed", "failed", "failed", "flagged"]


def test_real_fdg_averages(reference_data, tmp_path):
    run(reference_data / "pet", tmp_path, *ONE_CORE)
    assert [quality(tmp_path, name, "pet")["status"] for name in ("dalian", "dellarosa")] == ["ok", "ok"]


def test_a_lesion_on_the_left_stays_on_the_left(reference_data, tmp_path):
    scan = read_volume(reference_data / "labelled" / "1012_T1w.nii.gz")
    lesion = read_labels(reference_data / "labelled" / "1012_lobes.nii.gz").data == 5
    scans, axes = link([], tmp_path / "scans"), ["LAS", "PSR", "IRA"]
    for order in axes:
        write_volume(
            stored_as(Volume(scan.data * np.where(lesion, 0.4, 1), scan.affine), order), scans / f"{order}_T1w.nii"
        )
    out = run(scans, tmp_path / "out", *ONE_CORE)
    for order in axes:
        measures = morphometry(out, order)
        assert measures.nv["PL"] < 0.6 * measures.nv["PR"]
        np.testing.assert_allclose(measures, morphometry(out, "LAS"), rtol=0.003)
        assert nb.aff2axcodes(nb.load(output(out, order, "dseg.nii.gz")).affine) == tuple(order)


def test_resampling_changes_little(reference_data, tmp_path):
    change = sensitivity.resampling([reference_data / "heads" / "chris_T1w.nii.gz"], tmp_path, *ONE_CORE)
    assert (change.max() <= [1.5, 0.004]).all()


def test_simulated_disease_is_recovered(tmp_path):
    found = sensitivity.atrophy(tmp_path / "t1", *ONE_CORE, losses=sensitivity.LOSSES[::2])
    assert found.recovered.between(0.8, 1.2).all()
    assert (found.most_in_another_lobe < 0.01).all()
    assert (found.dc_change < 0).all()
    assert (sensitivity.hypometabolism(tmp_path / "pet") > 0.9).all()
