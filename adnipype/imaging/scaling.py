"""The PET paper's intensity scale."""

import numpy as np

from adnipype.imaging.templates import PET_GRID
from adnipype.imaging.volume import Volume

_BOX_ML = float(np.prod(PET_GRID.shape) * np.linalg.det(PET_GRID.affine)) / 1000


def brightest(volume: Volume) -> float:
    """The mean of the brightest 0.1% of a brain-sized box, so that padding changes nothing."""
    values = volume.data[np.isfinite(volume.data)]
    count = min(max(round(0.001 * min(_BOX_ML / volume.voxel_ml, volume.data.size)), 1), len(values))
    return float(np.partition(values, -count)[-count:].mean(dtype=np.float64)) if count else 0.0
