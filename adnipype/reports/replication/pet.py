"""The figures of Salas-Gonzalez et al. (2010)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from adnipype.imaging.volume import Volume
from adnipype.learning.replication.tables import NESTED, PAPER, Replication
from adnipype.reports.brain_maps import Layer, map_slices
from adnipype.reports.plots import COLOURS
from adnipype.reports.replication.panels import PROTOCOLS, Item, gap_figure, legend, panels

_CLASSIFIERS = {"svm": "SVM", "lda": "Linear", "qda": "Quadratic"}
_CURVES = {
    **{("factors", name): f"FA, {label if name == 'svm' else label.lower()}" for name, label in _CLASSIFIERS.items()},
    ("pca", "svm"): "PCA, SVM",
    ("voxels", "svm"): "All voxels, SVM",
}
_DASHES = {NESTED: "-", PAPER: ":"}
_MEANS = "Mean and SD of the accuracy over the numbers of factors that the table gives."


def pet_items(replication: Replication) -> Iterator[Item]:
    tables = replication.tables
    yield Item(
        "voxels",
        "PET Figures 1 and 2: the t map and the selected voxels",
        "From everyone, for display only. t is the last class minus the first, so blue is lower in the patients.",
        _maps(replication),
    )
    yield Item(
        "factors",
        "PET Figures 3, 4 and 6 to 8: performance against the number of factors",
        "With the PCA and voxels-as-features baselines, which use every voxel in the mask. As in the paper, classes "
        "are not weighted, so always naming the larger class can give a high accuracy.",
        _curves(tables["factors"]),
    )
    for name, title, column, unit in (
        ("table1_voxels", "PET Table 1: the number of voxels", "n_voxels", " voxels"),
        ("table2_folds", "PET Table 2: leave-one-out against twofold", "validation", ""),
        ("scaling", "PET: intensity scaling", "scaling", ""),
    ):
        table = tables[name].sort_values(
            "classifier", key=lambda names: names.map(list(_CLASSIFIERS).index), kind="stable"
        )
        labels = table["classifier"].map(_CLASSIFIERS) + ", " + table[column].astype(str) + unit
        yield Item(name, title, _MEANS, gap_figure(table, labels, {"accuracy": "sd"}))
    best = tables["table3_best"]
    yield Item(
        "table3_best",
        "PET Table 3: the best FA against the best PCA",
        "Linear SVM. The paper's protocol takes the top of its curve. Nested, each of up to ten folds chooses its own "
        "number of factors by inner cross-validation, and the table gives the median.",
        gap_figure(
            best,
            best["features"].map({"factors": "FA", "pca": "PCA"}),
            dict.fromkeys(("accuracy", "sensitivity", "specificity")),
        ),
    )
    if "loadings" in tables:
        yield Item(
            "loadings",
            "PET Figure 5: the loadings on two factors",
            "The voxels were chosen with everyone's diagnosis, so this is no measure of how well they separate.",
            _scatter(tables["loadings"]),
        )
    yield Item(
        "likelihood",
        "PET Figures 9 and 10: the fit against the number of factors",
        "Fitted to everyone's standardized images.",
        _fit(tables["likelihood"]),
    )


def _maps(replication: Replication) -> Figure:
    voxels, layers = replication.samples.voxels, []
    assert voxels is not None
    for contrast, (t, selected) in replication.t_maps.items():
        layers.append(Layer(f"{contrast}: t", Volume(voxels.image(t), voxels.affine)))
        kept = Volume(voxels.image(t[selected], selected), voxels.affine)
        layers.append(Layer(f"{contrast}: t of the {len(selected)} selected voxels", kept))
    return map_slices(layers, on_template=replication.samples.modality == "pet", head_inches=0.35)


def _curves(table: pd.DataFrame) -> Figure:
    measures, contrasts = ("accuracy", "sensitivity", "specificity"), table.groupby("contrast", sort=False)
    figure, grid = panels(len(measures), len(contrasts), 2.6, sharex=True, sharey="row")
    for column, (contrast, rows) in zip(grid.T, contrasts, strict=True):
        column[0].set_title(contrast)
        column[-1].set_xlabel("Factors or components")
        for axes, measure in zip(column, measures, strict=True):
            for (features, classifier), colour in zip(_CURVES, COLOURS, strict=False):
                curve = rows[(rows["features"] == features) & (rows["classifier"] == classifier)]
                for protocol, dashes in _DASHES.items():
                    x, y = curve["n_factors"], curve[f"{measure}_{protocol}"]
                    if features == "voxels":
                        x, y = [1, rows["n_factors"].max()], np.repeat(y, 2)
                    axes.plot(x, y, dashes, color=colour, linewidth=1.3)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for axes, measure in zip(grid[:, 0], measures, strict=True):
        axes.set_ylabel(measure.capitalize())
    styles = {
        label: {"color": colour, "linewidth": 4} for label, colour in zip(_CURVES.values(), COLOURS, strict=False)
    }
    legend(figure, styles | {PROTOCOLS[name]: {"color": "k", "ls": dashes} for name, dashes in _DASHES.items()})
    return figure


def _scatter(table: pd.DataFrame) -> Figure:
    contrasts = table.groupby("contrast", sort=False)
    figure, grid = panels(1, len(contrasts), 3.2)
    for axes, (contrast, rows) in zip(grid[0], contrasts, strict=True):
        for name, colour, marker in zip(contrast.split("-vs-"), COLOURS, "o^", strict=False):
            group = rows[rows["class"] == name]
            axes.plot(group["loading_1"], group["loading_2"], marker, color=colour, ms=4, alpha=0.7, label=name)
        axes.set(title=contrast, xlabel="Loading on factor 1", ylabel="Loading on factor 2")
        axes.legend()
    return figure


def _fit(table: pd.DataFrame) -> Figure:
    figure, grid = panels(1, 2, 3)
    for axes, name in zip(grid[0], ("log_likelihood", "mean_uniqueness"), strict=True):
        for k, (contrast, rows) in enumerate(table.groupby("contrast", sort=False)):
            axes.plot(rows["n_factors"], rows[name], ".-", color=COLOURS[k % len(COLOURS)], label=contrast)
        axes.set(
            xlabel="Factors", ylabel={"log_likelihood": "Log-likelihood", "mean_uniqueness": "Mean uniqueness"}[name]
        )
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.legend()
    return figure
