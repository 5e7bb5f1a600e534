"""The files in which matrices and fitted states pass from one node to the next."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from adnipype.cohort.images import write_volume
from adnipype.errors import InputError
from adnipype.imaging.volume import Volume
from adnipype.interfaces.sharing import SharedReader
from adnipype.learning.samples import Voxels

Arrays = dict[str, Any]


def save_matrix(path: Path, voxels: Voxels, **arrays: Any) -> str:
    """Arrays whose columns lie at `voxels`."""
    np.savez(path, shape=voxels.shape, affine=voxels.affine, indices=voxels.indices, **arrays)
    return str(path)


def load_matrix(path: str, *needed: str) -> tuple[Voxels, Arrays]:
    with np.load(path) as archive:
        arrays = dict(archive)
    if absent := [name for name in ("shape", "affine", "indices", *needed) if name not in arrays]:
        raise InputError(f"{path} comes from another step: it has no array named {absent[0]}")
    return Voxels(tuple(arrays["shape"].tolist()), arrays["affine"], arrays["indices"]), arrays


def save_map(path: Path, voxels: Voxels, values: np.ndarray) -> str:
    return str(write_volume(Volume(voxels.image(values), voxels.affine), path))


def save_state(value: Any, path: Path) -> str:
    """A pickle, which is fit for the work folder alone."""
    with path.open("wb") as stream:
        pickle.dump(value, stream, protocol=5)
    return str(load_state.written(path, value))


@SharedReader
def load_state(path: str) -> Any:
    with Path(path).open("rb") as stream:
        return pickle.load(stream)
