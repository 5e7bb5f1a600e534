"""The group level's steps. They pass their state on as pickles in the work folder, and always run.

`OUT/group` is not touched until the last of them, so a failure leaves the results of an earlier run whole.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype.interfaces.base import BaseInterfaceInputSpec, Directory, File, TraitedSpec, traits

from adnipype.cohort.columns import LabelOptions
from adnipype.cohort.features import read_features
from adnipype.cohort.results import publish
from adnipype.interfaces.base import Step, algorithm_version, file_list, made_file, required_file
from adnipype.interfaces.states import load_matrix, load_state, save_map, save_matrix, save_state
from adnipype.learning.evaluation import evaluate, selection_frequency
from adnipype.learning.parallel import affordable_threads
from adnipype.learning.refitting import ImageFit, assemble, parts_on_everyone, start_fits
from adnipype.learning.replication import replicate
from adnipype.learning.samples import Samples
from adnipype.learning.settings import Settings
from adnipype.learning.storage import SUFFIX, model_bytes
from adnipype.learning.training import Training


class _Step(Step):
    _always_run = True


class _StepInputs(BaseInterfaceInputSpec):
    algorithm_version = algorithm_version(1)


class _Resources(_StepInputs):
    n_threads = traits.Range(low=1, value=1, usedefault=True, nohash=True, desc="folds at a time")
    mem_gb = traits.Float(4, usedefault=True, nohash=True, desc="fewer threads run where they would need more")


class Validate(_Step):
    """Run every method through nested cross-validation, and make ready to refit the primary ones on everyone."""

    class input_spec(_Resources):
        features = traits.Str(
            mandatory=True, desc="a run's group/scans.tsv, a table of measures, or a folder of images"
        )
        labels = file_list("tables of diagnoses and covariates", usedefault=True)
        label_options = traits.Instance(LabelOptions, (), usedefault=True, desc="how to read those")
        settings = traits.Instance(Settings, (), usedefault=True, desc="what to evaluate")

    class output_spec(TraitedSpec):
        state = made_file("the evaluation, for the later steps")
        training_sets = file_list("everyone's images, for each model that needs them")
        n_factors = traits.List(traits.Int, desc="for each training set, as its inner folds chose")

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
            "state": save_state((features, evaluation, fits), folder / "evaluation.pickle"),
            "training_sets": [fit.handle for fit in waiting],
            "n_factors": [fit.n_factors for fit in waiting],
        }


class _Made(TraitedSpec):
    files = traits.Dict(traits.Str, File(exists=True), desc="by their names under OUT/group")


class BuildModels(_Step):
    """Fit the last classifiers on everyone, and make a model file and maps for each contrast and modality."""

    class input_spec(_StepInputs):
        state = required_file("from Validate")
        t_maps = file_list("from SelectVoxels, one for each training set", mandatory=True)
        factor_states = file_list("from ExtractFactorLoadings, likewise", mandatory=True)
        patterns = file_list("from ExtractFactorLoadings, likewise", mandatory=True)

    output_spec = _Made

    def _compute(self, folder: Path) -> dict[str, Any]:
        features, evaluation, fits = load_state(self.inputs.state)
        rules, files, node_maps = dict(fits), {}, {}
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


class Replicate(_Step):
    """Make both papers' tables and figures, by their own protocol and nested."""

    class input_spec(_Resources):
        input_dir = traits.Str(usedefault=True, desc="the folder of raw scans, for the figure that shows some")
        state = required_file("from Validate")

    class output_spec(_Made):
        summary = traits.Dict(desc="the entries for the report, the paper-protocol results, and notes")

    def _compute(self, folder: Path) -> dict[str, Any]:
        from adnipype.reports.replication import write_replication  # matplotlib is slow to import

        features, evaluation, _ = load_state(self.inputs.state)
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


class PublishResults(_Step):
    """Write the tables to OUT/group, and put the models, maps and figures beside them."""

    class input_spec(_StepInputs):
        state = required_file("from Validate")
        out_dir = traits.Str(mandatory=True, desc="OUT")
        model_files = traits.Dict(mandatory=True, desc="from BuildModels")
        replication_files = traits.Dict(usedefault=True, desc="from Replicate")
        replication = traits.Dict(usedefault=True, desc="Replicate's summary")

    class output_spec(TraitedSpec):
        out_dir = Directory(exists=True, desc="OUT")
        results_file = made_file("results.tsv")
        predictions_file = made_file("predictions.tsv")
        evaluation_file = made_file("evaluation.json: notes, settings and a methods paragraph")
        model_files = file_list("a saved model for each contrast and modality")

    def _compute(self, folder: Path) -> dict[str, Any]:
        features, evaluation, _ = load_state(self.inputs.state)
        group, files = Path(self.inputs.out_dir, "group"), self.inputs.model_files | self.inputs.replication_files
        publish(group, features, evaluation, files, self.inputs.replication)
        return {
            "out_dir": self.inputs.out_dir,
            "results_file": str(group / "results.tsv"),
            "predictions_file": str(group / "predictions.tsv"),
            "evaluation_file": str(group / "evaluation.json"),
            "model_files": [str(group / name) for name in files if name.startswith("models/")],
        }
