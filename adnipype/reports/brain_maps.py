"""Slices through the group's maps. They lie over the template's brain alone, so they show no face."""

from typing import NamedTuple

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from nibabel.affines import apply_affine

from adnipype.imaging.resample import NEAREST, sample
from adnipype.imaging.templates import BRAIN_BOX, template
from adnipype.imaging.volume import Volume

T_THRESHOLD = 3
_AXIAL_MM = (-22, -6, 10, 26, 40, 54)
_SAGITTAL_MM = -6
_ROW_INCHES, _FOOT_INCHES = 1.9, 0.5


class Layer(NamedTuple):
    title: str
    volume: Volume
    hidden_below: float = 0
    signed: bool = True


def map_slices(layers: list[Layer], *, on_template: bool, head_inches: float = 0) -> Figure:
    """A row of slices for each map, with the left of the brain on the left, and `head_inches` left free for a title.

    Maps in a space of the user's own lie over their own extent instead, since the template may not fit them.
    """
    if on_template:
        low, high = np.array(BRAIN_BOX)
        planes, labels = _planes(low, high, _AXIAL_MM, _SAGITTAL_MM, 1)
        underlay = sample(template("t1"), planes, NEAREST) * sample(template("brain"), planes, NEAREST)
    else:
        first = layers[0].volume
        points = apply_affine(first.affine, np.argwhere(first.data if first.data.any() else first.data == 0))
        margin = 2 * first.voxel_mm.max()
        low, high = points.min(0) - margin, points.max(0) + margin
        heights = tuple(np.linspace(low[2], high[2], 10)[2:-2])
        planes, labels = _planes(low, high, heights, 0.54 * low[0] + 0.46 * high[0], (high - low).max() / 200)
        underlay = np.float32(0.7) * (sample(first, planes, NEAREST) != 0)
    grey = np.where(underlay == 0, 255, 255 * (underlay + 0.1) / 1.15).astype(np.uint8)

    # Placed by hand, and coloured here: matplotlib's layout and its blending of images would take four times as long.
    height = head_inches + _ROW_INCHES * len(layers) + _FOOT_INCHES
    figure = Figure(figsize=(10.5, height))
    for number, layer in enumerate(layers, start=1):
        bottom = 1 - (head_inches + number * _ROW_INCHES) / height
        axes = figure.add_axes((0.005, bottom, 0.915, 1.6 / height), frameon=False)
        key = figure.add_axes((0.93, bottom + 0.15 / height, 0.011, 1.3 / height))
        values = sample(layer.volume, planes, NEAREST)
        peak = max(float(np.abs(layer.volume.data).max()), 1.5 * layer.hidden_below) or 1
        scale = ScalarMappable(*((Normalize(-peak, peak), "RdBu_r") if layer.signed else (Normalize(0, 1), "YlOrRd")))
        picture, shown = np.dstack([grey] * 3), np.abs(values) > layer.hidden_below
        picture[shown] = scale.to_rgba(values[shown], bytes=True)[:, :3]
        axes.imshow(picture, origin="lower", interpolation="nearest")
        figure.colorbar(scale, cax=key)
        axes.set_title(layer.title, loc="left", y=1)
        axes.set(xticks=[], yticks=[])
        first_width = 2 * next(iter(labels))
        for side, x in (("L", 0.08), ("R", 0.92)):
            axes.text(x * first_width, 0.88 * len(underlay), side, ha="center", weight="bold")
    axes.set_xticks(list(labels), list(labels.values()))
    axes.tick_params(length=0)
    return figure


def _planes(
    low: np.ndarray, high: np.ndarray, heights: tuple[float, ...], x_mm: float, step: float
) -> tuple[np.ndarray, dict[float, str]]:
    """The points of some axial slices and one sagittal slice, side by side, and a label for the middle of each."""
    x, y = (np.arange(low[axis], high[axis], step) for axis in (0, 1))
    z = (low[2] + high[2]) / 2 + y - y.mean()
    tiles = {f"z = {height:.0f}": (x[None], y[:, None], height) for height in heights}
    planes = [np.stack(np.broadcast_arrays(*tile), axis=-1) for tile in tiles.values()]
    planes.append(np.stack(np.broadcast_arrays(x_mm, y[None], z[:, None]), axis=-1))
    widths = np.array([plane.shape[1] for plane in planes])
    names = [*tiles, f"x = {x_mm:.0f} mm"]
    return np.concatenate(planes, axis=1), dict(zip(widths.cumsum() - widths / 2, names, strict=True))
