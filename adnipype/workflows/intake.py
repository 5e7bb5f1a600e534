"""Bringing new data to a saved model. Raw scans go through the workflows, and the settings, that its cohort did."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from adnipype.cohort.columns import named_column, read_people_table
from adnipype.cohort.features.cases import image_cases, measured_cases, table_cases
from adnipype.cohort.names import PET, T1
from adnipype.cohort.outputs import claim_output, written_by
from adnipype.cohort.study import Study, StudyOptions, read_study
from adnipype.cohort.tables import TABLE_SUFFIXES
from adnipype.errors import InputError
from adnipype.learning.assessment import Cases
from adnipype.learning.model import Model
from adnipype.reports.words import MODALITIES
from adnipype.workflows.job import Job, run_job
from adnipype.workflows.participant import Ended, measure_scans, run_here
from adnipype.workflows.recipes import Measurement, Recipe, as_recorded
from adnipype.workflows.resources import Resources

Preprocessing = Mapping[str, Mapping[str, Any]]  # "settings" and "versions"


@dataclass(frozen=True)
class Options:
    """What the model cannot say. The command line has options of the same names."""

    study: StudyOptions = field(default_factory=StudyOptions)
    age: float | None = None  # of a single person
    pet_template: Path | None = None
    orientation: str | None = None
    allow_other_versions: bool = False
    resources: Resources = field(default_factory=Resources)


def read_cases(model: Model, path: Path, out: Path, options: Options) -> Cases:
    """Claims `out`, and measures raw scans into it."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if options.age is not None and not 0 < options.age < 120:
        raise InputError(f"--age is in years, not {options.age:g}")
    if {"sMCI", "pMCI"} & {name for group in model.contrast.groups for name in group}:
        split = replace(options.study.label_options, split_mci=True)
        options = replace(options, study=replace(options.study, label_options=split))
    if written_by(path):
        raise InputError(f"{path} holds adnipype's outputs. Give the raw scans, or a run's group/morphometry.tsv")
    is_table = path.suffix.lower() in TABLE_SUFFIXES and path.is_file()
    if model.modality == "table" and not is_table:
        raise InputError(f"This model learned from a table of measures, and {path} is not a CSV, TSV or xlsx table")
    if model.modality == "images" and is_table:
        raise InputError("This model learned from images already in one space, and cannot read a table")
    if model.modality in ("table", "images") or (
        model.modality == T1 and is_table and _has_measures(path, model, options)
    ):
        cases = _read_as_given(model, path, options)
        _check_one_person(options, set(cases.people["participant_id"]))
        claim_output(out, "predict", inputs=[path], simulated=cases.simulated or model.simulated)
    else:
        cases = _measure(model, path, out, options)
    if options.age is not None:
        cases.people["age"] = options.age
    return cases


def _has_measures(path: Path, model: Model, options: Options) -> bool:
    table = read_people_table(path, options.study.label_options)
    return any(named_column(table, name) for name in model.sources[0].features)


def _check_one_person(options: Options, people: set[str]) -> None:
    if options.age is not None and len(people) > 1:
        raise InputError(f"--age is for one person, and there are {len(people)}. Give a table with an age column")


def _read_as_given(model: Model, path: Path, options: Options) -> Cases:
    study = options.study
    if study.participant_label or study.prefer or study.level or options.pet_template or options.orientation:
        raise InputError("The options that choose or measure scans are for raw scans, and this input is not")
    if model.modality == "images":
        return image_cases(path, model, study)
    cases = table_cases(path, model.sources[0], study)
    if model.modality == T1:
        run_file = path.with_name("run.json")
        run = json.loads(run_file.read_bytes()) if written_by(path.parent.parent) == "run" and run_file.exists() else {}
        if T1 not in run.get("settings", {}):
            cases.flag_all("the table does not say whether its scans were measured as in training")
        elif doubt := _compare(
            T1, model.sources[0].preprocessing, {key: run[key][T1] for key in ("settings", "versions")}, options
        ):
            cases.flag_all(doubt)
    return cases


