"""The PET paper's two feature steps. Each fits on the images given, or applies a state that it fitted before.

Matrices and states are `.npz` files of plain arrays. A list of matrices gives a list of each output.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    File,
    InputMultiObject,
    TraitedSpec,
    isdefined,
    traits,
)

import adnipype  # its estimators load scikit-learn on first use, which applying a state never needs
from adnipype.choices import Scaling
from adnipype.cohort.features.stack import Stack, read_stack
from adnipype.cohort.tables import write_table
from adnipype.errors import InputError, ScanError
from adnipype.imaging.volume import Grid
from adnipype.interfaces.base import Step, algorithm_version, choice
from adnipype.interfaces.states import Arrays, load_matrix, save_map, save_matrix
from adnipype.learning.factors import project
from adnipype.learning.samples import Voxels
from adnipype.learning.selection import MIN_INTENSITY, take


def _one_or_more(desc: str, **metadata: Any) -> Any:
    """Unlike Nipype's multi-objects, this keeps a list of none or of one as a list."""
    return traits.Either(File(exists=True), traits.List(File(exists=True)), desc=desc, **metadata)


class SelectVoxels(Step):
    """Keep the voxels that differ most between two groups of images, by `TTestSelector`."""

    class input_spec(BaseInterfaceInputSpec):
        in_files = InputMultiObject(File(exists=True), mandatory=True, xor=["in_matrix"], desc="images in one space")
        in_matrix = _one_or_more(
            "in place of images: a masked matrix, with its labels to fit", mandatory=True, xor=["in_files"]
        )
        labels = traits.List(xor=["state_file"], desc="to fit: one of two labels for each image")
        state_file = _one_or_more("to apply: the state of an earlier fit, or one a matrix", xor=["labels"])
        n_voxels = traits.Range(low=1, value=2000, usedefault=True, desc="how many voxels to keep")
        min_intensity = traits.Float(MIN_INTENSITY, usedefault=True, desc="drop voxels whose training mean is lower")
        scaling = choice(Scaling, "first divide each image by its brightest 0.1%")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        out_file = _one_or_more("images by selected voxels, as the array X")
        state_file = _one_or_more("the fitted state, to apply to other images")
        t_map = _one_or_more("after a fit: t, of the label that sorts last minus the other")
        mask = _one_or_more("after a fit: the selected voxels")

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        if isdefined(inputs.in_matrix) and isdefined(inputs.state_file):
            tasks = enumerate(_with_states(inputs.in_matrix, inputs.state_file))
            found = [self._apply_matrix(*files, folder / f"set{k}.npz") for k, files in tasks]
            return _collated(found, inputs.in_matrix, ("out_file", "state_file"))
        if isdefined(inputs.in_matrix):
            found = [self._fit_matrix(file, folder / f"set{k}") for k, file in enumerate(_listed(inputs.in_matrix))]
            return _collated(found, inputs.in_matrix, ("out_file", "state_file", "t_map", "mask"))
        if isdefined(inputs.state_file):
            return self._apply(folder)
        if not isdefined(inputs.labels) or len(inputs.labels) != len(inputs.in_files):
            raise InputError("SelectVoxels needs a label for each image to fit, or a state_file to apply")
        stack = self._read(inputs.scaling, None)
        selector = adnipype.TTestSelector(inputs.n_voxels, inputs.min_intensity).fit(stack.X, inputs.labels)
        return _save_selection(selector, stack.X, stack.voxels, inputs.scaling, folder / "voxels")

    def _fit_matrix(self, file: str, prefix: Path) -> dict[str, str]:
        voxels, arrays = load_matrix(file, "X", "labels")
        selector = adnipype.TTestSelector(self.inputs.n_voxels, None)
        selector.fit(arrays["X"], arrays["labels"], arrays.get("weights"))
        return _save_selection(selector, arrays["X"], voxels, "none", prefix)

    def _apply(self, folder: Path) -> dict[str, str]:
        voxels, state = load_matrix(self.inputs.state_file, "fill", "scaling")
        stack = self._read(str(state["scaling"]), Grid(voxels.shape, voxels.affine))
        X = take(stack.X, np.arange(len(stack.X)), voxels.indices, state["fill"])
        return {"out_file": save_matrix(folder / "voxels.npz", voxels, X=X), "state_file": self.inputs.state_file}

    def _apply_matrix(self, file: str, state_file: str, path: Path) -> dict[str, str]:
        (voxels, arrays), (kept, state) = load_matrix(file, "X"), load_matrix(state_file, "fill")
        columns = pd.Index(voxels.indices).get_indexer(kept.indices)
        if voxels.shape != kept.shape or not np.allclose(voxels.affine, kept.affine) or (columns < 0).any():
            raise InputError(f"{file} lacks voxels that the state selects")
        X = take(arrays["X"], np.arange(len(arrays["X"])), columns, state["fill"])
        return {"out_file": save_matrix(path, kept, X=X), "state_file": state_file}

    def _read(self, scaling: str, grid: Grid | None) -> Stack:
        paths = [Path(file) for file in self.inputs.in_files]
        stack = read_stack(paths, scale=scaling == "brightest", grid=grid, keep_dim=True)
        if problem := next(filter(None, stack.problems), ""):
            raise ScanError(problem)
        return stack


