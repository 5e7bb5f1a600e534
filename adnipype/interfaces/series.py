"""The inputs of a step that reads a PET scan's frames."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from nipype.interfaces.base import BaseInterfaceInputSpec, File, InputMultiObject
from nipype.utils.misc import flatten

from adnipype.cohort.files import sidecar_of


class SeriesInputs(BaseInterfaceInputSpec):
    in_file = InputMultiObject(
        File(exists=True), mandatory=True, desc="a 3-D or 4-D scan, or a file per frame, timed by JSON sidecars"
    )

    def get_hashval(self, hash_method: str | None = None) -> tuple[list[Any], str]:
        """Nipype's cache key, with the sidecars: corrected frame times must not meet a stale average."""
        hashed, key = super().get_hashval(hash_method)
        files = map(Path, flatten(list(self.in_file or [])))  # a MapNode holds a list of lists here
        sidecars = (sidecar_of(path) for path in files)
        timing = b"".join(path.read_bytes() for path in sidecars if path.exists())
        return hashed, sha256(key.encode() + timing).hexdigest()[:32]
