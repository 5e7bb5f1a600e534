"""Nipype workflows for research on computer-aided diagnosis of Alzheimer's disease."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `import adnipype` and `adnipype --help` load no heavy library.
_HOMES = {
    "FactorLoadings": "adnipype.learning.factors",
    "TTestSelector": "adnipype.learning.selection",
    "discrete_compactness": "adnipype.imaging.compactness",
}
__all__ = ["FactorLoadings", "TTestSelector", "discrete_compactness"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
