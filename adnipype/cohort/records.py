"""A scan is finished when its record says so. The record is written last, and alone decides what a rerun skips."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from adnipype.cohort.files import sidecar_of, write_json
from adnipype.cohort.scan import Scan


@dataclass
class Record:
    settings: dict[str, Any]
    versions: dict[str, Any]  # of the algorithms
    status: str = "failed"  # or ok, or flagged
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_right_verified: bool | None = None
    axes: str | None = None  # --orientation, where the header states none
    input_hash: str = ""
    input_stamp: str = ""  # of the files' sizes and times: while it holds, they need not be read again
    t1_fingerprint: str = ""  # of the T1 through which a PET was normalized
    retry: bool = False  # the failure may not be the scan's fault
    outputs: dict[str, dict[str, Any]] = field(default_factory=dict)  # name and size, by workflow output

    @property
    def fingerprint(self) -> str:
        """Changes whenever the outputs may have."""
        return digest([self.input_hash, self.settings, self.versions, self.axes, self.t1_fingerprint, self.status])

    @property
    def usable(self) -> bool:
        return self.status != "failed"

    def file(self, prefix: Path, output: str) -> Path:
        """`prefix` is what the scan's outputs begin with."""
        return prefix.with_name(self.outputs[output]["name"])

    def is_whole(self, prefix: Path) -> bool:
        """Whether every output is still there."""
        try:
            return all(self.file(prefix, key).stat().st_size == value["size"] for key, value in self.outputs.items())
        except OSError:
            return False

    def is_of(self, scan: Scan) -> bool:
        """Whether the scan's content is what was measured."""
        try:
            return self.input_stamp == input_stamp(scan) or self.input_hash == input_hash(scan)
        except OSError:
            return False


def record_path(prefix: Path) -> Path:
    return Path(f"{prefix}_record.json")


def read_record(prefix: Path) -> Record | None:
    try:
        return Record(**json.loads(record_path(prefix).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def write_record(record: Record, prefix: Path) -> None:
    write_json(asdict(record), record_path(prefix))


def input_hash(scan: Scan) -> str:
    return digest([[file_hash(path) for path in _input_files(scan)], scan.timing])


def input_stamp(scan: Scan) -> str:
    states = ((str(path), path.stat()) for path in _input_files(scan))
    return digest([[(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in states], scan.timing])


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()


def _input_files(scan: Scan) -> list[Path]:
    """The scan's files, and those beside them that reading takes in."""
    companions = []
    for path in scan.files if scan.format == "image" else []:
        if len(scan.files) > 1:
            companions.append(sidecar_of(path))
        for header, others in ((".hdr", (".img", ".mat")), (".HDR", (".IMG",)), (".img", (".hdr", ".mat"))):
            if header in path.suffixes:
                companions += [path.with_name(path.name.replace(header, other)) for other in others]
    return [*scan.files, *filter(Path.exists, companions)]
