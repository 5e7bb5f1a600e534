"""Bribiesca's discrete compactness of a set of voxels."""

import numpy as np


def discrete_compactness(mask: np.ndarray) -> float:
    """DC = (n - A/6) / (n - n^(2/3)), for the n true voxels of a 3-D array, which expose A faces.

    A cube gives 1, and voxels that share no face give 0. Fewer than two voxels give NaN. The value depends
    on voxel size and orientation, so compare only masks that lie on like grids.
    """
    mask = np.asarray(mask)
    if mask.ndim != 3:
        raise ValueError(f"Compactness needs a 3-D mask, not an array of shape {mask.shape}")
    if mask.dtype != bool:
        if not np.isin(mask, (0, 1)).all():
            raise ValueError("Compactness needs a mask of true and false: threshold the image, or pick one label")
        mask = mask.astype(bool)
    n = np.count_nonzero(mask)
    if n < 2:
        return float("nan")
    shared_faces = sum(np.count_nonzero(view[1:] & view[:-1]) for view in (mask.swapaxes(0, a) for a in range(3)))
    exposed_faces = 6 * n - 2 * shared_faces
    side = np.cbrt(n)
    side -= (side**3 - n) / (3 * side**2)  # on some processors the cube root of 27 is not quite 3
    return float((n - exposed_faces / 6) / (n - side**2))
