"""From the user's choices to the workflow for each modality."""

import inspect
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import adnipype
from adnipype.choices import Engine, Reference, Segmentation
from adnipype.cohort.files import write_json
from adnipype.cohort.images import open_image
from adnipype.cohort.names import PET, T1
from adnipype.cohort.orientation import valid_axes
from adnipype.cohort.outputs import PRIVATE
from adnipype.cohort.records import digest, file_hash
from adnipype.errors import InputError, ScanError

# With SPM, a worker waits beside a second process, which takes 2 GB to segment a 0.7 mm scan.
_MEMORY_GB = {"native": {T1: 1.5, PET: 0.75}, "spm": {T1: 3.5, PET: 1.5}}


@dataclass(frozen=True)
class Measurement:
    """How scans are measured. None leaves the choice to the workflow."""

    engine: Engine | None = None
    segmentation: Segmentation | None = None
    pet_reference: Reference | None = None
    pet_template: Path | None = None
    pet_via_t1: bool | None = None
    orientation: str | None = None  # of images whose header states none

    def __post_init__(self) -> None:
        if self.axes and not valid_axes(self.axes):
            raise InputError(f"--orientation takes one of R or L, one of A or P and one of S or I, not {self.axes}")

    @property
    def axes(self) -> str | None:
        return self.orientation and self.orientation.upper()

    def arguments(self, modality: str) -> dict[str, Any]:
        """What the user chose, as the modality's `init_*_wf` takes it."""
        chosen: dict[str, Any] = {"segmentation": self.segmentation}
        if modality == PET:
            template = str(self.pet_template.resolve()) if self.pet_template else None
            chosen = {"reference": self.pet_reference, "template": template, "via_t1": self.pet_via_t1}
        return {name: value for name, value in (chosen | {"engine": self.engine}).items() if value is not None}

    def memory_gb(self, modality: str) -> float:
        """What a worker needs."""
        return _MEMORY_GB[self.engine or "native"][modality]

    def programs(self) -> dict[str, str]:
        """The release of each outside program that measures. Raises InputError if one does not start."""
        if self.engine != "spm":
            return {}
        from adnipype.interfaces.spm.session import require_spm

        return {"spm": require_spm()}


@dataclass(frozen=True)
class Recipe:
    """One modality's workflow, with all that its results depend on."""

    modality: str
    arguments: dict[str, Any]
    memory_gb: float
    settings: dict[str, Any]
    versions: dict[str, Any]
    outputs: dict[str, str]  # file-name endings, by output

    @classmethod
    def of(cls, modality: str, measurement: Measurement, out: Path) -> "Recipe":
        """The recipe is kept in `out`, so that a rerun with nothing to do loads neither Nipype nor numba."""
        arguments, programs = measurement.arguments(modality), measurement.programs()
        saved = out / PRIVATE / f"recipe_{modality}.json"
        key = digest([as_recorded(arguments), code_digest(), programs])
        if saved.exists() and (facts := json.loads(saved.read_bytes()).get(key)):
            return cls(modality, arguments, measurement.memory_gb(modality), **facts)
        from adnipype.interfaces.base import algorithm_versions
        from adnipype.reports.graph import record_workflow

        factory, outputs = _factory(modality)
        workflow = factory(**arguments)
        defaults = {name: p.default for name, p in inspect.signature(factory).parameters.items() if name != "name"}
        facts = {"settings": as_recorded(defaults | arguments), "versions": algorithm_versions(workflow) | programs}
        record_workflow(workflow, out)
        write_json({key: facts | {"outputs": outputs}}, saved)
        return cls(modality, arguments, measurement.memory_gb(modality), **facts, outputs=outputs)

    def saving_workflow(self) -> Any:
        """The workflow, followed by a node `save` that puts its outputs at `save.inputs.prefix`."""
        from nipype import Node

        from adnipype.interfaces.sink import SaveOutputs

        workflow = _factory(self.modality)[0](**self.arguments)
        save = Node(SaveOutputs(self.outputs), name="save")
        workflow.connect([(workflow.get_node("outputnode"), save, [(name, name) for name in self.outputs])])
        return workflow


def code_digest() -> str:
    """Changes with any upgrade of adnipype."""
    return digest([file_hash(path) for path in sorted(Path(adnipype.__file__).parent.rglob("*.py"))])


def as_recorded(arguments: dict[str, Any]) -> dict[str, Any]:
    """Workflow arguments as a record holds them: a template counts by its content, not by where it is."""
    if not arguments.get("template"):
        return arguments
    try:
        open_image(arguments["template"])
    except ScanError as error:
        raise InputError(f"--pet-template: {error}") from error
    return arguments | {"template": f"sha256:{file_hash(Path(arguments['template']))}"}


def _factory(modality: str) -> tuple[Any, dict[str, str]]:
    from adnipype.workflows import pet, t1

    return (pet.init_pet_wf, pet.OUTPUTS) if modality == PET else (t1.init_t1_wf, t1.OUTPUTS)
