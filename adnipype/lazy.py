"""Public names that are imported on first use, so that no one waits for a library they do not need."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(package: str, **modules: list[str]) -> tuple[list[str], Callable[[str], Any]]:
    """A package's `__all__` and `__getattr__`, from the names that each of its modules holds."""
    homes = {name: f"{package}.{module}" for module, names in modules.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes[name]), name)

    return sorted(homes), find
