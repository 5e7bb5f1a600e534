"""The steps around SPM's PET nodes: they ready its inputs, and turn its results into those of the native steps."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import BaseInterfaceInputSpec, File, TraitedSpec, traits
from scipy.io import loadmat

from adnipype.cohort.images import open_image, read_series, read_volume, write_volume
from adnipype.imaging import frames, spm
from adnipype.imaging.targets import PET_STEP_MM
from adnipype.imaging.volume import Grid, Volume
from adnipype.interfaces import handover
from adnipype.interfaces.base import Step, algorithm_version, made_file, required_file
from adnipype.interfaces.pet import pet_target_from
from adnipype.interfaces.series import SeriesInputs
from adnipype.interfaces.spm.prepare import pose_trait, some_files


def _spm_affine(path: str) -> np.ndarray:
    """SPM reads and moves the sform, and leaves the qform as it was."""
    return open_image(path).get_sform()


class SplitFrames(Step):
    """Write the late frames of a PET scan as the separate files that Realign takes."""

    class input_spec(SeriesInputs):
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        frame_files = traits.List(File(exists=True), desc="the frames to average")
        weights = traits.List(traits.Float, desc="the weight of each")
        doubts = traits.List(traits.Str, desc="reasons to flag the scan")

    def _compute(self, folder: Path) -> dict[str, Any]:
        late, weights, doubts = frames.late_frames(read_series(self.inputs.in_file))
        files = [write_volume(frame, folder / f"late_frame{number}.nii") for number, frame in enumerate(late)]
        return {"frame_files": files, "weights": weights.tolist(), "doubts": doubts}


class AverageRealigned(Step):
    """Average frames where Realign has placed them, on the middle frame as it was scanned."""

    class input_spec(BaseInterfaceInputSpec):
        frame_files = some_files("the frames as they were scanned")
        realigned_files = some_files("the same, with the headers that Realign estimated")
        weights = traits.List(traits.Float, mandatory=True, desc="the weight of each")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        out_file = made_file("a static FDG-PET scan")

    def _compute(self, folder: Path) -> dict[str, Any]:
        scanned = [read_volume(file) for file in self.inputs.frame_files]
        placed = [_spm_affine(file) for file in self.inputs.realigned_files]
        back = scanned[len(scanned) // 2].affine @ np.linalg.inv(placed[len(scanned) // 2])
        moved = [Volume(frame.data, back @ affine) for frame, affine in zip(scanned, placed, strict=True)]
        return {"out_file": write_volume(frames.average(moved, np.array(self.inputs.weights)), folder / "static.nii")}


class WriteFDGTemplate(Step):
    """Write an FDG template in our template's space, for Normalize."""

    class input_spec(BaseInterfaceInputSpec):
        template = File(exists=True, desc="an FDG template to use in place of ours")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        template_file = made_file("the template, unzipped")

    def _compute(self, folder: Path) -> dict[str, Any]:
        target = pet_target_from(self.inputs.template)
        return {"template_file": write_volume(target.images[PET_STEP_MM], folder / "fdg_template.nii")}


class ImportNormalization(Step):
    """Turn the parameters that Normalize estimated into a displacement field."""

    class input_spec(BaseInterfaceInputSpec):
        parameter_file = required_file("Normalize's _sn.mat")
        template_file = required_file("its template, from WriteFDGTemplate")
        source_file = required_file("its source, from PrepareForSPM")
        pose = pose_trait(mandatory=True)
        algorithm_version = algorithm_version(1)

    output_spec = handover.XfmOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        given = self.inputs
        fit = loadmat(given.parameter_file, variable_names=["Affine", "Tr"])
        grid = Grid(open_image(given.template_file).shape, _spm_affine(given.template_file))
        warp = spm.from_normalise(fit["Affine"], fit["Tr"], grid, given.pose @ _spm_affine(given.source_file))
        return {"xfm_file": handover.save_warp(warp, folder / "xfm.nii.gz")}


class ImportCoregistration(Step):
    """Follow a T1's displacement field with the rigid move that Coregister found to a PET scan."""

    class input_spec(BaseInterfaceInputSpec):
        source_file = required_file("Coregister's source: the PET, from PrepareForSPM")
        coregistered_file = required_file("the same, with the header that Coregister estimated")
        pose = pose_trait(mandatory=True)
        t1_pose = pose_trait("the same map for its target, the T1", mandatory=True)
        t1_xfm = required_file("the displacement field of that T1")
        algorithm_version = algorithm_version(1)

    output_spec = handover.XfmOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        given = self.inputs
        voxel_to_t1 = given.t1_pose @ _spm_affine(given.coregistered_file)
        voxel_to_pet = given.pose @ _spm_affine(given.source_file)
        warp = handover.load_warp(given.t1_xfm).then(voxel_to_pet @ np.linalg.inv(voxel_to_t1))
        return {"xfm_file": handover.save_warp(warp, folder / "xfm.nii.gz")}
