"""Reading what an evaluation learns from: a run's outputs, a table of measures, or a folder of images."""

from collections.abc import Sequence
from pathlib import Path

from adnipype.cohort.columns import LabelOptions
from adnipype.cohort.features.folder import read_folder
from adnipype.cohort.features.measured import read_measured
from adnipype.cohort.features.table import read_measures
from adnipype.cohort.outputs import written_by
from adnipype.errors import InputError
from adnipype.learning.samples import Features
from adnipype.learning.settings import Settings


def read_features(path: Path, label_files: Sequence[Path], options: LabelOptions, settings: Settings) -> Features:
    """A run's `group/scans.tsv` keeps its diagnoses. The run's folder takes those of `label_files`, if any."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.name == "scans.tsv" and written_by(path.parent.parent) == "run":
        return read_measured(path.parent.parent, label_files, options, settings, relabel=False)
    if written_by(path) == "run":
        return read_measured(path, label_files, options, settings, relabel=bool(label_files))
    return (read_folder if path.is_dir() else read_measures)(path, label_files, options, settings)
