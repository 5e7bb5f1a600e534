"""The node that writes the reports."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import BaseInterfaceInputSpec, Directory, TraitedSpec

from adnipype.interfaces.base import Step, algorithm_version, made_file
from adnipype.reports.pages import write_report


class WriteReport(Step):
    """Write `report.html`, and a page for each scan, from what the output folder holds."""

    class input_spec(BaseInterfaceInputSpec):
        out_dir = Directory(exists=True, mandatory=True, resolve=True, desc="the output folder of `run` or `evaluate`")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        report_file = made_file("the cohort's report")

    _always_run = True  # Nipype's cache cannot see into a folder

    def _compute(self, folder: Path) -> dict[str, Any]:
        return {"report_file": write_report(self.inputs.out_dir)}
