"""Naming the parts of a segmentation, and measuring them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from adnipype.imaging.compactness import discrete_compactness
from adnipype.imaging.priors import Priors
from adnipype.imaging.templates import is_region, lobe_numbers
from adnipype.imaging.tissues import CSF, GM, WM
from adnipype.imaging.volume import Volume

# Labels 1..8 are the lobes' grey matter, less the hippocampi (9, 10) and the amygdalae (11, 12).
_OTHER_GREY, _WHITE, _VENTRICLES, _OTHER_FLUID = 13, 14, 15, 16
STRUCTURES = {
    "GM": list(range(1, _WHITE)),
    "WM": [_WHITE],
    "FL": [1],
    "FR": [2],
    "TL": [3, 9, 11],
    "TR": [4, 10, 12],
    "PL": [5],
    "PR": [6],
    "OL": [7],
    "OR": [8],
    "CSF": [_VENTRICLES, _OTHER_FLUID],
    "ICV": list(range(1, _OTHER_FLUID + 1)),
    "hippocampus_L": [9],
    "hippocampus_R": [10],
    "amygdala_L": [11],
    "amygdala_R": [12],
    "ventricles": [_VENTRICLES],
}


class Measure(NamedTuple):
    structure: str
    volume_ml: float
    nv: float
    dc: float


def label_structures(tissues: np.ndarray, priors: Priors) -> Volume:
    """The labels that `STRUCTURES` groups, from tissue labels on the working grid."""
    grey = lobe_numbers()
    grey[grey == 0] = _OTHER_GREY
    for name in ("hippocampus", "amygdala"):
        for side in "LR":
            grey[is_region(name, side=side)] = STRUCTURES[f"{name}_{side}"][0]
    fluid = np.where(priors.ventricular > 0.5, np.uint8(_VENTRICLES), np.uint8(_OTHER_FLUID))
    labels = np.select(
        [tissues == GM, tissues == WM, tissues == CSF], [grey[priors.parcels], np.uint8(_WHITE), fluid], 0
    )
    return Volume(labels, priors.affine)


def measure(labels: Volume, structures: Mapping[str, Sequence[int]] | None = None) -> list[Measure]:
    """Each structure's volume, share of all labelled voxels and compactness. By default each label is one."""
    data = np.ascontiguousarray(labels.data)
    if data.min() < 0 or not data.any():
        raise ValueError("A label image needs labels above 0, and none below")
    blocks = {label: block for label, block in enumerate(ndimage.find_objects(data), 1) if block}
    total, measures = np.count_nonzero(data), []
    for name, members in (structures or {str(label): [label] for label in blocks}).items():
        mask = np.zeros(data.shape, bool)
        for label in blocks.keys() & members:
            mask[blocks[label]] |= data[blocks[label]] == label
        count = np.count_nonzero(mask)
        measures.append(Measure(name, count * labels.voxel_ml, count / total, discrete_compactness(mask)))
    return measures
