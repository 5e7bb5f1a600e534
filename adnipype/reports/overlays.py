"""Slices that show at a glance whether a scan was measured well. Nothing far from the brain is drawn, so no face."""

from functools import cache
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from PIL import Image, ImageDraw
from scipy import ndimage

from adnipype.imaging.resample import CUBIC, NEAREST, sample
from adnipype.imaging.templates import BRAIN_BOX, around_brain, template
from adnipype.imaging.tissues import CSF, GM, WM
from adnipype.imaging.volume import Volume

_PIXEL_MM = 0.8
# (axis, template millimetres): two sagittal, two coronal and two axial slices
_CUTS = ((0, -26), (0, 8), (1, -56), (1, -16), (2, -14), (2, 16))
_TISSUE_COLOURS = {CSF: (86, 180, 233), GM: (240, 80, 60), WM: (250, 220, 70)}
_LOBE_COLOURS = np.array([(230, 159, 0), (0, 158, 115), (86, 140, 255), (204, 121, 167)])
# The z-scores at which the colours of a deficit begin and end, and those colours, which page.css repeats for the key.
DEFICIT_Z = (2, 5)
_DEFICIT_COLOURS = np.array([(34, 136, 255), (136, 255, 255)])
_DEFICIT_CUTS = (
    tuple((2, height) for height in (-24, -8, 10, 28, 44)),
    tuple((0, side) for side in (-50, -6, 6, 50)),
)


@cache
def _mosaic_points(cuts: tuple[tuple[int, int], ...] = _CUTS) -> tuple[np.ndarray, list[tuple[int, str]]]:
    """Template points for a strip of slices, and where to mark their sides. The person's left is on the left."""
    low, high = np.array(BRAIN_BOX)
    height = np.arange((high - low).max() / 2, -(high - low).max() / 2, -_PIXEL_MM)
    panels, marks, left = [], [], 0
    for axis, position in cuts:
        across, up = (other for other in range(3) if other != axis)
        width = np.arange(low[across], high[across], _PIXEL_MM)
        panel = np.full((len(height), len(width), 3), position, np.float32)
        panel[..., across], panel[..., up] = width, height[:, None] + (low[up] + high[up]) / 2
        panels.append(panel)
        marks.append((left + 4, "L" if axis or position < 0 else "R"))
        left += len(width)
    return np.hstack(panels), marks


def _grey(values: np.ndarray, white: float) -> np.ndarray:
    return np.repeat(np.clip(np.nan_to_num(values) / white, 0, 1)[..., None] * 255, 3, axis=-1)


def _outline(mask: np.ndarray) -> np.ndarray:
    return mask & ~ndimage.binary_erosion(mask)


def _save(rows: list[np.ndarray], marks: list[list[tuple[int, str]]], path: Path) -> Path:
    """`marks` has a list for each of the first rows."""
    picture = Image.fromarray(np.vstack(rows).astype(np.uint8))
    for number, sides in enumerate(marks):
        for left, text in sides:
            ImageDraw.Draw(picture).text((left, number * len(rows[0]) + 4), text, fill="white", font_size=14)
    picture.save(path, quality=70, subsampling=0)
    return path


def draw_t1(image: Volume, fractions: list[Volume], lobes: Volume, matrix: np.ndarray, path: Path) -> Path:
    """Above, the borders of white matter, the brain and the intracranial space. Below, the lobes' grey matter."""
    template_points, marks = _mosaic_points()
    points = apply_affine(matrix, template_points)
    gm, wm, csf = (sample(fraction, points) for fraction in fractions)
    masks = {CSF: gm + wm + csf > 0.5, GM: gm + wm > 0.5, WM: (gm + wm > 0.5) & (wm > gm)}
    shown = masks[CSF] | (sample(around_brain(7), template_points) > 0.5)
    borders = _grey(sample(image, points) * shown, 1.25)
    coloured = borders.copy()
    for tissue, mask in masks.items():
        line = _outline(mask)
        borders[line] = 0.25 * borders[line] + 0.75 * np.array(_TISSUE_COLOURS[tissue])
    lobe = sample(lobes, points, NEAREST) * (masks[GM] & ~masks[WM])
    numbers = lobe[lobe > 0] - 1
    coloured[lobe > 0] = (
        0.4 * coloured[lobe > 0] + np.where(numbers % 2, 0.45, 0.7)[:, None] * _LOBE_COLOURS[numbers // 2]
    )
    return _save([borders, np.minimum(coloured, 255)], [marks], path)


def draw_pet(image: Volume, path: Path) -> Path:
    """The scan in template space, under the template's brain surface and white matter."""
    points, marks = _mosaic_points()
    values = sample(Volume(np.nan_to_num(image.data), image.affine), points, CUBIC)
    shown, outlines = _pet_guides()
    picture = _grey(values * shown, float(np.nanquantile(image.data, 0.999)))
    for tissue, line in outlines.items():
        picture[line] = _TISSUE_COLOURS[tissue]
    return _save([picture], [marks], path)


@cache
def _pet_guides() -> tuple[np.ndarray, dict[int, np.ndarray]]:
    points, _ = _mosaic_points()
    outlines = {tissue: _outline(sample(template(name), points) > 0.6) for tissue, name in ((GM, "brain"), (WM, "wm"))}
    return sample(around_brain(9), points) > 0.5, outlines


def draw_deficit(z: Volume, path: Path) -> Path:
    """Where z is low, over the template's brain: a row of axial slices, and one of lateral and medial ones."""
    rows, marks = [], []
    for cuts in _DEFICIT_CUTS:
        points, sides = _mosaic_points(cuts)
        gm, wm = (sample(template(name), points) for name in ("gm", "wm"))
        row = _grey(0.5 * gm + 0.75 * wm, 1)
        depth = (-sample(z, points) - DEFICIT_Z[0]) / (DEFICIT_Z[1] - DEFICIT_Z[0])
        low = (depth > 0) & (gm + wm > 0.5)
        row[low] = _DEFICIT_COLOURS[0] + np.minimum(depth[low], 1)[:, None] * np.diff(_DEFICIT_COLOURS, axis=0)
        rows.append(row)
        marks.append(sides)
    return _save(rows, marks, path)
