"""From the user's settings to the workflow for each modality."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nipype.pipeline import engine as pe

from adnipype.cohort.images import open_image
from adnipype.cohort.names import PET, T1
from adnipype.cohort.orientation import valid_axes
from adnipype.cohort.records import file_hash
from adnipype.errors import InputError, ScanError
from adnipype.interfaces.base import algorithm_versions
from adnipype.interfaces.sink import SaveOutputs
from adnipype.workflows import pet, t1

MEMORY_GB = {T1: 1.5, PET: 0.75}


@dataclass(frozen=True)
class Settings:
    """How scans are measured. None leaves the choice to the workflow."""

    segmentation: str | None = None
    pet_reference: str | None = None
    pet_template: Path | None = None
    pet_via_t1: bool | None = None
    axes: str | None = None  # of images whose header states no orientation

    def __post_init__(self) -> None:
        if self.axes and not valid_axes(self.axes):
            raise InputError(f"--orientation takes one of R or L, one of A or P and one of S or I, not {self.axes}")

    def arguments(self, modality: str) -> dict[str, Any]:
        """What the user chose, as the modality's `init_*_wf` takes it."""
        chosen: dict[str, Any] = {"segmentation": self.segmentation}
        if modality == PET:
            template = str(self.pet_template.resolve()) if self.pet_template else None
            chosen = {"reference": self.pet_reference, "template": template, "via_t1": self.pet_via_t1}
        return {name: value for name, value in chosen.items() if value is not None}


@dataclass(frozen=True)
class Recipe:
    """One modality's workflow, with all that its results depend on."""

    modality: str
    arguments: dict[str, Any]
    settings: dict[str, Any]
    versions: dict[str, Any]

    @classmethod
    def of(cls, modality: str, settings: Settings) -> "Recipe":
        factory = _factory(modality)
        defaults = {name: p.default for name, p in inspect.signature(factory).parameters.items() if name != "name"}
        arguments = settings.arguments(modality)
        return cls(modality, arguments, as_recorded(defaults | arguments), algorithm_versions(factory(**arguments)))

    @property
    def outputs(self) -> dict[str, str]:
        return pet.OUTPUTS if self.modality == PET else t1.OUTPUTS

    def workflow(self) -> pe.Workflow:
        return _factory(self.modality)(**self.arguments)

    def saving_workflow(self) -> pe.Workflow:
        """The workflow, followed by a node `save` that puts its outputs at `save.inputs.prefix`."""
        workflow = self.workflow()
        save = pe.Node(SaveOutputs(self.outputs), name="save")
        workflow.connect([(workflow.get_node("outputnode"), save, [(name, name) for name in self.outputs])])
        return workflow


def as_recorded(arguments: dict[str, Any]) -> dict[str, Any]:
    """Workflow arguments as a record holds them: a template counts by its content, not by where it is."""
    if not arguments.get("template"):
        return arguments
    try:
        open_image(arguments["template"])
    except ScanError as error:
        raise InputError(f"--pet-template: {error}") from error
    return arguments | {"template": f"sha256:{file_hash(Path(arguments['template']))}"}


def _factory(modality: str) -> Any:
    return pet.init_pet_wf if modality == PET else t1.init_t1_wf
