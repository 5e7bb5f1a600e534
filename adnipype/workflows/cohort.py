"""The group level: validate, refit on everyone, and write the results."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from nipype import IdentityInterface, Node, Workflow

from adnipype import progress
from adnipype.cohort.columns import LabelOptions
from adnipype.cohort.outputs import scratch_folder
from adnipype.interfaces.evaluation import BuildModels, PublishResults, Replicate, Validate
from adnipype.interfaces.features import ExtractFactorLoadings, SelectVoxels
from adnipype.interfaces.report import WriteReport
from adnipype.learning.settings import Settings
from adnipype.reports.graph import record_workflow
from adnipype.workflows.execution import run_once
from adnipype.workflows.resources import Resources

_OUTPUTS = ("out_dir", "results_file", "predictions_file", "evaluation_file", "model_files")


def init_cohort_wf(
    *,
    settings: Settings | None = None,
    label_options: LabelOptions | None = None,
    n_procs: int = 1,
    mem_gb: float = 4.0,
    name: str = "cohort_wf",
) -> Workflow:
    """Evaluate a cohort, and write `<out_dir>/group`.

    inputnode, with absolute paths: `features` (a run's group/scans.tsv, a table of measures, or a folder of images in
    one space), `labels` (a list of tables, if `features` needs any) and `out_dir`. `input_dir`, a run's input, only
    lets a replication show raw slices.
    outputnode: `out_dir`, `results_file`, `predictions_file`, `evaluation_file` and `model_files`.

    Groups that are too small for the folds leave the results empty, and a note with the counts in `evaluation_file`.
    """
    settings = settings or Settings()
    resources = {"n_threads": n_procs, "mem_gb": mem_gb}
    inputnode = Node(
        IdentityInterface(["features", "labels", "out_dir", "input_dir"], mandatory_inputs=False), "inputnode"
    )
    inputnode.inputs.trait_set(labels=[], input_dir="")
    validate = Node(Validate(settings=settings, label_options=label_options or LabelOptions(), **resources), "validate")
    select = Node(SelectVoxels(n_voxels=settings.n_voxels), "select_voxels")
    extract = Node(ExtractFactorLoadings(), "extract_loadings")
    models = Node(BuildModels(), "build_models")
    publish = Node(PublishResults(), "publish")
    outputnode = Node(IdentityInterface(list(_OUTPUTS)), "outputnode")

    workflow = Workflow(name)
    workflow.connect(
        [
            (inputnode, validate, [("features", "features"), ("labels", "labels")]),
            (validate, select, [("training_sets", "in_matrix")]),
            (validate, extract, [("n_factors", "n_factors")]),
            (select, extract, [("out_file", "in_file")]),
            (validate, models, [("state", "state")]),
            (select, models, [("t_map", "t_maps")]),
            (extract, models, [("state_file", "factor_states"), ("patterns", "patterns")]),
            (inputnode, publish, [("out_dir", "out_dir")]),
            (validate, publish, [("state", "state")]),
            (models, publish, [("files", "model_files")]),
            (publish, outputnode, [(output, output) for output in _OUTPUTS]),
        ]
    )
    if settings.replicate:
        replicate = Node(Replicate(**resources), "replicate")
        workflow.connect(inputnode, "input_dir", replicate, "input_dir")
        workflow.connect(validate, "state", replicate, "state")
        workflow.connect([(replicate, publish, [("files", "replication_files"), ("summary", "replication")])])
    return workflow


@progress.task("Evaluating")
def evaluate_and_report(
    features: Path,
    out: Path,
    source: Path,
    labels: Sequence[Path],
    label_options: LabelOptions,
    settings: Settings,
    resources: Resources,
) -> None:
    """Run the cohort workflow, and the report after it. `source` is what the user gave as the input."""
    workflow = init_cohort_wf(
        settings=settings, label_options=label_options, n_procs=resources.nprocs, mem_gb=resources.mem_gb
    )
    workflow.get_node("inputnode").inputs.trait_set(
        features=str(features.absolute()),
        labels=[str(path.absolute()) for path in labels],
        out_dir=str(out.absolute()),
        input_dir=str((source if source.is_dir() else source.parent).absolute()),
    )
    workflow.connect(workflow.get_node("outputnode"), "out_dir", Node(WriteReport(), "report"), "out_dir")
    record_workflow(workflow, out)

    progress.say("Evaluating, with both papers' experiments." if settings.replicate else "Evaluating.")
    scratch = scratch_folder(out, resources.work_dir, "group")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        run_once(workflow, scratch, verbose=resources.verbose)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    progress.say(*json.loads((out / "group/evaluation.json").read_bytes())["notes"])
