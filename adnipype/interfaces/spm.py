"""The steps around SPM's nodes: they ready its inputs, and turn its results into those of the native steps."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import BaseInterfaceInputSpec, File, InputMultiObject, TraitedSpec, traits
from scipy.io import loadmat

from adnipype.cohort.files import write_json
from adnipype.cohort.images import open_image, read_series, read_volume, write_volume
from adnipype.errors import ScanError
from adnipype.imaging import frames, pet, quality, spm
from adnipype.imaging.registration import usable
from adnipype.imaging.resample import resample
from adnipype.imaging.targets import PET_STEP_MM, fdg_target, t1_target
from adnipype.imaging.volume import Grid, Volume
from adnipype.imaging.warp import Warp
from adnipype.interfaces import handover
from adnipype.interfaces.base import Step, algorithm_version, made_file, required_file
from adnipype.interfaces.series import SeriesInputs

_XFM = "the ITK displacement field that resamples the scan into template space"
_POSE = "the 4 x 4 map from the world of SPM's copy to the scan's own, from PrepareForSPM"
_TPM = "SPM's tissue probability maps"


def _pose(description: str = _POSE, **options: bool) -> Any:
    return traits.List(traits.List(traits.Float, minlen=4, maxlen=4), minlen=4, maxlen=4, desc=description, **options)


def _files(description: str) -> Any:
    return InputMultiObject(File(exists=True), mandatory=True, desc=description)


def _spm_affine(path: str) -> np.ndarray:
    """SPM reads and moves the sform, and leaves the qform as it was."""
    return open_image(path).get_sform()


def _tissue_maps(tpm_file: str) -> tuple[Warp, Volume, Volume]:
    return _registered_maps(tpm_file, Path(tpm_file).stat().st_mtime_ns)


@cache
def _registered_maps(tpm_file: str, _changed: int) -> tuple[Warp, Volume, Volume]:
    grey, white = read_series(tpm_file).frames[:2]
    return spm.template_to_tpm(grey, white), grey, white


class _XfmOutputs(TraitedSpec):
    xfm_file = made_file(_XFM)


class PrepareForSPM(Step):
    """Write an unzipped copy of a scan whose header puts the head where SPM looks for it. No voxel is resampled."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file("a T1 or a static FDG-PET scan")
        modality = traits.Enum("T1w", "pet", mandatory=True, desc="the kind of scan")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        out_file = made_file("the copy")
        pose = _pose()

    def _compute(self, folder: Path) -> dict[str, Any]:
        scan = usable(read_volume(self.inputs.in_file))
        pose = spm.head_pose(scan, t1_target() if self.inputs.modality == "T1w" else fdg_target())
        # Segment dithers whole numbers before it fits them, but only if they are stored as such.
        whole = scan.data.astype(np.int32)
        copy = Volume(whole if np.array_equal(whole, scan.data) else scan.data, scan.affine).seen_through(pose)
        return {"out_file": write_volume(copy, folder / "for_spm.nii"), "pose": pose.tolist()}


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
        frame_files = _files("the frames as they were scanned")
        realigned_files = _files("the same, with the headers that Realign estimated")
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
        try:
            target = pet.own_target(read_volume(self.inputs.template)) if self.inputs.template else fdg_target()
        except ScanError as error:
            raise ScanError(f"The PET template cannot be used. {error}") from error
        return {"template_file": write_volume(target.images[PET_STEP_MM], folder / "fdg_template.nii")}


