"""The group level's footing: the scans' records, the tables made from them, and whether all is already done."""

import json
import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from adnipype import __version__
from adnipype.cohort.files import PARTIAL_SUFFIX, write_json
from adnipype.cohort.ids import person_key
from adnipype.cohort.names import PET, T1
from adnipype.cohort.outputs import PRIVATE, locked
from adnipype.cohort.records import Record, digest, read_record
from adnipype.cohort.study import Study
from adnipype.cohort.summary import morphometry_table, scans_table
from adnipype.cohort.tables import format_table, read_table, write_table
from adnipype.errors import InputError
from adnipype.progress import say
from adnipype.workflows.recipes import Measurement, as_recorded, code_digest

EARLIER = "earlier"  # in OUT: results that a later evaluation has replaced


def current_records(study: Study, out: Path, measurement: Measurement) -> dict[str, Record]:
    """Each kept scan's record. One that is missing or out of date counts as failed.

    The settings are taken from the records, which must agree with each other and with any that the user gave.
    """
    records: dict[str, Record] = {}
    for scan in sorted(study.kept, key=lambda scan: scan.modality != T1):
        record = read_record(out / scan.prefix)
        current = record and (record.retry or (record.is_whole(out / scan.prefix) and record.is_of(scan)))
        if record and record.t1_fingerprint and not record.retry:
            current = (
                current and scan.paired_t1 in records and records[scan.paired_t1].fingerprint == record.t1_fingerprint
            )
        if not (record and current):
            reason = "changed since it was measured" if record else "not measured"
            record = Record({}, {}, reasons=[scan.error or f"{reason}: run the participant level"])
        records[scan.prefix] = record
    if not any(record.settings for record in records.values()):
        raise InputError(f"{out} holds no measurements of these scans. Run the participant level first")
    for modality in (T1, PET):
        _check_alike(modality, _usable(study, records, modality), as_recorded(measurement.arguments(modality)))
    return records


def update_group(
    study: Study, records: dict[str, Record], out: Path, evaluation: Any, evaluate: Callable[[], None]
) -> bool:
    """Write the cohort's tables and call `evaluate`, unless nothing has changed. Returns whether it did.

    `evaluation` is all else that the results depend on. Earlier results and models are kept in `out`/earlier.
    """
    scans = scans_table(study, records)
    measured = {prefix: record.fingerprint for prefix, record in records.items()}
    fingerprint = digest([format_table(scans), measured, study.notices, evaluation, code_digest()])
    state_file = out / PRIVATE / "group.json"
    with locked(out, "group"):
        present = _group_files(out)
        state = json.loads(state_file.read_bytes()) if state_file.exists() else {"outputs": present}
        if state.get("fingerprint") == fingerprint and state["outputs"].items() <= present.items():
            return False
        unfinished = "theirs" in state
        has_models = any(name.startswith("group/models/") for name in present)
        if present and not unfinished and (has_models or not state_file.exists()):
            say(f"The earlier results and models are kept in {_keep(out, present)}")
        # Results of other scans or settings must not stay beside the new tables, but what the user put here does.
        theirs = state.get("theirs", sorted(present.keys() - state["outputs"].keys()))
        write_json({"theirs": theirs, "outputs": {}}, state_file)
        for name in present.keys() - theirs:
            (out / name).unlink()
        for partial in out.rglob(f".*report.html.*{PARTIAL_SUFFIX}"):
            partial.unlink()

        write_table(scans, out / "group" / "scans.tsv")
        write_table(morphometry_table(study, records, out), out / "group" / "morphometry.tsv")
        examples = {kind: usable[0] for kind in (T1, PET) if (usable := _usable(study, records, kind))}
        summary = {
            "version": __version__,
            "settings": {modality: record.settings for modality, record in examples.items()},
            "versions": {modality: record.versions for modality, record in examples.items()},
            "notices": study.notices,
        }
        write_json(summary, out / "group" / "run.json")
        evaluate()
        outputs = {name: size for name, size in _group_files(out).items() if name not in theirs}
        write_json({"fingerprint": fingerprint, "outputs": outputs}, state_file)
    return True


def covers_others(study: Study, out: Path) -> bool:
    """Whether the cohort's tables in `out` hold anyone who is not in `study`."""
    if not (listed := out / "group" / "scans.tsv").exists():
        return False
    people = set(map(person_key, read_table(listed)["participant_id"]))
    return bool(people - {scan.occasion.person for scan in study.scans})


def _keep(out: Path, names: Iterable[str]) -> Path:
    """Copy the group's files to the next numbered folder, which appears whole or not at all."""
    partial = out / EARLIER / PARTIAL_SUFFIX
    shutil.rmtree(partial, ignore_errors=True)
    for name in names:
        (partial / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(out / name, partial / name)
    numbers = [int(folder.name) for folder in partial.parent.iterdir() if folder.name.isdecimal()]
    return partial.rename(partial.with_name(str(max(numbers, default=0) + 1)))


def _usable(study: Study, records: dict[str, Record], modality: str) -> list[Record]:
    return [records[scan.prefix] for scan in study.kept if scan.modality == modality and records[scan.prefix].usable]


def _check_alike(modality: str, records: list[Record], asked: dict[str, Any]) -> None:
    recipes = [record.settings | record.versions for record in records]
    for name in sorted({name for recipe in recipes for name in recipe}):
        values = Counter(str(recipe.get(name)) for recipe in recipes)
        if len(values) > 1 or (name in asked and str(asked[name]) not in values):
            found = ", ".join(f"{count} with {value}" for value, count in sorted(values.items()))
            wanted = f", not {asked[name]} as asked" if len(values) == 1 else ", and must not meet in one table"
            raise InputError(
                f"the {modality} scans were measured with {'another' if len(values) == 1 else 'different'} {name} "
                f"({found}){wanted}. Run the participant level for everyone with the same options"
            )


def _group_files(out: Path) -> dict[str, int]:
    files = filter(Path.is_file, [out / "report.html", *(out / "group").rglob("*")])
    return {path.relative_to(out).as_posix(): path.stat().st_size for path in files}
