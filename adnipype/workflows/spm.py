"""The SPM engine: its nodes, added to a workflow in place of the native steps."""

from typing import get_args

from nipype import Node, Workflow

from adnipype import interfaces as steps
from adnipype.choices import Engine
from adnipype.errors import InputError
from adnipype.interfaces.base import same


def is_chosen(engine: str) -> bool:
    if engine not in get_args(Engine):
        raise InputError(f'The engine is "native" or "spm", not {engine!r}')
    return engine == "spm"


def add_segment(workflow: Workflow, inputnode: Node, segment: Node, check: Node) -> tuple[Node, Node, Node, Node]:
    """Returns the nodes that give `xfm_file`, `priors_file`, SPM's `fraction_files` and the final `qc`."""
    prepare = Node(steps.PrepareForSPM(modality="T1w"), name="prepare", mem_gb=1)
    unified = Node(steps.NewSegment(write_deformation_fields=[True, False]), name="spm_segment", mem_gb=2.5)
    register = Node(steps.ImportDeformation(), name="register", mem_gb=1.5)
    priors = Node(steps.WarpSPMPriors(), name="priors", mem_gb=1)
    tissues = Node(steps.ImportTissues(), name="spm_tissues", mem_gb=1)
    compare = Node(steps.CheckSPM(), name="compare", mem_gb=1)
    workflow.connect(
        [
            (inputnode, prepare, same("in_file")),
            (prepare, unified, [("out_file", "channel_files")]),
            *((prepare, node, same("pose")) for node in (register, tissues)),
            *((unified, node, same("tpm_file")) for node in (register, priors)),
            (unified, register, [("inverse_deformation_field", "field_file")]),
            (unified, tissues, [("native_class_images", "class_images")]),
            (priors, tissues, same("priors_file")),
            (tissues, compare, [("fraction_files", "spm_files")]),
            (segment, compare, [("fraction_files", "own_files")]),
            (check, compare, same("qc")),
        ]
    )
    return register, priors, tissues, compare


def add_realign(workflow: Workflow) -> tuple[Node, Node]:
    """Returns the node that takes `in_file` and gives `doubts`, and the one that gives the static `out_file`."""
    split = Node(steps.SplitFrames(), name="split", mem_gb=0.75)
    # SPM's advice for PET, which is noisier than fMRI: more smoothing, and a second pass to the mean.
    realign = Node(steps.Realign(jobtype="estimate", fwhm=7, register_to_mean=True), name="spm_realign", mem_gb=1)
    average = Node(steps.AverageRealigned(), name="average", mem_gb=0.75)
    workflow.connect(
        [
            (split, realign, [("frame_files", "in_files")]),
            (split, average, same("frame_files", "weights")),
            (realign, average, [("modified_in_files", "realigned_files")]),
        ]
    )
    return split, average


def add_normalize(workflow: Workflow, average: Node, **own_template: str) -> Node:
    """Returns the node that gives `xfm_file`."""
    template = Node(steps.WriteFDGTemplate(**own_template), name="template", mem_gb=0.5)
    normalize = Node(steps.Normalize(jobtype="est", template_image_smoothing=8), name="spm_normalize", mem_gb=1)
    register = Node(steps.ImportNormalization(), name="register", mem_gb=0.5)
    _add_source(workflow, average, normalize, register)
    workflow.connect(
        [
            (template, normalize, [("template_file", "template")]),
            (template, register, same("template_file")),
            (normalize, register, [("normalization_parameters", "parameter_file")]),
        ]
    )
    return register


def add_coregister(workflow: Workflow, average: Node, inputnode: Node) -> Node:
    """Returns the node that takes `t1_xfm` and gives `xfm_file`."""
    prepare_t1 = Node(steps.PrepareForSPM(modality="T1w"), name="prepare_t1", mem_gb=1)
    coregister = Node(steps.Coregister(jobtype="estimate"), name="spm_coregister", mem_gb=1)
    register = Node(steps.ImportCoregistration(), name="register", mem_gb=0.5)
    _add_source(workflow, average, coregister, register)
    workflow.connect(
        [
            (inputnode, prepare_t1, [("t1_file", "in_file")]),
            (prepare_t1, coregister, [("out_file", "target")]),
            (prepare_t1, register, [("pose", "t1_pose")]),
            (coregister, register, [("coregistered_source", "coregistered_file")]),
        ]
    )
    return register


def _add_source(workflow: Workflow, average: Node, estimate: Node, register: Node) -> None:
    prepare = Node(steps.PrepareForSPM(modality="pet"), name="prepare", mem_gb=0.5)
    workflow.connect(
        [
            (average, prepare, [("out_file", "in_file")]),
            (prepare, estimate, [("out_file", "source")]),
            (prepare, register, [("out_file", "source_file"), *same("pose")]),
        ]
    )
