"""One FDG-PET scan, from the raw frames to a scaled image in template space and its quality."""

from nipype import IdentityInterface, Node, Workflow

from adnipype.errors import InputError
from adnipype.imaging.templates import SPACE
from adnipype.interfaces.base import keep_outputs, same
from adnipype.interfaces.pet import AverageFrames, CheckPET, RegisterPET, RegisterPETViaT1, ScalePET
from adnipype.workflows import spm

# The fields of `outputnode`, and how the name of each one's file ends in an output folder.
OUTPUTS = {
    "preproc": f"space-{SPACE}_desc-preproc_pet.nii.gz",
    "regions": "regions.tsv",
    "xfm": f"from-pet_to-{SPACE}_mode-image_xfm.nii.gz",
    "overlay": "overlay.jpg",
    "qc": "qc.json",
}


def init_pet_wf(
    *,
    engine: str = "native",
    reference: str = "brightest",
    template: str | None = None,
    via_t1: bool = False,
    name: str = "pet_wf",
) -> Workflow:
    """Normalize the scan at `inputnode.in_file`. `outputnode` has the fields of `OUTPUTS`.

    `engine` is "native" or "spm".
    `reference` is "brightest", "pons", "cerebellum" or "brain". `template` is the path of your own FDG template.
    With `via_t1`, also give `inputnode.t1_file` and `inputnode.t1_xfm`, the `xfm` of that T1's workflow.
    Read the status in `outputnode.qc` before trusting the rest.
    """
    if via_t1 and template:
        raise InputError("A PET that is normalized through its T1 uses no PET template: choose one or the other")
    inputnode = Node(IdentityInterface(["in_file", *(["t1_file", "t1_xfm"] if via_t1 else [])]), name="inputnode")
    scale = Node(ScalePET(reference=reference), name="scale", mem_gb=0.5)
    check = Node(CheckPET(reference=reference), name="check", mem_gb=0.5)
    outputnode = Node(IdentityInterface(list(OUTPUTS)), name="outputnode")

    workflow = Workflow(name=name)
    own_template = {"template": template} if template else {}
    if spm.is_chosen(engine):
        frames, average = spm.add_realign(workflow)
        if via_t1:
            register = spm.add_coregister(workflow, average, inputnode)
        else:
            register = spm.add_normalize(workflow, average, **own_template)
    else:
        frames = average = Node(AverageFrames(), name="average", mem_gb=0.75)
        register = Node(RegisterPETViaT1() if via_t1 else RegisterPET(**own_template), name="register", mem_gb=0.5)
        workflow.connect(average, "out_file", register, "in_file")

    workflow.connect(
        [
            (inputnode, frames, same("in_file")),
            *((average, node, [("out_file", "in_file")]) for node in (scale, check)),
            *((register, node, same("xfm_file")) for node in (scale, check)),
            (frames, check, same("doubts")),
            (scale, check, same("preproc", "divisor")),
            (register, outputnode, [("xfm_file", "xfm")]),
            (scale, outputnode, same("preproc", "regions")),
            (check, outputnode, same("qc", "overlay")),
        ]
    )
    if via_t1:
        workflow.connect(inputnode, "t1_xfm", register, "t1_xfm")
    keep_outputs(scale, check)
    return workflow
