"""The output folder: whose it is, and who is writing to it."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from adnipype import __version__
from adnipype.cohort.files import write_json
from adnipype.errors import InputError

DESCRIPTION = "dataset_description.json"
PRIVATE = ".adnipype"  # locks and, by default, the work folder


def claim_output(out: Path, command: str = "run", *, inputs: Sequence[Path] = (), simulated: bool = False) -> None:
    """Make `out` this command's derivatives folder, unless it holds an input or someone else's files."""
    out = Path(out)
    for path in inputs:
        if Path(path).resolve() == out.resolve():
            raise InputError(f"{out} is the input. Choose another output folder")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Choose an output folder")
    out.mkdir(parents=True, exist_ok=True)
    # Listed before the description is read, since a run beside this one writes its description first.
    contents = sorted(path.name for path in out.iterdir() if not path.name.startswith(".") and path.name != "logs")
    owner = written_by(out)
    if contents and owner != command:
        what = f"the results of `adnipype {owner}`" if owner else f"files that adnipype did not write ({contents[0]})"
        raise InputError(f"{out} holds {what}. Choose a new or empty folder")
    description = {
        "Name": f"adnipype {command}" + (" on simulated data" if simulated else ""),
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "adnipype", "Version": __version__, "Description": command}],
        "Simulated": simulated,
    }
    if description != _description(out):
        write_json(description, out / DESCRIPTION)


def written_by(folder: Path) -> str:
    """The command whose outputs these are, or ""."""
    match _description(folder):
        case {"DatasetType": "derivative", "GeneratedBy": [{"Name": "adnipype", "Description": str(command)}, *_]}:
            return command
    return ""


def is_simulated(folder: Path) -> bool:
    return _description(Path(folder)).get("Simulated") is True


def comes_from_simulation(path: Path) -> bool:
    """Whether `path` lies in a simulated data set. A scan's file is at most four levels down."""
    return any(map(is_simulated, [path.resolve(), *path.resolve().parents][:5]))


def scratch_folder(out: Path, work_dir: Path | None, job: str) -> Path:
    """The same on every run, so that a rerun clears what a killed one left."""
    name = hashlib.sha256(os.fsencode(out.resolve() / job)).hexdigest()[:16]
    return (work_dir or out.resolve() / PRIVATE / "work") / f"adnipype_{name}"


@contextmanager
def locked(out: Path, name: str) -> Iterator[None]:
    """Wait until no other process works on `name`. The system frees the lock when its holder dies."""
    folder = out / PRIVATE / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("a") as handle:
        fcntl.lockf(handle, fcntl.LOCK_EX)
        yield


def _description(folder: Path) -> dict[str, Any]:
    try:
        content = json.loads((folder / DESCRIPTION).read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
