"""Reading what a saved model is to judge: measured scans, a table of measures, or images already in one space."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from adnipype.cohort.columns import LabelOptions, named_column, read_people_table
from adnipype.cohort.features.folder import MIN_LIKENESS, without_spm_prefix
from adnipype.cohort.features.people import describe_rows
from adnipype.cohort.features.stack import read_stack
from adnipype.cohort.features.table import is_simulated_table
from adnipype.cohort.labels import read_label_tables
from adnipype.cohort.names import PET
from adnipype.cohort.outputs import comes_from_simulation
from adnipype.cohort.records import Record
from adnipype.cohort.study import Study, StudyOptions
from adnipype.cohort.summary import morphometry_table, scans_table
from adnipype.cohort.tables import MISSING_CODES, as_numbers, numbers_or_none, read_table, write_table
from adnipype.cohort.walk import single, walk
from adnipype.errors import InputError
from adnipype.imaging.volume import Grid
from adnipype.learning.assessment import Case, Cases
from adnipype.learning.model import Model, Source
from adnipype.learning.samples import Voxels


def table_cases(path: Path, source: Source, options: StudyOptions) -> Cases:
    table = read_people_table(path, options.label_options)
    if table.empty:
        raise InputError(f"{path} has no rows")
    labels = read_label_tables(options.labels, options.label_options, own_tables=[table])
    people = describe_rows(table, labels, options.label_options)
    columns = {name: named_column(table, name) for name in source.features}
    # A table of a few rows cannot show that -1 and -4 are codes for a missing value, but the training cohort can.
    positive = dict(zip(source.features, source.everyone.mean > 3 * source.everyone.spread, strict=True))
    measures = {name: _numbers(table[column], positive[name]) for name, column in columns.items() if column}
    X = source.matrix(pd.DataFrame(measures, index=table.index))
    return Cases(
        people,
        [Case(f"{path.name}, row {row}") for row in table.index],
        [X],
        labels.notices,
        is_simulated_table(path, table),
    )


def image_cases(path: Path, model: Model, options: StudyOptions) -> Cases:
    """In a folder, the images that count are those named as in training."""
    (source,), pattern = model.sources, model.settings["pattern"]
    assert source.voxels is not None
    folder = path if path.is_dir() else path.parent
    paths = [found.path for found in (walk(path) if path.is_dir() else [single(path)]) if found.format == "image"]
    if not (paths := [image for image in paths if fnmatchcase(image.name, pattern) or not path.is_dir()]):
        raise InputError(f"{path} holds no NIfTI, Analyze or MGZ image named like {pattern!r}, as in training")
    own = [read_people_table(file, options.label_options) for file in [folder / "participants.tsv"] if file.exists()]
    labels = read_label_tables(options.labels, options.label_options, own_tables=own)
    names = [image.relative_to(folder).as_posix() for image in paths]
    table = pd.DataFrame({"path": [without_spm_prefix(name, labels) for name in names]}, dtype=object)
    X, problems = _images(paths, source.voxels, scale=source.preprocessing["scaling"] == "brightest")
    typical = source.voxels.image(np.nan_to_num(source.everyone.mean)).ravel()
    cases = []
    for name, row, problem in zip(names, X, problems, strict=True):
        with np.errstate(invalid="ignore", divide="ignore"):
            likeness = np.corrcoef(typical, np.nan_to_num(row))[0, 1]
        if not problem and not likeness >= MIN_LIKENESS:
            problem = "it is unlike the training images, so it is of another kind or in another space"
        cases.append(Case(name, "failed", [problem]) if problem else Case(name))
    people = describe_rows(table, labels, options.label_options)
    return Cases(people, cases, [X[:, source.voxels.indices]], labels.notices, comes_from_simulation(path))


def measured_cases(study: Study, records: Mapping[str, Record], out: Path, model: Model) -> Cases:
    """A case for each scan of the model's first modality, and one for each person who has no such scan."""
    table = read_table(write_table(scans_table(study, records), out / "scans.tsv")).reset_index(drop=True)
    leading = table["modality"] == model.sources[0].modality
    wanted = (leading | (table["modality"] == "")) & (table["status"] != "excluded")
    others = table[~table["participant_id"].isin(table["participant_id"][wanted])]
    others = others.iloc[np.argsort(~leading[others.index].to_numpy(), kind="stable")]
    table = table.loc[sorted([*table.index[wanted], *others.drop_duplicates("participant_id").index])]

    kept = {scan.prefix: scan for scan in study.kept}
    measures = morphometry_table(study, records, out).set_index("prefix")
    matrices = [np.full((len(table), len(s.everyone.mean)), np.nan, s.everyone.mean.dtype) for s in model.sources]
    cases = []
    for number, row in enumerate(table.itertuples()):
        cases.append(case := Case(row.path, row.status, [row.reason] if row.reason else []))
        if row.prefix not in records:
            continue
        for source, X, prefix in zip(model.sources, matrices, (row.prefix, row.paired_t1), strict=False):
            scan, record = kept[prefix], records[prefix]
            case.notes += record.notes
            case.fingerprints.append(record.input_hash)
            if "overlay" in record.outputs:
                case.overlays[scan.modality] = record.file(out / scan.prefix, "overlay")
            if prefix != row.prefix and record.status != "ok":
                case.mark(record.status, f"its T1, {scan.path}: {'; '.join(record.reasons)}")
            if record.usable and source.voxels is not None and scan.modality == PET:
                images, (problem,) = _images([record.file(out / scan.prefix, "preproc")], source.voxels, scale=False)
                X[number] = images[0, source.voxels.indices]
                if problem:
                    case.mark("failed", f"an output has been damaged: {problem}. Delete it and predict again")
            elif record.usable:
                X[number] = source.matrix(measures.loc[[prefix]])[0]
    return Cases(describe_rows(table, None, LabelOptions()), cases, matrices, study.notices, study.simulated)


def _numbers(column: pd.Series, positive: bool) -> pd.Series:
    numbers = numbers_or_none(column)
    numbers = as_numbers(column) if numbers is None else numbers  # which names the first word
    return numbers.mask(numbers.isin(MISSING_CODES) & positive)


def _images(paths: list[Path], voxels: Voxels, *, scale: bool) -> tuple[np.ndarray, list[str]]:
    """Whole images on the model's grid, read as in training."""
    stack = read_stack(paths, scale=scale, grid=Grid(voxels.shape, voxels.affine), keep_dim=True)
    return stack.X, stack.problems
