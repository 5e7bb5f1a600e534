"""Plots of out-of-fold predictions, and of the measures by group."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.metrics import roc_curve

from adnipype.reports import words

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "text.parse_math": False,  # a diagnosis may hold a dollar sign
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#000000")
CALIBRATION_BINS = 5


def prediction_plots(primary: pd.DataFrame, baselines: dict[str, pd.DataFrame], classes: list[str]) -> Figure:
    """ROC, confusion and calibration. The tables are rows of predictions.tsv, with every repeat."""
    figure = Figure(figsize=(10.5, 3.3))
    figure.subplots_adjust(0.07, 0.18, 0.985, 0.92, wspace=0.36)  # an automatic layout takes as long as the drawing
    roc, confusion, calibration = figure.subplots(1, 3)
    _plot_roc(roc, primary, baselines, classes)
    _plot_confusion(confusion, primary, classes)
    _plot_calibration(calibration, primary, classes)
    return figure


def confusion_counts(predictions: pd.DataFrame, classes: list[str]) -> np.ndarray:
    """People by true class (rows) and predicted class, averaged over the repeats."""
    counts = [[((predictions.truth == a) & (predictions.predicted == b)).sum() for b in classes] for a in classes]
    return np.array(counts) / predictions["repeat"].nunique()


def calibration_points(predictions: pd.DataFrame, name: str) -> np.ndarray:
    """For each bin in use: the mean probability of a class, how often it was true, and the bin's share of weight.

    The probabilities assume classes of equal size, so each class weighs the same here.
    """
    _, klass, sizes = np.unique(predictions.truth.astype(str), return_inverse=True, return_counts=True)
    weights, stated = 1 / sizes[klass] / len(sizes), predictions[f"p_{name}"].to_numpy()
    bins = np.minimum((stated * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    sums = np.array([np.bincount(bins, weights * value) for value in (stated, predictions.truth == name, 1)])
    probability, observed, share = sums[:, sums[2] > 0]
    return np.array([probability / share, observed / share, share])


def measures_by_group(measures: pd.DataFrame, groups: dict[str, np.ndarray]) -> Figure:
    """A panel for each column of `measures`, with a box and the people of each group of rows."""
    n_rows = -(-measures.shape[1] // 5)
    figure = Figure(figsize=(10.5, 1.8 * n_rows))
    figure.subplots_adjust(0.055, 0.25 / n_rows, 0.99, 1 - 0.15 / n_rows, wspace=0.42, hspace=0.45)
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(measures))
    for number, (name, column) in enumerate(measures.items(), start=1):
        axes = figure.add_subplot(n_rows, 5, number)
        for place, rows in enumerate(groups.values()):
            values, colour = column.to_numpy()[rows], COLOURS[place % len(COLOURS)]
            opacity = min(0.8, 6 / np.sqrt(len(values)))
            axes.plot(
                place + jitter[rows],
                values,
                ".",
                color=colour,
                alpha=opacity,
                markersize=3 + 4 * opacity,
                markeredgewidth=0,
            )
            if np.isfinite(values).any():
                low, median, high = np.nanpercentile(values, (25, 50, 75))
                axes.plot(place + np.array([-1, 1, 1, -1, -1]) * 0.3, [low, low, high, high, low], "k", linewidth=0.6)
                axes.plot([place - 0.3, place + 0.3], [median, median], "k", linewidth=1.4)
        axes.set_xticks(range(len(groups)), list(groups))
        axes.set(title=words.feature(str(name)), xlim=(-0.6, len(groups) - 0.4))
        axes.yaxis.set_major_locator(MaxNLocator(4))
    return figure


def _square(axes: Axes, **labels: str) -> None:
    axes.plot([0, 1], [0, 1], ":", color="grey", linewidth=1)
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), **labels)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _plot_roc(axes: Axes, primary: pd.DataFrame, baselines: dict[str, pd.DataFrame], classes: list[str]) -> None:
    if len(classes) == 2:
        methods = {"Primary": primary, **baselines}
        curves = {label: (rows.truth == classes[-1], rows.score) for label, rows in methods.items()}
    else:
        curves = {f"{name} against the rest": (primary.truth == name, primary[f"p_{name}"]) for name in classes}
    for number, (label, (truth, score)) in enumerate(curves.items()):
        # Baselines are dashed and on top, so that one which runs along the primary curve still shows.
        style: Any = (
            {"linewidth": 2.2} if number == 0 or len(classes) > 2 else {"linewidth": 1.2, "dashes": (2 + number, 2)}
        )
        axes.plot(*roc_curve(truth, score)[:2], color=COLOURS[number % len(COLOURS)], label=label, **style)
    _square(axes, title="ROC", xlabel="False positives (1 \u2212 specificity)", ylabel="Sensitivity")
    axes.legend(loc="lower right")


def _plot_confusion(axes: Axes, predictions: pd.DataFrame, classes: list[str]) -> None:
    counts = confusion_counts(predictions, classes)
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.55 else "black"
        axes.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour, fontsize=12)
    axes.set_xticks(range(len(classes)), classes)
    axes.set_yticks(
        range(len(classes)), [f"{name}\nn = {row.sum():.0f}" for name, row in zip(classes, counts, strict=True)]
    )
    axes.set(title="Confusion", xlabel="Predicted", ylabel="Diagnosed")
    axes.spines[:].set_visible(False)


def _plot_calibration(axes: Axes, predictions: pd.DataFrame, classes: list[str]) -> None:
    shown = classes if len(classes) > 2 else classes[-1:]
    for number, name in enumerate(shown):
        stated, observed, share = calibration_points(predictions, name)
        colour = COLOURS[number % len(COLOURS)]
        axes.plot(stated, observed, color=colour, linewidth=1, label=name)
        axes.scatter(stated, observed, 8 + 200 * share, color=colour, clip_on=False)
    subject = "the class" if len(shown) > 1 else shown[0]
    _square(axes, title="Calibration", xlabel=f"Stated probability of {subject}", ylabel=f"Share who have {subject}")
    if len(shown) > 1:
        axes.legend(loc="upper left")
