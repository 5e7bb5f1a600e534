"""Segmentation of one simulated head, whose true tissues are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import erf
from scoring import dice

from adnipype.errors import ScanError
from adnipype.imaging import export, meanshift, quality, tissues
from adnipype.imaging.correction import correct
from adnipype.imaging.denoise import denoise, noise_level
from adnipype.imaging.priors import Priors
from adnipype.imaging.regions import find_regions
from adnipype.imaging.resample import NEAREST, grid_points, resample
from adnipype.imaging.sharpness import TARGET_BLUR, equalize, measure_blur
from adnipype.imaging.structures import STRUCTURES, label_structures, measure
from adnipype.imaging.targets import register_t1
from adnipype.imaging.templates import lobe_numbers
from adnipype.imaging.volume import Volume
from adnipype.simulate import draw_person, scan_t1


class Head:
    def __init__(self):
        self.scan, self.truth = scan_t1(replace(draw_person(3), age=88))
        self.warp = register_t1(self.scan)
        self.priors = Priors.through(self.warp)
        self.corrected = correct(self.scan, self.priors)
        self.evidence = tissues.weigh(self.corrected, self.priors)
        self.labels = tissues.hard_labels(self.evidence.fractions())
        self.true_labels = resample(self.truth.tissues, self.priors.grid, NEAREST).data
        measures = measure(label_structures(self.labels, self.priors), STRUCTURES)
        self.volumes = {row.structure: row.volume_ml for row in measures}

    def segment(self, data):
        corrected = correct(Volume(data.astype(np.float32), self.scan.affine), self.priors)
        return tissues.hard_labels(tissues.weigh(corrected, self.priors).fractions())


@pytest.fixture(scope="module")
def head():
    return Head()


def test_an_old_head_is_measured_truly(head):
    for label, least in ((1, 0.91), (2, 0.93), (3, 0.8)):
        assert dice(head.labels == label, head.true_labels == label) > least
    for name in ("GM", "WM", "ICV", "FL", "FR", "TL", "TR", "PL", "PR", "OL", "OR"):
        assert head.volumes[name] == pytest.approx(head.truth.volumes_ml[name], rel=0.08)
    assert quality.check_t1(head.scan, head.warp, head.corrected, head.volumes)["status"] == "ok"


def test_scalp_and_skull_stay_out_of_the_grey_matter(head):
    assert np.mean(head.true_labels[head.labels == 1] == 0) < 0.005


def test_a_strong_bias_field_changes_little(head):
    x, y, z = np.moveaxis(grid_points(head.scan.grid) - head.warp.matrix[:3, 3], -1, 0)
    labels = head.segment(head.scan.data * np.exp(y / 200 + 0.25 * np.cos(x / 40) - (z / 120) ** 2))
    assert dice(labels == 1, head.labels == 1) > 0.98


def test_dark_patches_deep_in_the_white_matter_stay_white(head):
    deep = Volume(((head.evidence.zone == 3) & (head.true_labels == 2)).view(np.uint8), head.priors.affine)
    patches = resample(deep, head.scan.grid, NEAREST).data * (np.sin(grid_points(head.scan.grid) / 4).sum(axis=-1) > 1)
    labels = head.segment(head.scan.data * (1 - 0.3 * patches))
    assert patches.sum() > 10_000
    assert np.sum(labels == 1) - np.sum(head.labels == 1) < 0.25 * patches.sum()


def test_inverted_contrast_is_refused(head):
    with pytest.raises(ScanError, match="not a T1"):
        head.segment(head.scan.data.max() - head.scan.data)


def test_missing_slices_fail(head):
    data = head.scan.data.copy()
    middle = int(np.linalg.solve(head.scan.affine, head.warp.matrix @ [0, 0, 25, 1])[2])
    data[:, :, middle : middle + 3] = 0
    verdict = quality.check_t1(Volume(data, head.scan.affine), head.warp, head.corrected, head.volumes)
    assert verdict["status"] == "failed"
    assert "Slices" in verdict["reasons"][0]


def test_mean_shift_finds_the_tissues_too(head):
    labels = tissues.hard_labels(meanshift.by_regions(head.corrected, head.evidence).fractions())
    assert (labels != head.labels).any()
    for label in (1, 2):
        assert dice(labels == label, head.true_labels == label) > 0.9


def test_exported_images_keep_their_volumes(head):
    fractions = [Volume(share, head.priors.affine) for share in head.evidence.fractions()]
    lobes = Volume(lobe_numbers()[head.priors.parcels], head.priors.affine)
    dseg, lobes, gm, wm, csf = export.on_scan_grid(fractions, lobes, head.scan.grid)
    assert dice(dseg.data == 1, head.truth.tissues.data == 1) > 0.91
    assert np.mean(lobes.data[lobes.data > 0] == head.truth.lobes.data[lobes.data > 0]) > 0.85
    assert (gm.data + wm.data + csf.data).max() < 1.01
    for image in (gm, export.modulated(fractions[0], head.warp)):
        assert image.data.sum() * image.voxel_ml == pytest.approx(head.volumes["GM"], rel=0.03)


def step_edge(variance=0.0, noise=0.0):
    across = np.indices((40, 40, 40)).T @ [0.8, 0.48, 0.36] - 32
    clean = (1.5 + erf(across / np.sqrt(2 * variance + 1e-9)) / 2).astype(np.float32)
    noisy = clean + np.random.default_rng(0).normal(0, noise, clean.shape).astype(np.float32)
    return np.ascontiguousarray(noisy), across


@pytest.mark.parametrize("variance", [0.2, 0.4, 0.6])
def test_edges_of_any_width_end_alike(variance):
    image, across = step_edge(variance)
    edge = np.flatnonzero(np.pad(np.abs(across[4:-4, 4:-4, 4:-4]) < 0.3, 4))
    assert measure_blur(equalize(image, edge, 20)[0], edge) == pytest.approx(TARGET_BLUR, abs=0.05)
    assert measure_blur(step_edge(variance + 0.5)[0], edge) - measure_blur(image, edge) == pytest.approx(0.5, abs=0.15)


def test_denoising_halves_the_noise_and_keeps_the_edge():
    (noisy, across), (clean, _) = step_edge(noise=0.1), step_edge()
    noise = noise_level(noisy, np.abs(across) > 8)
    assert noise == pytest.approx(0.1, rel=0.1)
    error = denoise(noisy, noise) - clean
    assert error.std() < 0.05
    assert np.abs(error).max() < 0.45


def regions_of(tone):
    zone = np.pad(np.ones((38, 38, 38), np.uint8), 1)
    voxels = np.flatnonzero(zone)
    edges = meanshift.edge_weights(tone, voxels)
    return find_regions(meanshift.filter_modes(tone, edges, voxels, 0.3), edges, zone, 0.3), voxels


def test_mean_shift_makes_two_regions_of_two_noisy_tissues():
    tone, across = step_edge(noise=0.08)
    regions, voxels = regions_of(tone)
    for side in (across.ravel()[voxels] > 0, across.ravel()[voxels] < 0):
        largest = regions == np.bincount(regions[side]).argmax()
        assert dice(largest, side) > 0.99


def test_fusion_does_not_chain_through_a_slow_ramp():
    tone = np.broadcast_to(np.linspace(1, 2, 40, dtype=np.float32), (40, 40, 40)).copy()
    regions, voxels = regions_of(tone)
    assert max(np.ptp(tone.ravel()[voxels][regions == region]) for region in np.unique(regions)) < 0.55


def test_structures_are_counted_in_millilitres():
    labels = np.zeros((9, 9, 9), np.uint8)
    labels[:2, :2, :2], labels[2:4, :2, :2], labels[6:, 6:, 6:] = 3, 9, 200
    image = Volume(labels, np.diag([-2.0, 2, 2, 1]))
    assert [row.structure for row in measure(image)] == ["3", "9", "200"]
    (both,) = measure(image, {"both": [3, 9, 77]})
    assert both[1:] == pytest.approx((0.128, 16 / 43, (16 - 40 / 6) / (16 - 16 ** (2 / 3))))


@pytest.mark.parametrize(("value", "status"), [(0.9, "ok"), (0.75, "flagged"), (0.5, "failed"), (np.nan, "failed")])
def test_a_limit_works_in_both_directions(value, status):
    assert quality.Limit("", 0.8, 0.7, "").status(value) == status
    assert quality.Limit("", -0.8, -0.7, "").status(-value) == status


def test_results_have_not_drifted(head):
    """Not a check of accuracy. If this fails, raise the `algorithm_version` of the step that changed, then repin."""
    found = [head.volumes[name] for name in ("GM", "WM", "ICV")]
    assert found == pytest.approx([595.2, 439.5, 1285.3], rel=0.004)
