"""From keywords, named as the command line's options are, to the settings of each part of a job."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import msgspec

from adnipype.errors import InputError


def sort_options(options: Mapping[str, Any], *kinds: type, refused: Sequence[str] = ()) -> list[Any]:
    """An instance of each dataclass in `kinds`, which takes the options that its fields, or theirs, name.

    An option that is None keeps its default. One that nothing takes, or that is `refused`, is an error.
    """
    known = [name for kind in kinds for name in _names(kind) if name not in refused]
    for name in options.keys() - known:
        hint = "".join(f". Did you mean {match}?" for match in get_close_matches(name, known, 1))
        raise InputError(f"this job has no option named {name}{hint}")
    return [_build(kind, options) for kind in kinds]


def checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as the type `kind`. One text or path stands for a list of one, and numpy's numbers for Python's."""
    is_list = any(
        get_origin(each) in (Sequence, tuple) for each in (get_args(kind) if type(kind) is UnionType else [kind])
    )
    try:
        plain = msgspec.to_builtins(value, enc_hook=_plain)
        return msgspec.convert([plain] if is_list and isinstance(plain, str) else plain, kind, dec_hook=_path)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"{name}={value!r} cannot be used: {error}") from error


def _names(kind: Any) -> list[str]:
    return [name for f in fields(kind) for name in (_names(f.type) if is_dataclass(f.type) else [f.name])]


def _build(kind: Any, options: Mapping[str, Any]) -> Any:
    values = {}
    for field in fields(kind):
        if is_dataclass(field.type):
            values[field.name] = _build(field.type, options)
        elif options.get(field.name) is not None:
            values[field.name] = checked(field.name, options[field.name], field.type)
    return kind(**values)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _path(_: type, text: Any) -> Path:
    return Path(text)
