"""Model files: a zip archive of `model.json` and `.npy` arrays. Loading one runs no code from it."""

import io
import json
import os
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from adnipype.errors import InputError
from adnipype.learning.adjustment import Adjustment
from adnipype.learning.classifiers import Linear, Quadratic, Radial
from adnipype.learning.contrasts import Contrast
from adnipype.learning.model import Model, Norms, Source
from adnipype.learning.samples import Voxels
from adnipype.learning.training import Rule

SUFFIX = ".adnipype"
# The names and fields of these classes are the file format. Changing one takes a new version, and a reader for the old.
FORMAT_VERSION = 1
_CLASSES = {
    kind.__name__: kind
    for kind in (Model, Contrast, Source, Norms, Voxels, Rule, Adjustment, Linear, Quadratic, Radial)
}
_FORMAT = "adnipype model"
_MAX_BYTES = 2**30


def model_bytes(model: Model) -> bytes:
    """The same model always gives the same bytes."""
    arrays: dict[str, bytes] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name, stream = f"{len(arrays)}.npy", io.BytesIO()
            np.save(stream, np.ascontiguousarray(value), allow_pickle=False)
            arrays[name] = stream.getvalue()
            return {"@array": name}
        if is_dataclass(value):
            return {"@class": type(value).__name__} | {f.name: encode(getattr(value, f.name)) for f in fields(value)}
        if isinstance(value, dict):
            return {key: encode(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return [encode(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    header = json.dumps({"format": _FORMAT, "format_version": FORMAT_VERSION, "model": encode(model)}, indent=1)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in {"model.json": header.encode(), **arrays}.items():
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED, compresslevel=1)
    return content.getvalue()


def load_model(path: str | os.PathLike[str]) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise ValueError("it unpacks to over 1 GB")
            header = json.loads(archive.read("model.json"))
            if header["format"] != _FORMAT:
                raise ValueError("its format has another name")
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format {header['format_version']}, and this adnipype reads up to "
                    f"{FORMAT_VERSION}: upgrade adnipype"
                )
            model = _decode(header["model"], archive)
        _check(model)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from error
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),  # what zipfile raises on a damaged archive
        *(LookupError, ValueError, TypeError, AttributeError),
    ) as error:
        raise InputError(f"{path} is damaged, or is not an adnipype model: {error}") from error
    return model


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "@array" in value:  # reading a member to its end checks its CRC
        return np.load(io.BytesIO(archive.read(value["@array"])), allow_pickle=False)
    items = {key: _decode(item, archive) for key, item in value.items() if key != "@class"}
    if "@class" not in value:
        return items
    return _CLASSES[value["@class"]](**{key: _as_tuples(item) for key, item in items.items()})


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _check(model: Model) -> None:
    """The compiled loops trust their indices, so those are checked before a trial prediction."""
    for source in model.sources:
        n_features = len(source.features) if source.voxels is None else len(source.voxels.indices)
        if len(source.rules) != len(model.contrast.pairs):
            raise ValueError("it does not have one rule for each pair of classes")
        for rule in source.rules:
            inside = np.isin(rule.columns, np.arange(n_features)).all() and rule.columns.dtype.kind == "i"
            if not inside or rule.columns.ndim != 1 or rule.fill.shape != rule.columns.shape:
                raise ValueError("a rule reads features that the model does not have")
            block = rule.fill[None] if rule.patterns is None else rule.fill[None] @ rule.patterns
            if not np.isfinite(rule.classifier.score(block) * model.sharpness).all():
                raise ValueError("a rule gives no number")
