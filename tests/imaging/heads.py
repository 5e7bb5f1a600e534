"""Templates posed as scans, for which the right answer is known."""

import numpy as np
from nibabel import orientations
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

from adnipype.imaging.templates import lattice
from adnipype.imaging.volume import Volume


def pose(degrees=(0, 0, 0), offset=(0, 0, 0), scale=1.0):
    return from_matvec(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * scale, offset)


def moved(volume, matrix):
    return Volume(volume.data, matrix @ volume.affine)


def stored_as(volume, axes):
    """The same image in a file whose axes run another way."""
    change = orientations.ornt_transform(orientations.io_orientation(volume.affine), orientations.axcodes2ornt(axes))
    affine = volume.affine @ orientations.inv_ornt_aff(change, volume.data.shape)
    return Volume(orientations.apply_orientation(volume.data, change), affine)


def miss_mm(warp, matrix):
    points = lattice("brain")
    return np.linalg.norm(warp(points) - apply_affine(matrix, points), axis=1).mean()
