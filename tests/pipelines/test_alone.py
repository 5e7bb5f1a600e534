"""A scan's workflow, run by itself under Nipype's default settings."""

import pytest

from adnipype.workflows import init_pet_wf, init_t1_wf


@pytest.mark.parametrize(
    ("factory", "scan", "files"),
    [
        (init_t1_wf, "t1", {"morphometry.tsv", "dseg.nii.gz", "xfm.nii.gz", "qc.json", "overlay.jpg"}),
        (init_pet_wf, "pet", {"regions.tsv", "preproc.nii.gz", "xfm.nii.gz", "qc.json", "overlay.jpg"}),
    ],
)
def test_its_outputs_are_still_there_afterwards(factory, scan, files, heads, tmp_path):
    workflow = factory()
    workflow.base_dir = str(tmp_path)
    workflow.inputs.inputnode.in_file = getattr(heads, scan)
    workflow.run()
    assert files <= {path.name for path in tmp_path.rglob("*")}
