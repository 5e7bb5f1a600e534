"""One T1 scan, from the raw file to its tissues, measures and quality."""

from nipype import IdentityInterface, Node, Workflow

from adnipype.imaging.structures import STRUCTURES
from adnipype.imaging.templates import SPACE
from adnipype.interfaces.base import keep_outputs, same
from adnipype.interfaces.compactness import MeasureCompactness
from adnipype.interfaces.t1 import (
    CheckT1,
    CorrectBias,
    ExportTissues,
    LabelStructures,
    RegisterT1,
    SegmentTissues,
    WarpPriors,
)
from adnipype.workflows import spm

# The fields of `outputnode`, and how the name of each one's file ends in an output folder.
OUTPUTS = {
    "dseg": "dseg.nii.gz",
    "lobes": "seg-lobes_dseg.nii.gz",
    "gm": "label-GM_probseg.nii.gz",
    "wm": "label-WM_probseg.nii.gz",
    "csf": "label-CSF_probseg.nii.gz",
    "modulated_gm": f"space-{SPACE}_label-GM_desc-modulated_probseg.nii.gz",
    "morphometry": "morphometry.tsv",
    "xfm": f"from-T1w_to-{SPACE}_mode-image_xfm.nii.gz",
    "overlay": "overlay.jpg",
    "qc": "qc.json",
}


def init_t1_wf(*, engine: str = "native", segmentation: str = "mixture", name: str = "t1_wf") -> Workflow:
    """Measure the scan at `inputnode.in_file`. `outputnode` has the fields of `OUTPUTS`.

    `engine` is "native" or "spm", and `segmentation` is "mixture" (with SPM, its own tissues) or "meanshift".
    Read the status in `outputnode.qc` before trusting the rest.
    """
    workflow = Workflow(name=name)
    inputnode = Node(IdentityInterface(["in_file"]), name="inputnode")
    correct = Node(CorrectBias(), name="correct", mem_gb=1)
    segment = Node(SegmentTissues(method=segmentation), name="segment", mem_gb=1.5)
    label = Node(LabelStructures(), name="label", mem_gb=1)
    measure = Node(MeasureCompactness(structures=STRUCTURES), name="measure")
    export = Node(ExportTissues(), name="export", mem_gb=1)
    check = Node(CheckT1(), name="check", mem_gb=1)
    outputnode = Node(IdentityInterface(list(OUTPUTS)), name="outputnode")

    if spm.is_chosen(engine):
        register, priors, spm_tissues, verdict = spm.add_segment(workflow, inputnode, segment, check)
        tissues = segment if segmentation == "meanshift" else spm_tissues
    else:
        register = Node(RegisterT1(), name="register", mem_gb=1)
        priors = Node(WarpPriors(), name="priors", mem_gb=1)
        tissues, verdict = segment, check
        workflow.connect(inputnode, "in_file", register, "in_file")

    workflow.connect(
        [
            *((inputnode, node, same("in_file")) for node in (correct, export, check)),
            *((register, node, same("xfm_file")) for node in (priors, export, check)),
            *((priors, node, same("priors_file")) for node in (correct, segment, label)),
            *((correct, node, same("corrected_file")) for node in (segment, check)),
            *((tissues, node, same("fraction_files")) for node in (label, export, check)),
            *((label, node, same("lobes_file")) for node in (export, check)),
            (label, measure, [("structures_file", "in_file")]),
            (measure, check, same("volumes_ml")),
            (register, outputnode, [("xfm_file", "xfm")]),
            (measure, outputnode, [("out_file", "morphometry")]),
            (export, outputnode, same("dseg", "lobes", "gm", "wm", "csf", "modulated_gm")),
            (check, outputnode, same("overlay")),
            (verdict, outputnode, same("qc")),
        ]
    )
    keep_outputs(measure, export, check)
    return workflow
