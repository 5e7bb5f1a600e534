"""What the figures of both papers share."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from adnipype.learning.replication.tables import NESTED, PAPER

PROTOCOLS = {NESTED: "Nested", PAPER: "Paper's protocol (optimistic)"}
_MARKERS: dict[str, dict[str, Any]] = {NESTED: {"color": "#0072b2"}, PAPER: {"color": "#d55e00", "mfc": "white"}}


class Item(NamedTuple):
    table: str
    title: str
    caption: str
    figure: Figure


def panels(n_rows: int, n_columns: int, row_height: float, **shared: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(10.5, n_rows * row_height + 0.8), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, **shared)


def legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, list(styles), loc="outside lower center", ncols=min(len(styles), 7))


def gap_figure(table: pd.DataFrame, labels: pd.Series, measures: dict[str, str | None]) -> Figure:
    """A panel for each contrast and measure, and in it a line for each row from nested to the paper's figure.

    `measures` gives each measure's column of SDs, if it has one.
    """
    contrasts = list(dict.fromkeys(table["contrast"]))
    height = 0.26 * table["contrast"].value_counts().max() + 0.8
    figure, grid = panels(len(measures), len(contrasts), height, sharex=True)
    for row, (measure, sd) in zip(grid, measures.items(), strict=True):
        for axes, contrast in zip(row, contrasts, strict=True):
            rows = table[table["contrast"] == contrast]
            _gap_panel(axes, rows, measure, sd)
            repeated = axes is not row[0] and list(labels[rows.index]) == list(
                labels[table["contrast"] == contrasts[0]]
            )
            axes.set_yticks(range(len(rows)), [""] * len(rows) if repeated else list(labels[rows.index]))
            axes.set(title=contrast, xlabel="AUC" if measure == "auc" else measure.capitalize())
    grid[0, 0].set_xlim(right=min(grid[0, 0].get_xlim()[1], 1.02))
    legend(figure, {PROTOCOLS[name]: {"marker": "o", "ls": "", **style} for name, style in _MARKERS.items()})
    return figure


def _gap_panel(axes: Axes, rows: pd.DataFrame, measure: str, sd: str | None) -> None:
    places = np.arange(len(rows))
    axes.hlines(places, rows[f"{measure}_{NESTED}"], rows[f"{measure}_{PAPER}"], color="0.85", linewidth=7)
    for (protocol, style), shift in zip(_MARKERS.items(), (0.12, -0.12), strict=True):
        errors = rows[f"{sd}_{protocol}"] if sd else None
        axes.errorbar(rows[f"{measure}_{protocol}"], places + shift, xerr=errors, fmt="o", ms=5, lw=0.8, **style)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.grid(axis="x", color="0.92")
    axes.set_axisbelow(True)
