"""The figures of Perez-Gonzalez et al. (2014)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from adnipype.learning.replication.tables import Replication
from adnipype.reports import words
from adnipype.reports.plots import COLOURS
from adnipype.reports.replication.anatomy import anatomy_figure
from adnipype.reports.replication.panels import Item, gap_figure, panels

_MAX_DRAWN = 70  # measures; the tables hold them all
_MARKS = "*+#x"


def mri_items(replication: Replication, input_dir: Path) -> Iterator[Item]:
    tables = replication.tables
    cut = f" The figure shows the first {_MAX_DRAWN} measures." if len(tables["table1_means"]) > _MAX_DRAWN else ""
    drawn = list(tables["table1_means"]["measure"][:_MAX_DRAWN])
    yield Item(
        "table1_means",
        "MRI Table 1: means and SDs",
        f"With one-way ANOVA. A mark shows that a group differs from a later one by Tukey's test (p < 0.05).{cut}",
        _means(tables["table1_means"][:_MAX_DRAWN]),
    )
    yield Item(
        "table2_auc",
        "MRI Table 2: each measure's AUC",
        f"With its standard error. Above 0.5, the measure is lower in the last class. Nothing is fitted.{cut}",
        _areas(tables["table2_auc"][tables["table2_auc"]["measure"].isin(drawn)]),
    )
    accuracy = tables["table3_accuracy"]
    yield Item(
        "table3_accuracy",
        "MRI Table 3: fivefold accuracy and AUC",
        "Mean and SD over the folds, for an RBF SVM on the full and on the selected features.",
        gap_figure(
            accuracy, accuracy["features"] + ", " + accuracy["subset"], {"accuracy": "accuracy_sd", "auc": "auc_sd"}
        ),
    )
    yield Item(
        "table4_features",
        "MRI Table 4: the selected features",
        f"A dot marks a feature selected on everyone, as in the paper. The colour shows how stable that is.{cut}",
        _selected(tables["table4_features"][tables["table4_features"]["measure"].isin(drawn)]),
    )
    if "examples" in tables:
        yield Item(
            "examples",
            "MRI Figure 2: a typical brain of each group",
            "The person nearest to the group's median grey-matter NV and DC: the brain (where the raw scan is at "
            "hand), its grey and white matter, and the grey matter from the left and from above.",
            anatomy_figure(tables["examples"], replication.samples.scans, input_dir),
        )


def _means(table: pd.DataFrame) -> Figure:
    groups = [name.removesuffix("_mean") for name in table if name.endswith("_mean")]
    marks = dict(zip(groups[:0:-1], _MARKS, strict=False))
    figure, grid = panels(-(-len(table) // 5), 5, 1.5)
    for axes, (_, row) in zip(grid.flat, table.iterrows(), strict=False):
        for k, group in enumerate(groups):
            mean, others = row[f"{group}_mean"], row.get(f"{group}_differs_from")
            axes.errorbar(k, mean, row[f"{group}_sd"], fmt="o", color=COLOURS[k % len(COLOURS)], capsize=3)
            if isinstance(others, str):
                axes.text(k + 0.12, mean, "".join(marks.get(o, "") for o in others.split(", ")), va="center", size=11)
        axes.set_xticks(range(len(groups)), groups)
        axes.set_xlim(-0.5, len(groups) - 0.5)
        axes.set_title(f"{words.feature(row['measure'])[:30]}\nANOVA p = {row['anova_p']:.2g}", size=8)
        axes.yaxis.set_major_locator(MaxNLocator(3))
    for axes in grid.flat[len(table) :]:
        axes.set_axis_off()
    figure.supxlabel("     ".join(f"{mark} differs from {group}" for group, mark in marks.items()), size=9)
    return figure


def _areas(table: pd.DataFrame) -> Figure:
    contrasts = table.groupby("contrast", sort=False)
    figure, grid = panels(1, len(contrasts), 0.2 * table["measure"].nunique() + 1, sharey=True, sharex=True)
    for axes, (contrast, rows) in zip(grid[0], contrasts, strict=True):
        axes.axvline(0.5, color="grey", linestyle=":")
        axes.errorbar(rows["auc"], range(len(rows)), xerr=rows["standard_error"], fmt="o", ms=4, color=COLOURS[0])
        axes.set_yticks(range(len(rows)), [words.feature(name) for name in rows["measure"]])
        axes.set(title=contrast, xlabel="AUC", ylim=(len(rows) - 0.4, -0.6))
        axes.grid(axis="y", color="0.92")
    return figure


def _selected(table: pd.DataFrame) -> Figure:
    table = table.assign(column=table["contrast"] + "\n" + table["features"])
    measures, columns = list(dict.fromkeys(table["measure"])), list(dict.fromkeys(table["column"]))
    shares, chosen = (
        table.pivot(index="measure", columns="column", values=name).loc[measures, columns].to_numpy(dtype=float)
        for name in ("share_of_nested_folds", "selected_on_everyone")
    )
    figure, grid = panels(1, 1, 0.22 * len(measures) + 1)
    axes = grid[0, 0]
    axes.set_facecolor("0.8")  # shows through where a measure was not offered
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.plot(*np.nonzero(chosen == 1)[::-1], "o", color="#d55e00", markeredgecolor="white")
    axes.set_xticks(range(len(columns)), columns, size=8)
    axes.set_yticks(range(len(measures)), [words.feature(name) for name in measures])
    axes.set_xlabel("Dot: selected on everyone" + (". Grey: not offered" if np.isnan(shares).any() else ""))
    figure.colorbar(image, label="Share of the nested folds that selected it", shrink=0.7)
    return figure
