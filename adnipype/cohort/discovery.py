"""Finding the scans in a data set, a download, a plain folder or a table of paths. No voxel is read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from adnipype.cohort.adni import adni_scan
from adnipype.cohort.bids import bids_scans, bids_tables, describe_pet, is_bids
from adnipype.cohort.columns import LabelOptions, column_for, occasions, read_people_table
from adnipype.cohort.files import sidecar_of, stem
from adnipype.cohort.ids import Occasion, known_participant, label
from adnipype.cohort.names import FRAME, PET, T1, NameParts, modality_in, name_in_path
from adnipype.cohort.scan import Scan
from adnipype.cohort.tables import TABLE_SUFFIXES
from adnipype.cohort.walk import Found, single, walk
from adnipype.errors import InputError

_UNNAMED = "its name says neither T1 nor PET: say which with --modality"


def find_scans(source: Path, assumed: str, options: LabelOptions) -> tuple[list[Scan], list[pd.DataFrame]]:
    """Every image in `source`, and the tables that come with them. Images of no stated modality are `assumed`."""
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if source.is_dir() and is_bids(source):
        return list(bids_scans(source)), bids_tables(source, options)
    if source.is_dir():
        participants = source / "participants.tsv"
        tables = [read_people_table(participants, options)] if participants.exists() else []
        return _folder_scans(source, list(walk(source)), assumed), tables
    if source.suffix.lower() in TABLE_SUFFIXES:
        table = read_people_table(source, options)
        return _join_frames(list(_listed_scans(source, table, assumed, options))), [table]
    return _folder_scans(source.parent, [single(source)], assumed), []


def _folder_scans(root: Path, images: list[Found], assumed: str) -> list[Scan]:
    relative = [image.path.relative_to(root) if image.path != root else Path(root.name) for image in images]
    parts = [name_in_path(path) for path in relative]
    namesakes = defaultdict(set)
    for name, place in map(_person_and_place, parts):
        namesakes[name].add(place)
    scans = []
    for image, path, part in zip(images, relative, parts, strict=True):
        scan = adni_scan(image, path.as_posix())
        if scan is None:
            name, place = _person_and_place(part)
            # AD/01.nii and CN/01.nii are two people, and so are AD/01/pet.nii and CN/01/pet.nii.
            name = (place + name if len(namesakes[name]) > 1 else name) or label(root.name)
            participant = known_participant(path.as_posix()) or known_participant(root.name) or f"sub-{name}"
            names = [stem(path), *reversed(path.parent.parts), root.name]
            scan = _named_scan(
                image, Occasion(participant, part.session_id, part.date), path.as_posix(), names, assumed
            )
        scans.append(scan)
    return _join_frames(scans)


def _person_and_place(part: NameParts) -> tuple[str, str]:
    """The name of a path's person, and that of the folders which hold the person."""
    repeats_folder = re.search(r"\d$", part.folder) and re.match(rf"{part.folder}(?!\d)", part.own)
    return (part.folder, part.outer) if repeats_folder or not part.own else (part.own, part.outer + part.folder)


def _named_scan(image: Found, occasion: Occasion, shown: str, names: list[str], assumed: str, tracer: str = "") -> Scan:
    modality, excluded = modality_in(names)
    scan = Scan(occasion, modality, shown, image.files, image.format, excluded=excluded, error=image.error)
    if not (modality or excluded):
        oasis = T1 if occasion.person.startswith("oasis") else ""
        scan.modality = PET if image.format == "ecat" else oasis or assumed
        scan.excluded = "" if scan.modality or image.error else _UNNAMED
    if scan.modality == T1 and occasion.person.startswith("oasis"):
        name = stem(image.path)
        levels = {"masked": "t88masked", "t88": "t88", "sbj_111": "averaged", "mpr-": "raw"}
        scan.level = next((level for word, level in levels.items() if word in name), "")
    if scan.modality == PET:
        sidecar = sidecar_of(image.path)
        scan = describe_pet(scan, [sidecar] if sidecar.exists() else [], names, tracer)
    return scan


def _join_frames(scans: list[Scan]) -> list[Scan]:
    """Make one scan of the files that each hold a frame."""
    joined: dict[object, Scan] = {}
    for scan in scans:
        key: object = id(scan)
        if scan.modality == PET and scan.format != "dicom":
            frames = (scan.occasion.image_id, Path(scan.path).parent) if scan.occasion.image_id else None
            kind = Path(scan.path).suffix
            key = (scan.prefix, frames or FRAME.sub("*", scan.path), scan.level, scan.excluded, kind)
        if key in joined:
            joined[key].files += scan.files
            joined[key].timing = {}  # each frame has its own sidecar
        else:
            joined[key] = replace(scan, files=list(scan.files))
    return list(joined.values())


def _listed_scans(source: Path, table: pd.DataFrame, assumed: str, options: LabelOptions) -> Iterator[Scan]:
    paths = column_for(table, "path")
    if not paths.any():
        raise InputError(f"{source} is a table, but has no column named path that lists the scans")
    kinds, tracers = column_for(table, "modality"), column_for(table, "tracer")
    for row, occasion in occasions(table, options).items():
        if not paths[row]:
            continue
        path = source.parent / Path(paths[row]).expanduser()
        images = list(walk(path)) if path.is_dir() else [single(path)]
        if not images or not path.exists():
            images = [Found(path, [], error="no such file, or no image in the folder")]
        image = images[0]._replace(files=[file for found in images for file in found.files])
        names = [stem(path), *reversed(Path(paths[row]).parent.parts)]
        scan = None if kinds[row] else adni_scan(image, paths[row])
        if scan:
            occasion = replace(
                occasion,
                session_id=occasion.session_id or scan.occasion.session_id,
                date=occasion.date or scan.occasion.date,
            )
            scan = replace(scan, occasion=occasion)
        else:
            if occasion.date and not occasion.session_id:
                occasion = replace(occasion, session_id=f"ses-{occasion.date:%Y%m%d}")
            names = [kinds[row], *names] if kinds[row] else names
            scan = _named_scan(image, occasion, paths[row], names, assumed, tracers[row])
            if kinds[row] and not any(modality_in(names[:1])):
                scan.modality, scan.excluded = "", f"the modality {kinds[row]} is neither T1 nor PET"
        if len(images) > 1 and (scan.modality != PET or len({found.path.parent for found in images}) > 1):
            scan.error = f"the folder holds {len(images)} images: list the one to use"
        yield scan
