"""What every adnipype interface shares."""

from pathlib import Path
from typing import Any, get_args

from nipype.interfaces.base import File, SimpleInterface, traits


def algorithm_version(number: int) -> Any:
    """An input to raise whenever a step's results change. Nipype's cache and the scans' records both key on it."""
    return traits.Enum(number, usedefault=True, desc="the version of the algorithm")


def algorithm_versions(workflow: Any) -> dict[str, int]:
    """The version of each node that has one, by the node's name."""
    inputs = {name: workflow.get_node(name).inputs for name in workflow.list_node_names()}
    return {name: spec.algorithm_version for name, spec in inputs.items() if hasattr(spec, "algorithm_version")}


def required_file(description: str) -> Any:
    return File(exists=True, mandatory=True, desc=description)


def made_file(description: str) -> Any:
    return File(exists=True, desc=description)


def file_list(description: str, **metadata: Any) -> Any:
    return traits.List(File(exists=True), desc=description, **metadata)


def choice(values: Any, description: str) -> Any:
    """One of the values of a Literal type, and by default the first."""
    return traits.Enum(*get_args(values), usedefault=True, desc=description)


class Step(SimpleInterface):
    """An interface whose `_compute` writes into a folder and returns its outputs by name."""

    def _compute(self, folder: Path) -> dict[str, Any]:
        raise NotImplementedError

    def _run_interface(self, runtime: Any) -> Any:
        self._results = self._compute(Path.cwd())  # Nipype has entered `runtime.cwd`, which may be relative
        return runtime


def same(*fields: str) -> list[tuple[str, str]]:
    """Connections between outputs and inputs of the same names."""
    return [(field, field) for field in fields]


def keep_outputs(*nodes: Any) -> None:
    """Nipype deletes the files of a node that no later node reads, and does not count `outputnode` as one."""
    for node in nodes:
        node.config = {"execution": {"remove_unnecessary_outputs": False}}
