"""Slices and a 3-D view of the grey matter. Only the brain is drawn, so no face shows."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from adnipype.cohort.images import read_labels, read_volume
from adnipype.errors import ScanError
from adnipype.imaging.filters import gaussian
from adnipype.imaging.resample import NEAREST, resample
from adnipype.imaging.tissues import GM, WM
from adnipype.imaging.volume import Grid, Volume
from adnipype.reports.replication.panels import panels

_HALF_WIDTH_MM = 100


def anatomy_figure(examples: pd.DataFrame, scans: pd.DataFrame, input_dir: Path) -> Figure:
    views = []
    for person in examples["participant_id"]:
        scan = scans[scans["participant_id"] == person].iloc[0]
        native = read_labels(f"{scan['prefix']}_dseg.nii.gz")
        box = _box_around(native)
        tissues = resample(Volume(native.data.astype(np.uint8), native.affine), box, NEAREST).data
        segmented = np.select([tissues == GM, tissues == WM], [0.5, 1])
        grey = gaussian(tissues == GM, 0.8)
        images = [*_slices(_brain(input_dir / scan["name"], native, box, tissues > 0)), *_slices(segmented)]
        images += [_surface(grey.transpose(0, 2, 1)[:, :, ::-1]), _surface(grey.transpose(2, 1, 0)[::-1])]
        views.append(images)
    first = 0 if any(images[0].any() for images in views) else 2
    figure, grid = panels(len(examples), 6 - first, 2.05)
    for row, images, example in zip(grid, views, examples.itertuples(), strict=True):
        for axes, image in zip(row, images[first:], strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=1, origin="lower")
            axes.set_axis_off()
        row[0].text(5, 2 * _HALF_WIDTH_MM - 20, "L", color="white")
        row[0].set_title(example.diagnosis, loc="left", weight="bold")
        row[-2].set_title(f"NV {example.GM_nv:.3f}")
        row[-1].set_title(f"DC {example.GM_dc:.3f}")
    return figure


def _box_around(tissues: Volume) -> Grid:
    centre = tissues.affine @ [*(4 * np.argwhere(tissues.data[::4, ::4, ::4]).mean(axis=0)), 1]
    affine = np.eye(4)
    affine[:3, 3] = centre[:3] - _HALF_WIDTH_MM
    return Grid((2 * _HALF_WIDTH_MM,) * 3, affine)


def _brain(path: Path, tissues: Volume, box: Grid, inside: np.ndarray) -> np.ndarray:
    """The scan within the skull. Black where the input is gone, or had to be converted to be measured."""
    try:
        scan = read_volume(path)
    except ScanError:
        return np.zeros(box.shape)
    if scan.data.shape != tissues.data.shape:
        return np.zeros(box.shape)
    brain = np.nan_to_num(resample(Volume(scan.data, tissues.affine), box).data) * inside
    return brain / np.percentile(brain[inside], 99.5)


def _slices(data: np.ndarray) -> list[np.ndarray]:
    return [data[:, :, _HALF_WIDTH_MM + 10].T, data[:, _HALF_WIDTH_MM].T]


def _surface(density: np.ndarray) -> np.ndarray:
    """Looking along the first axis: the first surface met, brighter where it is near and faces the viewer."""
    solid = density > 0.5
    depth = solid.argmax(axis=0)
    slopes = np.array([np.take_along_axis(slope, depth[None], axis=0)[0] for slope in np.gradient(density)])
    facing = np.abs(slopes[0]) / np.maximum(np.linalg.norm(slopes, axis=0), 1e-6)
    return solid.any(axis=0) * (0.15 + 0.85 * facing**1.5) * (1.15 - depth / len(density))
