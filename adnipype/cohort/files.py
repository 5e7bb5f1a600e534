"""File names, and writes that are whole or absent."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

IMAGE_SUFFIX = re.compile(r"\.(nii(\.gz)?|mgz|mgh|(nifti\.|i\.)?hdr(\.gz)?|(nifti\.)?img(\.gz)?|v|i)$", re.IGNORECASE)
PARTIAL_SUFFIX = ".partial"

PathLike = str | os.PathLike[str]


def stem(path: Path) -> str:
    """A file's name without its image extension."""
    return IMAGE_SUFFIX.sub("", path.name)


def sidecar_of(image: Path) -> Path:
    return image.with_name(f"{stem(image)}.json")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden file beside `path`, which takes its place once the block has written it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def atomic_write(path: Path, content: bytes | str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def write_json(content: Any, path: Path) -> None:
    atomic_write(path, json.dumps(content, indent=2) + "\n")
