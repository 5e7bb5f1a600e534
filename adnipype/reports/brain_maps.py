"""Slices through the group's maps. They lie over the template's brain alone, so they show no face."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from adnipype.imaging.resample import NEAREST, sample
from adnipype.imaging.templates import BRAIN_BOX, template
from adnipype.imaging.volume import Volume

T_THRESHOLD = 3
_AXIAL_MM = (-22, -6, 10, 26, 40, 54)
_SAGITTAL_MM = -6


class Layer(NamedTuple):
    title: str
    volume: Volume
    hidden_below: float = 0
    signed: bool = True


def map_slices(layers: list[Layer], *, on_template: bool) -> Figure:
    """A row of slices for each map, with the left of the brain on the left.

    Maps in a space of the user's own lie over their own extent instead, since the template may not fit them.
    """
    if on_template:
        t1 = template("t1")
        background = Volume(t1.data * template("brain").data, t1.affine)
        low, high = np.array(BRAIN_BOX)
        planes, labels = _planes(low, high, _AXIAL_MM, _SAGITTAL_MM, 1)
    else:
        first = layers[0].volume
        background = Volume(0.7 * (first.data != 0), first.affine)
        points = np.argwhere(first.data if first.data.any() else first.data == 0) @ first.affine[:3, :3].T
        margin = 2 * first.voxel_mm.max()
        low, high = points.min(0) + first.affine[:3, 3] - margin, points.max(0) + first.affine[:3, 3] + margin
        heights = tuple(np.linspace(low[2], high[2], 10)[2:-2])
        planes, labels = _planes(low, high, heights, 0.54 * low[0] + 0.46 * high[0], (high - low).max() / 200)
    underlay = sample(background, planes, NEAREST)

    figure = Figure(figsize=(10.5, 1.95 * len(layers) + 0.4), layout="constrained")
    for axes, layer in zip(figure.subplots(len(layers), squeeze=False)[:, 0], layers, strict=True):
        values = sample(layer.volume, planes, NEAREST)
        peak = max(float(np.abs(layer.volume.data).max()), 1.5 * layer.hidden_below) or 1
        scale = (
            {"cmap": "RdBu_r", "vmin": -peak, "vmax": peak}
            if layer.signed
            else {"cmap": "YlOrRd", "vmin": 0, "vmax": 1}
        )
        axes.imshow(np.ma.masked_equal(underlay, 0), cmap="gray", vmin=-0.1, vmax=1.05, origin="lower")
        shown = np.ma.masked_where(np.abs(values) <= layer.hidden_below, values)
        image = axes.imshow(shown, origin="lower", interpolation="nearest", **scale)
        figure.colorbar(image, ax=axes, pad=0.01, shrink=0.85, aspect=12)
        axes.set_title(layer.title, loc="left")
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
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