class ImportNormalization(Step):
    """Turn the parameters that Normalize estimated into a displacement field."""

    class input_spec(BaseInterfaceInputSpec):
        parameter_file = required_file("Normalize's _sn.mat")
        template_file = required_file("its template, from WriteFDGTemplate")
        source_file = required_file("its source, from PrepareForSPM")
        pose = _pose(mandatory=True)
        algorithm_version = algorithm_version(1)

    output_spec = _XfmOutputs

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
        pose = _pose(mandatory=True)
        t1_pose = _pose("the same map for its target, the T1", mandatory=True)
        t1_xfm = required_file("the displacement field of that T1")
        algorithm_version = algorithm_version(1)

    output_spec = _XfmOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        given = self.inputs
        voxel_to_t1 = given.t1_pose @ _spm_affine(given.coregistered_file)
        voxel_to_pet = given.pose @ _spm_affine(given.source_file)
        warp = handover.load_warp(given.t1_xfm).then(voxel_to_pet @ np.linalg.inv(voxel_to_t1))
        return {"xfm_file": handover.save_warp(warp, folder / "xfm.nii.gz")}


class ImportDeformation(Step):
    """Turn NewSegment's inverse field, which leads to SPM's space, into a displacement field from our template's."""

    class input_spec(BaseInterfaceInputSpec):
        field_file = required_file("NewSegment's inverse deformation field, iy")
        tpm_file = required_file(_TPM)
        pose = _pose(mandatory=True)
        algorithm_version = algorithm_version(1)

    output_spec = _XfmOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        parts = read_series(self.inputs.field_file).frames
        field = Warp(np.stack([part.data for part in parts], axis=-1), parts[0].affine)
        warp = spm.from_segment(field, _tissue_maps(self.inputs.tpm_file)[0]).then(np.array(self.inputs.pose))
        return {"xfm_file": handover.save_warp(warp, folder / "xfm.nii.gz")}


class WarpSPMPriors(Step):
    """Carry SPM's grey and white matter priors, and our atlas, to the working grid."""

    class input_spec(BaseInterfaceInputSpec):
        xfm_file = required_file(_XFM)
        tpm_file = required_file(_TPM)
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        priors_file = made_file("the priors and the atlas on the scan's working grid")

    def _compute(self, folder: Path) -> dict[str, Any]:
        priors = spm.with_tpm(handover.load_warp(self.inputs.xfm_file), *_tissue_maps(self.inputs.tpm_file))
        return {"priors_file": handover.save_priors(priors, folder / "priors.npz")}


class ImportTissues(Step):
    """Resample NewSegment's c1, c2 and c3 to the working grid."""

    class input_spec(BaseInterfaceInputSpec):
        class_images = traits.List(
            traits.List(File(exists=True)), minlen=3, mandatory=True, desc="NewSegment's native_class_images"
        )
        priors_file = required_file("the priors, which define the working grid")
        pose = _pose(mandatory=True)
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        fraction_files = traits.List(File(exists=True), desc="the shares of GM, WM and CSF on the working grid")

    def _compute(self, folder: Path) -> dict[str, Any]:
        grid = handover.load_priors(self.inputs.priors_file).grid
        images = (read_volume(files[0]) for files in self.inputs.class_images[:3])
        shares = [resample(Volume(image.data, self.inputs.pose @ image.affine), grid).data for image in images]
        if not (shares[0] + shares[1] > 0.5).any():
            raise ScanError("SPM's Segment found no brain.")
        return {"fraction_files": handover.save_fractions(shares, grid.affine, folder)}


class CheckSPM(Step):
    """Judge a T1 again, now also by whether SPM's tissues agree with the intensities: it can fail in silence."""

    class input_spec(BaseInterfaceInputSpec):
        qc = required_file("the verdict of CheckT1")
        spm_files = _files("SPM's shares of GM, WM and CSF on the working grid")
        own_files = _files("those of SegmentTissues")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        qc = made_file("the verdict, with the overlaps and any further reasons")

    def _compute(self, folder: Path) -> dict[str, Any]:
        given = self.inputs
        shares = ([handover.load_volume(file).data for file in files] for files in (given.spm_files, given.own_files))
        earlier = json.loads(Path(given.qc).read_bytes())
        verdict = quality.verdict(earlier["figures"] | spm.overlaps(*shares), spm.LIMITS, [])
        write_json(earlier | verdict, folder / "spm_qc.json")
        return {"qc": folder / "spm_qc.json"}
