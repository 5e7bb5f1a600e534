"""The node that writes the reports."""

from typing import Any

from nipype.interfaces.base import BaseInterfaceInputSpec, Directory, File, SimpleInterface, TraitedSpec, traits

from adnipype.reports.pages import write_report


class _Inputs(BaseInterfaceInputSpec):
    out_dir = Directory(exists=True, mandatory=True, resolve=True, desc="the output folder of `run` or `evaluate`")
    algorithm_version = traits.Int(1, usedefault=True)


class _Outputs(TraitedSpec):
    report_file = File(exists=True)


class WriteReport(SimpleInterface):
    """Write `report.html`, and a page for each scan, from what the output folder holds."""

    input_spec = _Inputs
    output_spec = _Outputs
    _always_run = True  # Nipype's cache cannot see into a folder

    def _run_interface(self, runtime: Any) -> Any:
        self._results["report_file"] = str(write_report(self.inputs.out_dir))
        return runtime
