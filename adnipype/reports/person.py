"""One person's page: the model's verdict, and how their brain compares with the training cohort's controls."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adnipype.cohort.images import write_volume
from adnipype.cohort.names import PET
from adnipype.imaging.pet import regional_means
from adnipype.imaging.volume import Volume
from adnipype.learning.assessment import Assessment
from adnipype.learning.model import Norms, Source
from adnipype.learning.samples import PAPER_MEASURES, Voxels
from adnipype.reports.overlays import DEFICIT_Z, draw_deficit
from adnipype.reports.pages import write_page

SUFFIXES = {"page": "prediction.html", "z": "desc-z_statmap.nii.gz", "picture": "desc-z_statmap.jpg"}


class Measure(NamedTuple):
    name: str
    value: float
    expected: float
    spread: float
    z: float
    used: bool  # by the classifier


def write_person_page(assessment: Assessment, number: int, out: Path, prefix: str) -> Path:
    model, case = assessment.model, assessment.cases.each[number]
    person = assessment.cases.people.loc[number]
    age = None if np.isnan(person["age"]) else float(person["age"])
    files = {kind: out / f"{prefix}_{suffix}" for kind, suffix in SUFFIXES.items()}
    comparisons = []
    for source, X in zip(model.sources, assessment.cases.matrices, strict=True) if case.usable else ():
        comparison: dict[str, Any] = {"modality": source.modality, "controls": source.controls}
        if source.controls and source.voxels:
            comparison |= _map(source.modality, source.voxels, source.controls, X[number], age, files)
        elif source.controls:
            comparison["tables"] = _measures(source, source.controls, X[number], age)
        comparisons.append(comparison)
    return write_page(
        "person.html",
        files["page"],
        simulated=assessment.cases.simulated,
        model=model,
        case=case,
        person=person.to_dict() | {"age": age},
        row=assessment.predictions.loc[number].to_dict(),
        comparisons=comparisons,
        deficit_z=DEFICIT_Z,
        home="../" * prefix.count("/") + "report.html",
    )


def _measures(source: Source, controls: Norms, row: np.ndarray, age: float | None) -> dict[str, list[Measure]]:
    """The papers' measures as a table of NV and one of DC, and any others as one table."""
    used = np.isin(np.arange(len(row)), np.concatenate([rule.columns for rule in source.rules]))
    columns = source.features, row, *controls.expected(age), controls.z_scores(row, age), used
    measures = [Measure(*values) for values in zip(*columns, strict=True)]
    if source.features != PAPER_MEASURES:
        return {"": measures}
    return {
        kind: [each._replace(name=each.name.removesuffix(f"_{kind}")) for each in measures if each.name.endswith(kind)]
        for kind in ("nv", "dc")
    }


def _map(
    modality: str, voxels: Voxels, controls: Norms, row: np.ndarray, age: float | None, files: dict[str, Path]
) -> dict[str, Any]:
    z = controls.z_scores(row, age)
    image = Volume(voxels.image(np.nan_to_num(z)), voxels.affine)
    write_volume(image, files["z"])
    if modality != PET:
        _draw_in_own_space(image, files["picture"])
        return {"picture": files["picture"]}
    draw_deficit(image, files["picture"])

    def by_region(values: np.ndarray) -> dict[str, float]:
        known = voxels.image(np.isfinite(z)) > 0
        return regional_means(Volume(np.where(known, voxels.image(values), np.nan), voxels.affine))

    own, expected = by_region(row), by_region(controls.expected(age)[0])
    regions: dict[str, dict[str, float]] = {}
    for name in own:
        base, _, side = name.rpartition("_")
        if side in ("L", "R"):
            regions.setdefault(base, {})[side] = own[name] / expected[name] - 1
    return {"picture": files["picture"], "regions": regions}


def _draw_in_own_space(z: Volume, path: Path) -> None:
    # matplotlib is slow to import, and a raw scan needs none of it.
    from adnipype.reports.brain_maps import Layer, map_slices

    map_slices([Layer("z", z, DEFICIT_Z[0])], on_template=False).savefig(path, dpi=110)