class ExtractFactorLoadings(Step):
    """Describe each image by its factor loadings, by `FactorLoadings`."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = _one_or_more("images by voxels, from SelectVoxels", mandatory=True)
        n_factors = traits.Either(
            traits.Int, traits.List(traits.Int), default=17, usedefault=True, desc="to fit: one number, or one a matrix"
        )
        state_file = _one_or_more("to apply: the state of an earlier fit, or one a matrix")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        out_file = _one_or_more("a table of loadings, with a row for each image in order")
        state_file = _one_or_more("the fitted state, to apply to other images")
        patterns = _one_or_more("after a fit: a 4-D image of the factor patterns")

    def _compute(self, folder: Path) -> dict[str, Any]:
        files, applying = _listed(self.inputs.in_file), isdefined(self.inputs.state_file)
        prefixes = [folder / f"set{k}" for k in range(len(files))]
        if applying:
            tasks = zip(_with_states(files, self.inputs.state_file), prefixes, strict=True)
            found = [self._apply(file, state_file, prefix) for (file, state_file), prefix in tasks]
        else:
            found = list(map(self._fit, files, prefixes, np.broadcast_to(self.inputs.n_factors, len(files))))
        names = ("out_file", "state_file") if applying else ("out_file", "state_file", "patterns")
        return _collated(found, self.inputs.in_file, names)

    def _fit(self, file: str, prefix: Path, n_factors: int) -> dict[str, str]:
        voxels, arrays = load_matrix(file, "X")
        model = adnipype.FactorLoadings(int(n_factors)).fit(arrays["X"])
        state = {"patterns": model.patterns_, "loadings": model.loadings_}
        return {
            "out_file": _save_loadings(model.loadings_, prefix),
            "state_file": save_matrix(Path(f"{prefix}_state.npz"), voxels, **state),
            "patterns": save_map(Path(f"{prefix}_patterns.nii.gz"), voxels, model.patterns_),
        }

    def _apply(self, file: str, state_file: str, prefix: Path) -> dict[str, str]:
        voxels, arrays = load_matrix(file, "X")
        fitted_voxels, state = load_matrix(state_file, "patterns")
        if not np.array_equal(voxels.indices, fitted_voxels.indices):
            raise InputError("These factors were fitted on other voxels. Apply the same SelectVoxels state first")
        loadings = project(arrays["X"], state["patterns"])
        return {"out_file": _save_loadings(loadings, prefix), "state_file": state_file}


def _save_selection(selector: Any, X: np.ndarray, voxels: Voxels, scaling: str, prefix: Path) -> Arrays:
    kept = Voxels(voxels.shape, voxels.affine, voxels.indices[selector.voxels_])
    fill = selector.means_[selector.voxels_]
    return {
        "out_file": save_matrix(Path(f"{prefix}.npz"), kept, X=selector.transform(X)),
        "state_file": save_matrix(Path(f"{prefix}_state.npz"), kept, fill=fill, scaling=scaling),
        "t_map": save_map(Path(f"{prefix}_t.nii.gz"), voxels, selector.t_),
        "mask": save_map(Path(f"{prefix}_mask.nii.gz"), kept, np.ones(len(fill))),
    }


def _save_loadings(loadings: np.ndarray, prefix: Path) -> str:
    table = pd.DataFrame(loadings, columns=[f"factor_{k + 1}" for k in range(loadings.shape[1])])
    return str(write_table(table, f"{prefix}_loadings.tsv"))


def _listed(files: str | list[str]) -> list[str]:
    return [files] if isinstance(files, str) else files


def _with_states(files: str | list[str], states: str | list[str]) -> list[tuple[str, str]]:
    files = _listed(files)
    return list(zip(files, [states] * len(files) if isinstance(states, str) else states, strict=True))


def _collated(found: list[dict[str, str]], given: str | list[str], names: tuple[str, ...]) -> Arrays:
    return found[0] if isinstance(given, str) else {name: [outputs[name] for outputs in found] for name in names}
