"""The group level's steps. They pass their state on as pickles in the work folder, and always run.

`OUT/group` is not touched until the last of them, so a failure leaves the results of an earlier run whole.
"""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype.interfaces.base import BaseInterfaceInputSpec, Directory, File, TraitedSpec, traits

from adnipype.cohort.columns import LabelOptions
from adnipype.cohort.features import read_features
from adnipype.cohort.results import publish
from adnipype.interfaces.base import Step, algorithm_version, made_file, required_file
from adnipype.interfaces.features import load_matrix, save_map, save_matrix
from adnipype.learning.evaluation import evaluate, selection_frequency
from adnipype.learning.parallel import affordable_threads
from adnipype.learning.refitting import ImageFit, assemble, parts_on_everyone, start_fits
from adnipype.learning.replication import replicate
from adnipype.learning.samples import Samples
from adnipype.learning.settings import Settings
from adnipype.learning.storage import SUFFIX, model_bytes
from adnipype.learning.training import Training


def _store(value: Any, path: Path) -> str:
    with path.open("wb") as stream:
        pickle.dump(value, stream, protocol=5)
    return str(path)


def _restore(path: str) -> Any:
    with Path(path).open("rb") as stream:
        return pickle.load(stream)


def _files(desc: str, **metadata: Any) -> Any:
    return traits.List(File(exists=True), desc=desc, **metadata)


class _Step(Step):
    _always_run = True


class _StepInputs(BaseInterfaceInputSpec):
    algorithm_version = algorithm_version(1)


class _Resources(_StepInputs):
    n_threads = traits.Range(low=1, value=1, usedefault=True, nohash=True, desc="folds at a time")
    mem_gb = traits.Float(4, usedefault=True, nohash=True, desc="fewer threads run where they would need more")


class _ValidateInputs(_Resources):
    features = traits.Str(mandatory=True, desc="a run's group/scans.tsv, a table of measures, or a folder of images")
    labels = _files("tables of diagnoses and covariates", usedefault=True)
    label_options = traits.Instance(LabelOptions, (), usedefault=True, desc="how to read those")
    settings = traits.Instance(Settings, (), usedefault=True, desc="what to evaluate")


class _ValidateOutputs(TraitedSpec):
    state = made_file("the evaluation, for the later steps")
    training_sets = _files("everyone's images, for each model that needs them")
    n_factors = traits.List(traits.Int, desc="for each training set, as its inner folds chose")


class Validate(_Step):
    """Run every method through nested cross-validation, and make ready to refit the primary ones on everyone."""

    input_spec = _ValidateInputs
    output_spec = _ValidateOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        labels = [Path(file) for file in inputs.labels]
        features = read_features(Path(inputs.features), labels, inputs.label_options, inputs.settings)
        n_threads = affordable_threads(features.samples, inputs.n_threads, inputs.mem_gb)
        evaluation = evaluate(features.samples, inputs.settings, n_threads)

        def hand_over(number: int, training: Training, samples: Samples) -> str:
            assert samples.voxels is not None
            voxels = replace(samples.voxels, indices=samples.voxels.indices[training.columns])
            arrays = {"X": training.X, "labels": training.positive, "weights": training.visit_weights}
            return save_matrix(folder / f"training{number}.npz", voxels, **arrays)

        fits = start_fits(evaluation, hand_over, n_threads)
        waiting = [fit for fit in fits.values() if isinstance(fit, ImageFit)]
        return {
            "state": _store((features, evaluation, fits), folder / "evaluation.pickle"),
            "training_sets": [fit.handle for fit in waiting],
            "n_factors": [fit.n_factors for fit in waiting],
        }


class _ModelInputs(_StepInputs):
    state = required_file("from Validate")
    t_maps = _files("from SelectVoxels, one for each training set", mandatory=True)
    factor_states = _files("from ExtractFactorLoadings, likewise", mandatory=True)
    patterns = _files("from ExtractFactorLoadings, likewise", mandatory=True)


class _Made(TraitedSpec):
    files = traits.Dict(traits.Str, File(exists=True), desc="by their names under OUT/group")


