"""Saving a scan's outputs under their final names."""

import shutil
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    DynamicTraitedSpec,
    SimpleInterface,
    TraitedSpec,
    isdefined,
    traits,
)
from nipype.interfaces.io import add_traits

from adnipype.cohort.files import replacing


class SaveOutputs(SimpleInterface):
    """Copy each input to `<prefix>_<suffix>`. A file under its final name is always whole.

    `suffixes` names the inputs, as in `SaveOutputs({"dseg": "dseg.nii.gz"})`.
    """

    class input_spec(DynamicTraitedSpec, BaseInterfaceInputSpec):
        prefix = traits.Str(mandatory=True, desc="the path that every saved file begins with")

    class output_spec(TraitedSpec):
        out_files = traits.Dict(traits.Str, traits.Str, desc="the saved files, by input")

    _always_run = True

    def __init__(self, suffixes: dict[str, str], **inputs: Any) -> None:
        super().__init__()
        self._suffixes = suffixes
        add_traits(self.inputs, list(suffixes))
        self.inputs.trait_set(**inputs)

    def _run_interface(self, runtime: Any) -> Any:
        self._results["out_files"] = saved = {}
        for name, suffix in self._suffixes.items():
            if isdefined(source := getattr(self.inputs, name)):
                saved[name] = f"{self.inputs.prefix}_{suffix}"
                with replacing(Path(saved[name])) as partial:
                    shutil.copyfile(source, partial)
        return runtime
