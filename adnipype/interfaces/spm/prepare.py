"""Readying a scan for SPM, and the inputs that the steps after SPM share."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import BaseInterfaceInputSpec, File, InputMultiObject, TraitedSpec, traits

from adnipype.cohort.images import read_volume, write_volume
from adnipype.imaging import spm
from adnipype.imaging.registration import usable
from adnipype.imaging.targets import fdg_target, t1_target
from adnipype.imaging.volume import Volume
from adnipype.interfaces.base import Step, algorithm_version, made_file, required_file

_POSE = "the 4 x 4 map from the world of SPM's copy to the scan's own, from PrepareForSPM"


def pose_trait(description: str = _POSE, **options: bool) -> Any:
    return traits.List(traits.List(traits.Float, minlen=4, maxlen=4), minlen=4, maxlen=4, desc=description, **options)


def some_files(description: str) -> Any:
    return InputMultiObject(File(exists=True), mandatory=True, desc=description)


class PrepareForSPM(Step):
    """Write an unzipped copy of a scan whose header puts the head where SPM looks for it. No voxel is resampled."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file("a T1 or a static FDG-PET scan")
        modality = traits.Enum("T1w", "pet", mandatory=True, desc="the kind of scan")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        out_file = made_file("the copy")
        pose = pose_trait()

    def _compute(self, folder: Path) -> dict[str, Any]:
        scan = usable(read_volume(self.inputs.in_file))
        pose = spm.head_pose(scan, t1_target() if self.inputs.modality == "T1w" else fdg_target())
        # Segment dithers whole numbers before it fits them, but only if they are stored as such.
        whole = scan.data.astype(np.int32)
        copy = Volume(whole if np.array_equal(whole, scan.data) else scan.data, scan.affine).seen_through(pose)
        return {"out_file": write_volume(copy, folder / "for_spm.nii"), "pose": pose.tolist()}