def _measure(model: Model, path: Path, out: Path, options: Options) -> Cases:
    trained = {source.modality: source.preprocessing for source in model.sources}
    if "through" in trained.get(PET, {}):
        trained.setdefault(T1, trained[PET]["through"])
    measurement = _measurement(trained, options)
    study = _read_study(path, list(trained), options.study)
    _check_one_person(options, {scan.occasion.participant_id for scan in study.scans})
    measurement.programs()  # a missing SPM stops the job before any folder is made
    claim_output(out, "predict", inputs=[path], simulated=study.simulated or model.simulated)
    doubts = [_compare(name, made, vars(Recipe.of(name, measurement, out)), options) for name, made in trained.items()]
    records = measure_scans(study.scans, out, measurement, options.resources, _execute)
    cases = measured_cases(study, records, out, model)
    for doubt in filter(None, doubts):
        cases.flag_all(doubt)
    return cases


def _measurement(trained: Mapping[str, Preprocessing], options: Options) -> Measurement:
    used = {name: value for made in trained.values() for name, value in made["settings"].items()}
    given = as_recorded({"template": options.pet_template})["template"]
    if given != used.get("template"):
        if given is None:
            raise InputError("This model's scans were normalized to your own template: give it with --pet-template")
        raise InputError(
            f"--pet-template: {options.pet_template} is not the template that this model was trained with"
            + ("" if used.get("template") else ". Leave the option out")
        )
    return Measurement(
        segmentation=used.get("segmentation"),
        pet_reference=used.get("reference"),
        pet_template=options.pet_template,
        pet_via_t1=used.get("via_t1"),
        orientation=options.orientation,
        engine=used.get("engine"),
    )


def _compare(modality: str, trained: Preprocessing, now: Preprocessing, options: Options) -> str:
    """Raises InputError unless the preprocessing is that of training. Returns a doubt where the user allows one."""

    def differences(key: str) -> str:
        before, after = trained[key], now[key]
        names = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
        return ", ".join(
            f"{name} {before.get(name, 'none')} in training, {after.get(name, 'none')} now" for name in names
        )

    if settings := differences("settings"):
        raise InputError(f"The {MODALITIES[modality]} settings are not those of training: {settings}")
    if (versions := differences("versions")) and not options.allow_other_versions:
        raise InputError(
            f"The model's {MODALITIES[modality]} scans were measured by other versions of the algorithms ({versions}). "
            "Train it again, or install the release that made it. --allow-other-versions predicts anyway, with a flag"
        )
    return versions and f"it was measured by other versions of the algorithms than the training scans ({versions})"


def _read_study(path: Path, modalities: list[str], options: StudyOptions) -> Study:
    """The study, with all excluded that the model cannot use."""
    only: Any = modalities[0] if len(modalities) == 1 else None
    reads = " with ".join(MODALITIES[name] for name in modalities)
    if options.modality not in (None, only):
        raise InputError(f"--modality {options.modality}: this model reads {reads}")
    study = read_study(path, replace(options, modality=only))
    partners = {scan.paired_t1 for scan in study.kept}
    for scan in study.scans:
        if scan.modality and scan.modality not in modalities:
            scan.excluded = f"it is {MODALITIES[scan.modality]}, and the model reads {reads}"
        elif not only and not scan.excluded and scan.modality and not scan.paired_t1 and scan.prefix not in partners:
            scan.excluded = (
                f"the model reads {reads}, and this scan has no partner within {options.label_options.window_days} days"
            )
    return study


def _execute(jobs: list[Job], resources: Resources, ended: Ended) -> None:
    """One person's scans are measured in this process, since starting a worker takes longer than a PET does."""
    if len({job.scan.occasion.person for job in jobs}) > 1:
        run_here(jobs, resources, ended)
        return
    with threadpool_limits(1):  # as in a worker, so that the sums are the same
        for job in jobs:
            ended(job, run_job(job))
