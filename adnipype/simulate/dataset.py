"""A simulated cohort on disk, as a BIDS data set with the truth under derivatives/truth."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from adnipype import __version__, progress
from adnipype.cohort.files import PathLike, atomic_write, write_json
from adnipype.cohort.images import write_volume
from adnipype.cohort.tables import write_table
from adnipype.errors import InputError
from adnipype.imaging.templates import SPACE, template
from adnipype.imaging.volume import Volume
from adnipype.simulate import person as model
from adnipype.simulate.person import Person, draw_person
from adnipype.simulate.phantom import phantom
from adnipype.simulate.scanner import Scan, check_voxel_size, scan_pet, scan_t1

TRUTH = Path("derivatives/truth")
_MARK = "simulated by adnipype"
_PET_SIDECAR = {
    "TracerName": "FDG",
    "TracerRadionuclide": "F18",
    "Units": "Bq/mL",
    "InjectionStart": 0,
    "ScanStart": 1800,
    "FrameTimesStart": [1800],
    "FrameDuration": [1800],
}


def simulate_cohort(
    out_dir: PathLike,
    groups: Mapping[str, int],
    *,
    modalities: Collection[str] = ("T1w", "pet"),
    atrophy: float = 0.12,
    hypometabolism: float = 0.2,
    voxel_mm: float = 1.0,
    seed: int = 0,
    nprocs: int = 1,
) -> Path:
    """Write `groups` (people by diagnosis: CN, MCI, AD) into a new or empty folder, and return it.

    `atrophy` is the fraction of temporal grey matter, and `hypometabolism` the fraction of posterior cingulate and
    parietal uptake, that an average person with AD has lost. With both at zero the groups are exchangeable.
    """
    out = Path(out_dir)
    _check(out, groups, modalities, atrophy, hypometabolism, seed)
    check_voxel_size(voxel_mm)
    diagnoses = np.random.default_rng(seed).permutation(np.repeat(list(groups), list(groups.values())))
    people = {
        f"sub-sim{number:04}": draw_person((seed, number), str(dx), atrophy=atrophy, hypometabolism=hypometabolism)
        for number, dx in enumerate(diagnoses, start=1)
    }
    settings = {
        "groups": {name: int(count) for name, count in groups.items()},
        "modalities": sorted(modalities),
        "atrophy": atrophy,
        "hypometabolism": hypometabolism,
        "voxel_mm": voxel_mm,
        "seed": seed,
    }
    _describe(out, settings)
    _write_disease_maps(out / TRUTH, atrophy, hypometabolism)

    volumes = []
    # Threads share one phantom, and the loops that take the time release the interpreter's lock.
    phantom()
    jobs = (delayed(_write_person)(out, name, person, modalities, voxel_mm) for name, person in people.items())
    with progress.task("Simulating", len(people)) as counter:
        for rows in Parallel(n_jobs=nprocs, prefer="threads", return_as="generator")(jobs):
            volumes += rows
            counter.advance()
    write_table(pd.DataFrame(volumes), out / TRUTH / "volumes.tsv")
    disease = [
        {"participant_id": name, "hypometabolism": p.hypometabolism} | {f"loss_{k}": v for k, v in p.loss.items()}
        for name, p in people.items()
    ]
    write_table(pd.DataFrame(disease), out / TRUTH / "disease.tsv")
    # Last, so that a data set with this table is whole.
    participants = [(name, p.diagnosis, p.age, p.sex, p.site) for name, p in people.items()]
    columns = ["participant_id", "diagnosis", "age", "sex", "site"]
    write_table(pd.DataFrame(participants, columns=columns), out / "participants.tsv")
    return out


def _check(
    out: Path, groups: Mapping[str, int], modalities: Collection[str], atrophy: float, hypometabolism: float, seed: int
) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists and is not an empty folder. Simulated scans go into a new one")
    if unknown := set(groups) - set(model.SEVERITY):
        raise InputError(f"Only CN, MCI and AD can be simulated, not {unknown.pop()!r}")
    if sum(groups.values()) < 1 or min(groups.values()) < 0:
        raise InputError("No group can have fewer than 0 people, and at least one person is needed")
    if not modalities or set(modalities) - {"T1w", "pet"}:
        raise InputError(f"The modalities must be a list of T1w, pet or both, not {modalities!r}")
    for name, size, limit in (("Atrophy", atrophy, 0.4), ("Hypometabolism", hypometabolism, 0.8)):
        if not 0 <= size <= limit:
            raise InputError(f"{name} is a fraction from 0 to {limit}, such as 0.1 for 10%, not {size:g}")
    if seed < 0:
        raise InputError("The seed cannot be negative")


def _describe(out: Path, settings: dict[str, Any]) -> None:
    common = {"BIDSVersion": "1.10.0", "Simulated": True, "GeneratedBy": [{"Name": "adnipype", "Version": __version__}]}
    description = {"Name": "Simulated cohort", "DatasetType": "raw", **common, "Simulation": settings}
    write_json(description, out / "dataset_description.json")
    description = {"Name": "The truth behind a simulated cohort", "DatasetType": "derivative", **common}
    write_json(description, out / TRUTH / "dataset_description.json")
    atomic_write(
        out / "README",
        "These scans and people are simulated, by adnipype, from the ICBM152 2009 template.\n"
        f"They test software, and say nothing about diagnostic accuracy. The truth is in {TRUTH.as_posix()}.\n",
    )


def _write_disease_maps(folder: Path, atrophy: float, hypometabolism: float) -> None:
    """The fractions that an average person with AD has lost, over the grey matter of the template."""
    parcels = template("parcels")
    grey = template("gm").data > 0.2
    loss_by_lobe = np.array([0, *(model.LOSS_BY_LOBE[name[0]] for name in model.LOBE_NAMES)])
    for name, by_parcel in (
        ("atrophy", atrophy * loss_by_lobe[model.LOBE_OF_PARCEL]),
        ("hypometabolism", hypometabolism * model.HYPOMETABOLISM_BY_PARCEL),
    ):
        image = Volume(by_parcel.astype(np.float32)[parcels.data] * grey, parcels.affine)
        write_volume(image, folder / f"space-{SPACE}_desc-{name}_map.nii.gz", description=_MARK)


def _write_person(
    out: Path, name: str, person: Person, modalities: Collection[str], voxel_mm: float
) -> list[dict[str, Any]]:
    """Write the person's scans, and return the true volumes in each."""

    def write(scan: Scan, folder: str, source: str, modality: str, sidecar: dict[str, Any]) -> dict[str, Any]:
        stem = Path(name, folder, source)
        write_volume(scan.image, out / f"{stem}_{modality}.nii.gz", description=_MARK)
        write_json({**sidecar, "Simulated": True}, out / f"{stem}_{modality}.json")
        write_volume(scan.truth.tissues, out / TRUTH / f"{stem}_dseg.nii.gz", description=_MARK)
        write_volume(scan.truth.lobes, out / TRUTH / f"{stem}_seg-lobes_dseg.nii.gz", description=_MARK)
        return {"participant_id": name, "modality": modality, **scan.truth.volumes_ml}

    rows = []
    if "T1w" in modalities:
        rows.append(write(scan_t1(person, voxel_mm=voxel_mm), "anat", name, "T1w", {}))
    if "pet" in modalities:
        rows.append(write(scan_pet(person), "pet", f"{name}_trc-18FFDG", "pet", _PET_SIDECAR))
    return rows
