"""The steps that apply a saved model, on either side of `SelectVoxels` and `ExtractFactorLoadings`.

Lists of files have an entry for each of the model's rules on images, and none for its rules on measures.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import BaseInterfaceInputSpec, Directory, TraitedSpec

from adnipype.cohort.outputs import locked
from adnipype.interfaces.base import Step, algorithm_version, file_list, made_file, required_file
from adnipype.interfaces.states import load_matrix, load_state, save_matrix, save_state
from adnipype.learning.adjustment import Confounds
from adnipype.learning.assessment import Cases, assess
from adnipype.learning.model import Model
from adnipype.reports.predictions import publish_predictions


def hand_over(model: Model, cases: Cases, folder: Path) -> dict[str, Any]:
    """The cases, and for each rule on images its matrix and the states that the two feature nodes apply."""
    matrices: list[str] = []
    selections, factors = [], []
    for source, X in zip(model.sources, cases.matrices, strict=True):
        if source.voxels is None:
            continue
        matrix = save_matrix(folder / f"{source.modality}.npz", source.voxels, X=X)
        for rule in source.rules:
            kept, prefix = replace(source.voxels, indices=source.voxels.indices[rule.columns]), f"rule{len(matrices)}"
            matrices.append(matrix)
            selections.append(save_matrix(folder / f"{prefix}_voxels.npz", kept, fill=rule.fill))
            factors.append(save_matrix(folder / f"{prefix}_factors.npz", kept, patterns=rule.patterns))
    state = save_state((model, cases), folder / "cases.pickle")
    return {"state": state, "matrices": matrices, "voxel_states": selections, "factor_states": factors}


def _confounds(cases: Cases) -> Confounds:
    return Confounds(np.empty((len(cases.each), 0)), cases.sites)


class _Inputs(BaseInterfaceInputSpec):
    state = required_file("the model and the cases")
    algorithm_version = algorithm_version(1)


class RemoveSiteEffects(Step):
    """Take out the site effects that a harmonized model knows. For any other model, the voxels pass through."""

    class input_spec(_Inputs):
        in_files = file_list("from SelectVoxels", mandatory=True)

    class output_spec(TraitedSpec):
        out_files = file_list("the same matrices, harmonized")

    def _compute(self, folder: Path) -> dict[str, Any]:
        model, cases = load_state(self.inputs.state)
        rules = [rule for source in model.sources if source.voxels for rule in source.rules]
        made = []
        for number, (rule, file) in enumerate(zip(rules, self.inputs.in_files, strict=True)):
            voxels, arrays = load_matrix(file, "X")
            if rule.adjustment:
                rule.adjustment.apply(arrays["X"], _confounds(cases))
            made.append(save_matrix(folder / f"set{number}.npz", voxels, X=arrays["X"]))
        return {"out_files": made}


class Classify(Step):
    """Give each case its class, probabilities and flags, and validate the model where diagnoses are known."""

    class input_spec(_Inputs):
        loadings = file_list("from ExtractFactorLoadings", mandatory=True)

    class output_spec(TraitedSpec):
        assessment = made_file("for PublishPredictions")

    def _compute(self, folder: Path) -> dict[str, Any]:
        model, cases = load_state(self.inputs.state)
        loadings = (np.loadtxt(file, skiprows=1, ndmin=2) for file in self.inputs.loadings)
        everyone, confounds = np.arange(len(cases.each)), _confounds(cases)
        margins = [
            [
                rule.classifier.score(next(loadings)) if source.voxels else rule.score(X, everyone, confounds)
                for rule in source.rules
            ]
            for source, X in zip(model.sources, cases.matrices, strict=True)
        ]
        return {"assessment": save_state(assess(model, cases, np.array(margins)), folder / "assessment.pickle")}


class PublishPredictions(Step):
    """Write the tables, a page for each case, and a page that lists them."""

    _always_run = True

    class input_spec(BaseInterfaceInputSpec):
        assessment = required_file("from Classify")
        out_dir = Directory(exists=True, mandatory=True, desc="OUT")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        predictions_file = made_file("predictions.tsv")
        results_file = made_file("results.tsv: the external validation, or its header alone")
        report_file = made_file("report.html")

    def _compute(self, folder: Path) -> dict[str, Any]:
        out = Path(self.inputs.out_dir)
        with locked(out, "group"):
            publish_predictions(load_state(self.inputs.assessment), out)
        names = {"predictions_file": "predictions.tsv", "results_file": "results.tsv", "report_file": "report.html"}
        return {output: str(out / name) for output, name in names.items()}
