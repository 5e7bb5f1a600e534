"""The steps after SPM's Segment, which turn its results into those of the native steps."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import BaseInterfaceInputSpec, File, TraitedSpec, traits

from adnipype.cohort.files import write_json
from adnipype.cohort.images import read_series, read_volume
from adnipype.errors import ScanError
from adnipype.imaging import quality, spm
from adnipype.imaging.resample import resample
from adnipype.imaging.volume import Volume
from adnipype.imaging.warp import Warp
from adnipype.interfaces import handover
from adnipype.interfaces.base import Step, algorithm_version, made_file, required_file
from adnipype.interfaces.spm.prepare import pose_trait, some_files

_TPM = "SPM's tissue probability maps"


def _tissue_maps(tpm_file: str) -> tuple[Warp, Volume, Volume]:
    return _registered_maps(tpm_file, Path(tpm_file).stat().st_mtime_ns)


@cache
def _registered_maps(tpm_file: str, _changed: int) -> tuple[Warp, Volume, Volume]:
    grey, white = read_series(tpm_file).frames[:2]
    return spm.template_to_tpm(grey, white), grey, white


class ImportDeformation(Step):
    """Turn NewSegment's inverse field, which leads to SPM's space, into a displacement field from our template's."""

    class input_spec(BaseInterfaceInputSpec):
        field_file = required_file("NewSegment's inverse deformation field, iy")
        tpm_file = required_file(_TPM)
        pose = pose_trait(mandatory=True)
        algorithm_version = algorithm_version(1)

    output_spec = handover.XfmOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        parts = read_series(self.inputs.field_file).frames
        field = Warp(np.stack([part.data for part in parts], axis=-1), parts[0].affine)
        warp = spm.from_segment(field, _tissue_maps(self.inputs.tpm_file)[0]).then(np.array(self.inputs.pose))
        return {"xfm_file": handover.save_warp(warp, folder / "xfm.nii.gz")}


class WarpSPMPriors(Step):
    """Carry SPM's grey and white matter priors, and our atlas, to the working grid."""

    class input_spec(BaseInterfaceInputSpec):
        xfm_file = required_file(handover.XFM)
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
        pose = pose_trait(mandatory=True)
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
        spm_files = some_files("SPM's shares of GM, WM and CSF on the working grid")
        own_files = some_files("those of SegmentTissues")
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
