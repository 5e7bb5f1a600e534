import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from adnipype.imaging.filters import gaussian, smooth
from adnipype.imaging.resample import CUBIC, LINEAR, NEAREST, canonical, crop, grid_points, resample, sample
from adnipype.imaging.volume import Grid, Volume


@pytest.fixture(params=range(3))
def oblique(request):
    rng = np.random.default_rng(request.param)
    affine = from_matvec(Rotation.random(random_state=rng).as_matrix() * [1.2, 0.9, 2], rng.normal(0, 100, 3))
    return Volume(rng.random((24, 26, 22), dtype=np.float32), affine)


@pytest.mark.parametrize("order", [NEAREST, LINEAR, CUBIC])
def test_sampling_matches_scipy(oblique, order):
    voxels = np.random.default_rng(0).uniform(6, 15, (200, 3))
    expected = ndimage.map_coordinates(oblique.data, voxels.T, order=order)
    np.testing.assert_allclose(sample(oblique, apply_affine(oblique.affine, voxels), order), expected, atol=3e-3)


def test_resampling_is_sampling_at_the_grid(oblique):
    grid = Grid((30, 20, 25), oblique.affine @ from_matvec(np.eye(3) * 0.93, [-3.1, 0.2, 0.3]))
    resampled = resample(oblique, grid, outside=np.nan).data
    assert np.isnan(resampled[0]).all()
    np.testing.assert_allclose(resampled, sample(oblique, grid_points(grid), outside=np.nan), atol=1e-3)


def test_reordering_and_cropping_leave_every_voxel_in_its_place(oblique):
    points = grid_points(oblique.grid)[3:9, 5:8, 10:]
    for moved in (canonical(oblique), crop(oblique, points)):
        np.testing.assert_array_equal(sample(moved, points, NEAREST), oblique.data[3:9, 5:8, 10:])


def test_blurring_matches_scipy(oblique):
    expected = ndimage.gaussian_filter(oblique.data, (1, 2, 1.5), mode="nearest")
    np.testing.assert_allclose(gaussian(oblique.data, np.array([1, 2, 1.5])), expected, atol=2e-3)


def test_dropping_samples_keeps_the_rest_in_place(oblique):
    coarse = smooth(oblique, 5, voxel_mm=4)
    assert coarse.data.shape == (8, 7, 11)
    np.testing.assert_allclose(coarse.data, resample(smooth(oblique, 5), coarse.grid, NEAREST).data, atol=1e-6)
