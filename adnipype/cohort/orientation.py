"""The one rule for where an image lies in the world, and how far its header can be trusted."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import nibabel as nib
import numpy as np

from adnipype.errors import ScanError

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
_DIRECTIONS = {"R": (0, 1), "L": (0, -1), "A": (1, 1), "P": (1, -1), "S": (2, 1), "I": (2, -1)}
_OASIS_SAGITTAL_SHAPES = {(256, 256, 160), (256, 256, 128)}


class Placement(NamedTuple):
    affine: np.ndarray
    left_right_verified: bool = True
    note: str = ""
    stated: bool = True  # by the header


def world_affine(image: Any, path: Path, axes: str | None = None) -> Placement:
    """The sform if it is set and usable, or else the qform.

    `axes`, such as "ASL", gives the directions of an image whose header states none.
    """
    header = image.header
    if isinstance(header, nib.Nifti1Header):
        if placement := _from_nifti(header):
            return placement
    elif isinstance(image, nib.MGHImage) and _usable(image.affine):
        return Placement(np.array(image.affine, float))

    if axes is None and re.search(r"OAS[12]_\d{4}", str(path)) and image.shape[:3] in _OASIS_SAGITTAL_SHAPES:
        axes = "ASL"  # OASIS stores sagittal slices under a header that reads as axial
    affine = _from_axes(axes, image) if axes else np.array(image.affine, float)
    if not _usable(affine):
        raise ScanError(f"{path.name} has no usable voxel size or orientation in its header")
    taken = "".join(nib.aff2axcodes(affine))
    note = f"the header states no orientation: taken as {taken}, left and right unverified"
    return Placement(affine, False, note, stated=False)


def valid_axes(axes: str) -> bool:
    """Whether `axes` names each anatomical axis once, as "LAS" does."""
    return sorted(_DIRECTIONS.get(letter, (-1, 0))[0] for letter in axes) == [0, 1, 2]


def _from_nifti(header: Any) -> Placement | None:
    forms = [header.get_sform(coded=True)[0]]
    try:
        forms.append(header.get_qform(coded=True)[0])
    except (ValueError, nib.spatialimages.HeaderDataError):  # a quaternion that is no rotation
        forms.append(None)
    scale = _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    usable = [np.diag([scale, scale, scale, 1]) @ form for form in forms if form is not None and _usable(form)]
    if not usable:
        return None
    chosen, other = usable[0], usable[-1]
    if np.linalg.det(chosen) * np.linalg.det(other) < 0:
        return Placement(chosen, False, "the qform mirrors the sform: the sform is used, left and right unverified")
    corners = np.array([[0, 0, 0, 1], [*header.get_data_shape()[:3], 1]]).T
    if (gap := np.linalg.norm((chosen - other) @ corners, axis=0).max()) > 1:
        return Placement(chosen, True, f"the qform and sform differ by {gap:.0f} mm: the sform is used")
    return Placement(chosen)


def _from_axes(axes: str, image: Any) -> np.ndarray:
    affine = np.diag([0.0, 0.0, 0.0, 1.0])
    for column, (letter, size) in enumerate(zip(axes, image.header.get_zooms(), strict=False)):
        row, sign = _DIRECTIONS[letter]
        affine[row, column] = sign * abs(size)
    affine[:3, 3] = -affine[:3, :3] @ (np.array(image.shape[:3]) - 1) / 2
    return affine


def _usable(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine[:3, :3]) == 3)
