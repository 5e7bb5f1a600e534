"""The cohort report's figures: chosen from what the output folder holds, and saved in group/figures."""

import re
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from adnipype.cohort.files import atomic_write
from adnipype.cohort.images import read_series
from adnipype.cohort.tables import as_numbers
from adnipype.imaging.volume import Volume
from adnipype.reports import plots, words
from adnipype.reports.brain_maps import T_THRESHOLD, Layer, map_slices
from adnipype.reports.contents import Contents, read_predictions
from adnipype.reports.people import Row, Table, diagnoses_of, kept_scans, mean_and_sd

_PREFIX = "report_"
_UNINFORMATIVE = ("ICV_nv", "ICV_dc", "CSF_dc")
# Five to a row, so that each left lobe stands above its right.
_PLOTTED = [
    *(
        f"{code}_{index}"
        for index in ("nv", "dc")
        for code in ("GM", "FL", "TL", "PL", "OL", "WM", "FR", "TR", "PR", "OR")
    ),
    *(f"{code}_nv" for code in ("ventricles", "hippocampus_L", "hippocampus_R", "amygdala_L", "amygdala_R")),
]
_FACTORS_SHOWN = 2
_FEATURES_SHOWN = 8


@dataclass
class Analysis:
    """One contrast on one modality. Its rows are those of results.tsv."""

    contrast: str
    modality: str
    primary: Any
    others: list[Any]
    features: list[tuple[str, float]]
    plots: Path | None = None
    maps: Path | None = None

    @property
    def baselines(self) -> dict[str, Any]:
        return {row.method: row for row in self.others if row.role == "baseline"}

    @property
    def unflagged(self) -> Any:
        """The primary result without the flagged scans, if there were any."""
        return next((row for row in self.others if row.role == "unflagged"), None)

    @property
    def classes(self) -> list[str]:
        return self.contrast.split("-vs-")


class Morphometry(NamedTuple):
    figure: Path
    table: Table


def draw_figures(contents: Contents) -> tuple[list[Analysis], Morphometry | None]:
    """Replace the figures of any earlier report."""
    for kind in ("*_predictions.png", "*_maps.jpg", "morphometry.png"):
        for stale in (contents.group / "figures").glob(_PREFIX + kind):
            stale.unlink()
    with matplotlib.rc_context(plots.STYLE):
        return _analyses(contents), _morphometry(contents)


def _analyses(contents: Contents) -> list[Analysis]:
    if contents.results.empty:
        return []
    predictions = read_predictions(contents).groupby(["contrast", "modality", "method"], observed=True)
    analyses = []
    for (contrast, modality), results in contents.results.groupby(["contrast", "modality"], sort=False):
        selected = contents.selected[
            (contents.selected.contrast == contrast) & (contents.selected.modality == modality)
        ]
        frequencies = as_numbers(selected.frequency).nlargest(_FEATURES_SHOWN) if len(selected) else pd.Series()
        analysis = Analysis(
            contrast,
            modality,
            next(results[results.primary == "true"].itertuples()),
            list(results[results.primary != "true"].itertuples()),
            [(selected.feature[index], share) for index, share in frequencies.items() if share > 0],
        )
        baselines = {
            words.method(row): predictions.get_group((contrast, modality, name))
            for name, row in sorted(analysis.baselines.items())
        }
        primary = predictions.get_group((contrast, modality, analysis.primary.method))
        figure = plots.prediction_plots(primary, baselines, analysis.classes)
        analysis.plots = _save(figure, contents, f"{contrast}_{modality}_predictions.png")
        if layers := _layers(contents, analysis):
            figure = map_slices(layers, on_template=modality == "pet")
            analysis.maps = _save(figure, contents, f"{contrast}_{modality}_maps.jpg")
        analyses.append(analysis)
    contrasts = list(dict.fromkeys(analysis.contrast for analysis in analyses))
    return sorted(analyses, key=lambda analysis: (analysis.contrast != "CN-vs-AD", contrasts.index(analysis.contrast)))


def _layers(contents: Contents, analysis: Analysis) -> list[Layer]:
    def read(kind: str) -> list[Volume]:
        path = contents.group / "maps" / f"{analysis.contrast}_{analysis.modality}_{kind}.nii.gz"
        return read_series(path).frames if path.exists() else []

    first, last = analysis.classes[0], analysis.classes[-1]
    factors = read("factors")
    return [
        *(
            Layer(f"Group difference, |t| > {T_THRESHOLD}: blue is lower in {last} than in {first}", t, T_THRESHOLD)
            for t in read("t")
        ),
        *(Layer("Share of the folds that selected each voxel", share, signed=False) for share in read("selection")),
        *(
            Layer(f"Classifier weights: relatively low values in blue, and high ones in red, speak for {last}", w)
            for w in read("weights")
        ),
        *(Layer(f"Factor pattern {n} of {len(factors)}", f) for n, f in enumerate(factors[:_FACTORS_SHOWN], start=1)),
    ]


def _morphometry(contents: Contents) -> Morphometry | None:
    kept = kept_scans(contents)
    table = contents.morphometry
    table = table[table.prefix.isin(kept.prefix[kept.modality == "T1w"])].drop_duplicates("participant_id")
    if table.empty:
        return None
    groups = {name or words.UNLABELLED: np.flatnonzero(table.diagnosis == name) for name in diagnoses_of(table)}
    wanted = [f"{code}_{measure}" for measure in ("nv", "dc", "volume_ml") for code in words.STRUCTURES]
    wanted = [name for name in wanted if name not in _UNINFORMATIVE]
    measures = pd.DataFrame({name: as_numbers(table[name]) for name in wanted if name in table})

    rows = []
    for name, values in measures.items():
        is_volume = name.endswith("_ml")
        cells = [mean_and_sd(values.iloc[group], 1 if is_volume else 4) for group in groups.values()]
        rows.append(Row(words.feature(name) + (", mL" if is_volume else ""), cells))
    figure = plots.measures_by_group(measures[_PLOTTED], groups)
    headings = [f"{name} (n = {len(group)})" for name, group in groups.items()]
    return Morphometry(_save(figure, contents, "morphometry.png"), Table(headings, rows))


def _save(figure: Figure, contents: Contents, name: str) -> Path:
    if contents.simulated:  # a figure travels without its report
        figure.supxlabel("Simulated data", x=0.995, ha="right", fontsize=8, color="#8a4b00")
    path = contents.group / "figures" / (_PREFIX + re.sub(r"[^\w+.-]", "_", name))
    stream = BytesIO()
    figure.savefig(stream, format=path.suffix[1:], dpi=130, pil_kwargs={"quality": 90, "subsampling": 0})
    atomic_write(path, stream.getvalue())
    return path
