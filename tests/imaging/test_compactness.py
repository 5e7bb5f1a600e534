import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from adnipype import discrete_compactness


@pytest.mark.parametrize("side", [2, 3, 10, 47])
@pytest.mark.parametrize("margin", [0, 2])
def test_a_cube_is_exactly_one(side, margin):
    assert discrete_compactness(np.pad(np.ones((side,) * 3, bool), margin)) == 1


def test_a_checkerboard_is_exactly_zero():
    assert discrete_compactness(np.indices((7, 8, 9)).sum(axis=0) % 2 == 0) == 0


@given(arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=6)).filter(lambda mask: mask.sum() > 1))
def test_it_matches_a_count_of_faces(mask):
    voxels = {tuple(voxel) for voxel in np.argwhere(mask)}
    steps = [*np.eye(3, dtype=int), *-np.eye(3, dtype=int)]
    faces = sum(tuple(voxel + step) not in voxels for voxel in voxels for step in steps)
    n = len(voxels)
    assert discrete_compactness(mask) == pytest.approx((n - faces / 6) / (n - n ** (2 / 3)), abs=1e-12)


@pytest.mark.parametrize("n", [0, 1])
def test_it_is_undefined_below_two_voxels(n):
    assert np.isnan(discrete_compactness(np.arange(8).reshape(2, 2, 2) < n))


@pytest.mark.parametrize("image", [np.ones((3, 3), bool), np.full((3, 3, 3), 0.4), np.full((3, 3, 3), 2)])
def test_it_refuses_what_is_not_a_3d_mask(image):
    with pytest.raises(ValueError, match="mask"):
        discrete_compactness(image)
