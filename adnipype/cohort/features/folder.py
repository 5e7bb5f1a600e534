"""A folder of images that are already in one space: PET, or grey-matter maps from SPM, CAT12 or Clinica."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from adnipype.cohort.columns import LabelOptions, read_people_table
from adnipype.cohort.features.covariates import read_covariates
from adnipype.cohort.features.people import describe_rows
from adnipype.cohort.features.stack import Stack, read_stack
from adnipype.cohort.files import stem
from adnipype.cohort.ids import known_participant
from adnipype.cohort.labels import Labels, read_label_tables
from adnipype.cohort.outputs import comes_from_simulation
from adnipype.cohort.walk import walk
from adnipype.errors import InputError
from adnipype.learning.samples import Features, Samples, fingerprint
from adnipype.learning.settings import Settings

# Tissue maps and uptake ratios, whose scale means something already.
_SCALED = re.compile(r"^s?\d*(m0?)?wr?[cp][123]|gr[ae]y_?matter|probseg|(?<![a-z])gm(?![a-z])|suvr", re.IGNORECASE)
_SPM_PREFIX = re.compile(r"s?\d*m?0?w?r?([cp][123])?_?")
_REPEAT = re.compile(r"_run-\d+|_\d{17}(_\d+)?_S\d+_I\d+")
MIN_LIKENESS = 0.5


def read_folder(folder: Path, label_files: Sequence[Path], options: LabelOptions, settings: Settings) -> Features:
    paths = [found.path for found in walk(folder) if found.format == "image"]
    if not (paths := [path for path in paths if fnmatchcase(path.name, settings.pattern)]):
        raise InputError(f"{folder} holds no NIfTI, Analyze or MGZ image named like {settings.pattern!r}")
    label_files = label_files or [path for path in [folder / "participants.tsv"] if path.exists()]
    if not label_files:
        raise InputError(f"The images in {folder} need diagnoses: give a table of them with --labels")
    labels = read_label_tables(label_files, options)
    names = [path.relative_to(folder).as_posix() for path in paths]
    table = pd.DataFrame({"path": [without_spm_prefix(name, labels) for name in names]}, dtype=object)
    scans = describe_rows(table, labels, options)
    others = [read_people_table(file, options) for file in label_files]
    covariates = read_covariates(scans, table, others, options, settings)

    scaling = settings.scaling or _scaling_by_name(paths)
    stack = read_stack(paths, scale=scaling == "brightest")
    problems = [problem or odd for problem, odd in zip(stack.problems, _misplaced(stack), strict=True)]
    scans = scans.assign(name=pd.Series(names), problem=pd.Series(problems), divisor=pd.Series(stack.divisors))
    _refuse_mixed_kinds(scans[(scans["problem"] == "") & (scans["diagnosis"] != "")], stack)
    sizes = " x ".join(f"{size:g}" for size in np.linalg.norm(stack.voxels.affine[:3, :3], axis=0).round(2))
    scaled = "each divided by its brightest 0.1%" if scaling == "brightest" else "with their values as they are"
    note = f"{len(paths)} images were read on a grid of {sizes} mm, {scaled} (--scaling)."
    samples = Samples(
        "images",
        stack.X,
        scans,
        voxels=stack.voxels,
        peaks=stack.peaks,
        covariates=covariates,
        preprocessing={"scaling": scaling},
    )
    return Features([samples], [*labels.notices, note], comes_from_simulation(folder))


def without_spm_prefix(name: str, labels: Labels) -> str:
    """`swP01.nii` is P01's image, unless the labels know somebody called swP01."""
    path = Path(name)
    prefix = _SPM_PREFIX.match(path.name)
    for start in range(prefix.end() + 1 if prefix else 0):
        candidate = path.with_name(path.name[start:]).as_posix()
        if known_participant(candidate):
            return candidate
        if re.sub(r"[\W_]+", "", stem(Path(candidate))).lower() in labels.people:
            return candidate
    return name


def _scaling_by_name(paths: Sequence[Path]) -> str:
    scaled = [path.name for path in paths if _SCALED.search(path.name)]
    if 0 < len(scaled) < len(paths):
        other = next(path.name for path in paths if path.name not in scaled)
        raise InputError(
            f"The folder mixes tissue maps or uptake ratios ({scaled[0]}) with other images ({other}). "
            "Choose one kind with --pattern, or say with --scaling that they are alike"
        )
    return "none" if scaled else "brightest"


def _misplaced(stack: Stack) -> list[str]:
    """A problem for each image that is unlike the typical one, as an image in another space is."""
    readable = np.flatnonzero([not problem for problem in stack.problems])
    sample = readable[:: max(1, len(readable) // 50)]
    typical = np.median(np.nan_to_num(stack.X[sample] / stack.peaks[sample, None]), axis=0)
    typical = stack.voxels.image(typical).ravel()
    likeness = np.ones(len(stack.X))
    with np.errstate(invalid="ignore", divide="ignore"):
        for row in readable:
            likeness[row] = np.corrcoef(typical, stack.voxels.image(np.nan_to_num(stack.X[row])).ravel())[0, 1]
    limit = MIN_LIKENESS * np.median(likeness[readable])
    problem = "it is unlike the other images, so it is of another kind or in another space"
    return [problem if value < limit else "" for value in likeness]


def _refuse_mixed_kinds(scans: pd.DataFrame, stack: Stack) -> None:
    """Two different images of one visit, such as grey and white matter, leave no way to tell which is meant."""
    for (person, *_), visit in scans.groupby(["participant_id", "session_id", "date"], dropna=False):
        kinds = {fingerprint(stack.X[row]): name for row, name in visit["name"].items()} if len(visit) > 1 else {}
        if len({_REPEAT.sub("", Path(name).name) for name in kinds.values()}) > 1:
            first, second = list(kinds.values())[:2]
            raise InputError(f"{first} and {second} are both of one visit of {person}. Choose a kind with --pattern")
