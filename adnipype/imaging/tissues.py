"""Deciding each voxel's tissue.

Intensity draws the cortex's two borders, at the even mixtures, because priors there would hide atrophy.
The priors speak where intensity misleads: in the deep nuclei, in white matter far from any grey, and at the skull.
"""

from dataclasses import dataclass

import numpy as np

from adnipype.imaging.correction import Corrected
from adnipype.imaging.filters import gaussian
from adnipype.imaging.priors import WELL_INSIDE, Priors
from adnipype.imaging.templates import LOBES, is_region
from adnipype.imaging.volume import flat_steps
from adnipype.jit import kernel

GM, WM, CSF = 1, 2, 3
TISSUES = {"GM": GM, "WM": WM, "CSF": CSF}

# All in units of tone, in which the tissues lie 1 apart.
_CSF_BORDER, _WHITE_BORDER = 0.5, 1.5
_MIXTURE_WIDTH = 0.8
_PRIOR_SHIFT, _DEEP_NUCLEI_SHIFT, _VENTRICLE_SHIFT = 0.05, 0.3, 0.7
_OUTSIDE_SHIFT = 0.8
_UPHILL_TOLERANCE = 0.1

_GROWTH_MM = 8


@dataclass(frozen=True)
class Evidence:
    """For each voxel, how far it lies on the true side of three questions. Zero is a toss-up."""

    intracranial: np.ndarray
    brain: np.ndarray  # rather than CSF
    white: np.ndarray  # rather than grey
    zone: np.ndarray  # equal where the priors ask the same of a voxel, and 0 outside the brain

    def fractions(self) -> list[np.ndarray]:
        """The shares of GM, WM and CSF."""
        questions = self.intracranial, self.brain, self.white
        inside, brain, white = (np.clip(0.5 + answer / _MIXTURE_WIDTH, 0, 1) for answer in questions)
        return [brain * (1 - white), brain * white, np.maximum(inside - brain, 0)]


def hard_labels(fractions: list[np.ndarray]) -> np.ndarray:
    gm, wm, csf = fractions
    brain = gm + wm
    return np.where(brain > 0.5, np.uint8(GM) + (wm > gm), np.uint8(CSF) * (brain + csf > 0.5))


@kernel
def _grow_downhill(reached: np.ndarray, candidates: np.ndarray, height: np.ndarray, strides: np.ndarray) -> None:
    for _ in range(_GROWTH_MM):
        joins = np.zeros(len(candidates), np.bool_)
        for n, voxel in enumerate(candidates):
            for stride in strides:
                neighbour = min(max(voxel + stride, 0), len(reached) - 1)
                if reached[neighbour] and height[voxel] <= height[neighbour] + _UPHILL_TOLERANCE:
                    joins[n] = True
        reached[candidates[joins]] = True
        candidates = candidates[~joins]


def _attached_to_brain(tone: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """What can be reached from well inside the brain without getting brighter: dura and fat lie beyond a dark gap."""
    reached = depth > WELL_INSIDE
    candidates = np.flatnonzero(~reached & (depth > 0.05) & (tone > _CSF_BORDER - _MIXTURE_WIDTH / 2))
    strides = flat_steps(reached)
    # Within the cortex and under it, brightness rises and falls freely.
    _grow_downhill(reached.ravel(), candidates, np.minimum(tone, 1.1).ravel(), np.r_[strides, -strides])
    return reached


def _intracranial(tone: np.ndarray, silence: float, attached: np.ndarray, priors: Priors) -> np.ndarray:
    """The prior's border, moved by a millimetre or two: out through fluid, and in from dark bone or bright dura."""
    brighter_than_bone = (tone - 0.3 * silence) / (-0.7 * silence)
    darker_than_dura = np.where(attached & (priors.depth > 0.5), np.float32(1), 1 - tone / 0.3)
    fluid = np.minimum(np.clip(brighter_than_bone, -0.7, 1), np.clip(darker_than_dura, -2, 1))
    border = 2 * (gaussian(priors.intracranial, 2.5) - 0.55) + 0.65 * fluid
    return np.maximum(border, 4 * (priors.depth - 0.8))


def weigh(corrected: Corrected, priors: Priors) -> Evidence:
    tone = corrected.tone
    deep_nuclei = gaussian(is_region("deep")[priors.atlas], 0.8)
    named_grey = gaussian(is_region(*LOBES, "insula", "deep", "cerebellum")[priors.atlas], 1) > 0.2
    # Here a grey-looking voxel is a lesion, or the blend of white matter and CSF in a ventricle's wall.
    no_grey = np.maximum(1 - gaussian(priors.gm * named_grey, 2) / 0.12, 0) * (priors.depth > WELL_INSIDE)
    # The brainstem does hold grey nuclei, which no prior places.
    no_grey *= 1 - np.minimum(2 * gaussian(is_region("brainstem", "pons")[priors.atlas], 1), 1)
    # And here it is the choroid plexus.
    ventricles = gaussian(is_region("lateral_ventricle", "third_ventricle", "fourth_ventricle")[priors.atlas], 1)
    csf_border = _CSF_BORDER + np.maximum(no_grey / 4, _VENTRICLE_SHIFT * ventricles)
    # Beyond the expected surface lie the venous sinuses, which are a little darker than cortex.
    csf_border += _OUTSIDE_SHIFT * np.maximum(1 - priors.depth / 0.45, 0)
    attached = _attached_to_brain(tone, priors.depth)
    csf, gm, _ = corrected.levels
    return Evidence(
        intracranial=_intracranial(tone, -max(csf / (gm - csf), 0.1), attached, priors),
        brain=np.where(attached, tone - csf_border, np.float32(-_MIXTURE_WIDTH)),
        white=tone
        - _WHITE_BORDER
        + _PRIOR_SHIFT * (priors.wm - priors.gm)
        - _DEEP_NUCLEI_SHIFT * deep_nuclei
        + no_grey,
        zone=attached * (np.uint8(1) + (deep_nuclei > 0.5) + np.uint8(2) * (no_grey > 0.3)),
    )
