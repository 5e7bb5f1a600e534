"""Nipype's stock SPM interfaces, with their own inputs, jobs and outputs, but started with more care.

These start nothing until they run, work on private copies, take any path, and raise if SPM fails.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces import spm
from nipype.interfaces.base import File, OutputMultiObject, isdefined
from nipype.interfaces.spm import preprocess
from nipype.interfaces.spm.base import SPMCommand
from nipype.utils.filemanip import copyfile

from adnipype.interfaces.base import algorithm_version, made_file
from adnipype.interfaces.spm.session import Installation, launch_command, quoted, run_script

_BATCH = """\
spm('defaults', 'pet');
spm_get_defaults('cmdline', true);
spm_jobman('initcfg');
{job}spm_jobman('run', jobs);"""


class _Careful(SPMCommand):
    version = None  # Nipype would start SPM to ask

    def __init__(self, **inputs: Any) -> None:
        SPMCommand.__init__(self, **inputs)  # NewSegment's own constructor starts SPM

    def _run_interface(self, runtime: Any) -> Any:
        inputs = self.inputs
        command = launch_command(inputs.matlab_cmd or "", bool(inputs.use_mcr))
        folder = Path.cwd() / f"spm_{self.jobname}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        # SPM writes beside its inputs, and into their headers.
        files = inputs.traits(copyfile=lambda flag: flag is not None)
        given = {name: value for name in files if isdefined(value := getattr(inputs, name))}
        try:
            inputs.trait_set(**{name: _copied(value, folder / name) for name, value in given.items()})
            job = self._generate_job(
                f"jobs{{1}}.spm.{self.jobtype}.{self.jobname}", _as_text(self._parse_inputs()[0], folder)
            )
            self._results = self._made(run_script(_BATCH.format(job=job), folder, command, inputs.paths or ()))
        finally:
            inputs.trait_set(**given)
        return runtime

    def _made(self, installation: Installation) -> dict[str, Any]:
        return super()._list_outputs()

    def _list_outputs(self) -> dict[str, Any]:
        return self._results


def _copied(files: Any, stem: Path) -> Any:
    if isinstance(files, list):
        return [_copied(file, stem.with_name(f"{stem.name}_{number}")) for number, file in enumerate(files)]
    return copyfile(files, f"{stem}{Path(files).suffix}", copy=True, use_hardlink=False)


def _as_text(job: Any, folder: Path) -> Any:
    """The job with its paths relative to `folder` and fit to stand in a script."""
    if isinstance(job, str):
        return quoted(job.removeprefix(f"{folder}/"))
    if isinstance(job, dict):
        return {key: _as_text(value, folder) for key, value in job.items()}
    if isinstance(job, list | np.ndarray):
        job = job.copy()
        for index, value in enumerate(job):
            job[index] = _as_text(value, folder)
    return job


class Realign(_Careful, spm.Realign):
    """SPM's Realign. With jobtype "estimate", a single 3-D image passes through."""

    class input_spec(preprocess.RealignInputSpec):
        algorithm_version = algorithm_version(1)

    def _run_interface(self, runtime: Any) -> Any:
        first, *others = self.inputs.in_files
        if self.inputs.jobtype == "estimate" and not others and isinstance(first, str) and spm.base.func_is_3d(first):
            self._results = {"modified_in_files": [first], "realigned_files": [first]}
            return runtime
        return super()._run_interface(runtime)


class Coregister(_Careful, spm.Coregister):
    """SPM's Coregister."""

    class input_spec(preprocess.CoregisterInputSpec):
        algorithm_version = algorithm_version(1)


class Normalize(_Careful, spm.Normalize):
    """SPM's affine and cosine-basis normalization, which SPM12 calls Old Normalise."""

    _jobtype, _jobname = "tools", "oldnorm"

    class input_spec(preprocess.NormalizeInputSpec):
        algorithm_version = algorithm_version(1)


class NewSegment(_Careful, spm.NewSegment):
    """SPM's unified segmentation, which SPM12 calls Segment."""

    _jobtype, _jobname = "spatial", "preproc"

    class input_spec(preprocess.NewSegmentInputSpec):
        algorithm_version = algorithm_version(1)

    class output_spec(preprocess.NewSegmentOutputSpec):
        forward_deformation_field = OutputMultiObject(File(exists=True), desc="y: from SPM's space to the scan")
        inverse_deformation_field = OutputMultiObject(File(exists=True), desc="iy: from the scan to SPM's space")
        tpm_file = made_file("the tissue probability maps that define the space of the deformation fields")

    def _made(self, installation: Installation) -> dict[str, Any]:
        own = self.inputs.tissues
        return super()._made(installation) | {"tpm_file": own[0][0][0] if own else installation.folder / "tpm/TPM.nii"}
