"""A saved model on new people: from raw scans, images or a table to predictions and their reports."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype import IdentityInterface, Node, Workflow
from nipype.interfaces.base import BaseInterfaceInputSpec, Directory, TraitedSpec, traits

from adnipype.interfaces.base import Step, algorithm_version, file_list, made_file, same
from adnipype.interfaces.features import ExtractFactorLoadings, SelectVoxels
from adnipype.interfaces.predict import Classify, PublishPredictions, RemoveSiteEffects, hand_over
from adnipype.learning.storage import load_model
from adnipype.workflows.intake import Options, read_cases

_INPUTS = ("model_file", "input", "out_dir")
_OUTPUTS = ("predictions_file", "results_file", "report_file")


class ReadInput(Step):
    """Find the cases, and run the scans' own workflows on those that are raw. One that fails stops no other."""

    _always_run = True

    class input_spec(BaseInterfaceInputSpec):
        model_file = traits.Either(traits.Str, traits.Instance(Path), mandatory=True, desc="a saved model")
        input = traits.Either(traits.Str, traits.Instance(Path), mandatory=True, desc="a scan, a folder or a table")
        out_dir = traits.Either(traits.Str, traits.Instance(Path), mandatory=True, desc="OUT")
        start = traits.Str(mandatory=True, desc="where relative paths start")
        options = traits.Instance(Options, mandatory=True, desc="what the model cannot say")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        state = made_file("the model and the cases")
        matrices = file_list("cases by voxels, for each rule on images")
        voxel_states = file_list("for SelectVoxels, likewise")
        factor_states = file_list("for ExtractFactorLoadings, likewise")
        out_dir = Directory(exists=True, desc="OUT")

    def _compute(self, folder: Path) -> dict[str, Any]:
        start, options = self.inputs.start, self.inputs.options
        model_file, path, out = (Path(start, getattr(self.inputs, name)) for name in _INPUTS)
        study = replace(options.study, labels=[Path(start, table) for table in options.study.labels])
        options = replace(options, study=study, pet_template=options.pet_template and Path(start, options.pet_template))
        model = load_model(model_file)
        return hand_over(model, read_cases(model, path, out, options), folder) | {"out_dir": str(out)}


def init_predict_wf(*, options: Options | None = None, name: str = "predict_wf") -> Workflow:
    """Apply a saved model, and write the predictions and their reports.

    inputnode: `model_file`, `input` (a scan, a folder, a data set or a table) and `out_dir`.
    outputnode: `predictions_file`, `results_file` and `report_file`.

    Run it with the Linear plugin: `options.resources` says how many scans are measured at a time.
    """
    inputnode = Node(IdentityInterface(list(_INPUTS)), "inputnode")
    read = Node(ReadInput(options=options or Options(), start=str(Path.cwd())), "read_input")
    select = Node(SelectVoxels(), "select_voxels")
    harmonize = Node(RemoveSiteEffects(), "harmonize")
    extract = Node(ExtractFactorLoadings(), "extract_loadings")
    classify = Node(Classify(), "classify")
    publish = Node(PublishPredictions(), "publish")
    outputnode = Node(IdentityInterface(list(_OUTPUTS)), "outputnode")

    workflow = Workflow(name)
    workflow.connect(
        [
            (inputnode, read, same(*_INPUTS)),
            (read, select, [("matrices", "in_matrix"), ("voxel_states", "state_file")]),
            (select, harmonize, [("out_file", "in_files")]),
            (harmonize, extract, [("out_files", "in_file")]),
            (read, extract, [("factor_states", "state_file")]),
            (extract, classify, [("out_file", "loadings")]),
            *((read, node, same("state")) for node in (harmonize, classify)),
            (classify, publish, same("assessment")),
            (read, publish, same("out_dir")),
            (publish, outputnode, same(*_OUTPUTS)),
        ]
    )
    return workflow