class BuildModels(_Step):
    """Fit the last classifiers on everyone, and make a model file and maps for each contrast and modality."""

    input_spec = _ModelInputs
    output_spec = _Made

    def _compute(self, folder: Path) -> dict[str, Any]:
        features, evaluation, rules = _restore(self.inputs.state)
        files, node_maps = {}, {}
        waiting = [key for key, fit in rules.items() if isinstance(fit, ImageFit)]
        made = zip(waiting, self.inputs.factor_states, self.inputs.t_maps, self.inputs.patterns, strict=True)
        for key, state_file, t_map, patterns in made:
            voxels, state = load_matrix(state_file, "patterns", "loadings")
            rules[key] = rules[key].finish(voxels.indices, state["patterns"], state["loadings"])
            node_maps[key] = {"t": t_map, "factors": patterns}
        for done in evaluation.primaries:
            name = f"{done.experiment.contrast.file_name}_{done.experiment.modality}"
            path = folder / f"{name}{SUFFIX}"
            path.write_bytes(model_bytes(assemble(evaluation, done, rules, features.simulated)))
            files[f"models/{path.name}"] = str(path)
            key, *more = parts_on_everyone(done.experiment)
            if not more and (voxels := done.experiment.sources[0].voxels):
                rule, selected = rules[key], replace(voxels, indices=voxels.indices[rules[key].columns])
                weights = rule.patterns @ rule.classifier.weights / len(rule.patterns)
                maps = node_maps[key] | {
                    "selection": save_map(folder / f"{name}_selection.nii.gz", voxels, selection_frequency(done)),
                    "weights": save_map(folder / f"{name}_weights.nii.gz", selected, weights),
                }
                files |= {f"maps/{name}_{kind}.nii.gz": file for kind, file in maps.items()}
        return {"files": files}


class _ReplicateInputs(_Resources):
    input_dir = traits.Str(usedefault=True, desc="the folder of raw scans, for the figure that shows some")
    state = required_file("from Validate")


class _ReplicateOutputs(_Made):
    summary = traits.Dict(desc="the entries for the report, the paper-protocol results, and notes")


class Replicate(_Step):
    """Make both papers' tables and figures, by their own protocol and nested."""

    input_spec = _ReplicateInputs
    output_spec = _ReplicateOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        from adnipype.reports.replication import write_replication  # matplotlib is slow to import

        features, evaluation, _ = _restore(self.inputs.state)
        n_threads = affordable_threads(features.samples, self.inputs.n_threads, self.inputs.mem_gb)
        replications = replicate(evaluation, n_threads)
        details = folder, features.simulated, Path(self.inputs.input_dir)
        entries = [entry for each in replications for entry in write_replication(each, *details)]
        names = [entry[kind] for entry in entries for kind in ("table", "figure") if entry[kind]]
        summary = {
            "entries": entries,
            "results": [row for each in replications for row in each.results],
            "notes": [note for each in replications for note in each.notes],
        }
        return {"files": {name: str(folder / name) for name in names}, "summary": summary}


class _PublishInputs(_StepInputs):
    state = required_file("from Validate")
    out_dir = traits.Str(mandatory=True, desc="OUT")
    model_files = traits.Dict(mandatory=True, desc="from BuildModels")
    replication_files = traits.Dict(usedefault=True, desc="from Replicate")
    replication = traits.Dict(usedefault=True, desc="Replicate's summary")


class _PublishOutputs(TraitedSpec):
    out_dir = Directory(exists=True, desc="OUT")
    results_file = made_file("results.tsv")
    predictions_file = made_file("predictions.tsv")
    evaluation_file = made_file("evaluation.json: notes, settings and a methods paragraph")
    model_files = _files("a saved model for each contrast and modality")


class PublishResults(_Step):
    """Write the tables to OUT/group, and put the models, maps and figures beside them."""

    input_spec = _PublishInputs
    output_spec = _PublishOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        features, evaluation, _ = _restore(self.inputs.state)
        group, files = Path(self.inputs.out_dir, "group"), self.inputs.model_files | self.inputs.replication_files
        publish(group, features, evaluation, files, self.inputs.replication)
        return {
            "out_dir": self.inputs.out_dir,
            "results_file": str(group / "results.tsv"),
            "predictions_file": str(group / "predictions.tsv"),
            "evaluation_file": str(group / "evaluation.json"),
            "model_files": [str(group / name) for name in files if name.startswith("models/")],
        }
