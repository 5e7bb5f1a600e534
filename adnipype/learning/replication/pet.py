"""The experiments of Salas-Gonzalez et al. (2010)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adnipype.learning.contrasts import Contrast
from adnipype.learning.factors import fit_factors, standardize
from adnipype.learning.folds import deal, inner_folds
from adnipype.learning.likelihood import max_factors
from adnipype.learning.parallel import parallel_map
from adnipype.learning.planning import within
from adnipype.learning.replication.sweep import Key, Scores, Sweep
from adnipype.learning.replication.tables import NESTED, PAPER, Replication, first_scans, rates, side_by_side
from adnipype.learning.samples import Samples
from adnipype.learning.selection import strongest, t_statistics
from adnipype.learning.settings import Settings
from adnipype.progress import counted

ALL_COUNTS, MIDDLE_COUNTS = range(1, 41), range(10, 21)
MAX_LEAVE_ONE_OUT = 300  # people; a larger contrast gets ten folds
_NAMES = {"svm": "linear SVM", "lda": "linear discriminant", "qda": "quadratic discriminant"}


def replicate_pet(samples: Samples, contrasts: Sequence[Contrast], settings: Settings, n_threads: int) -> Replication:
    replication = Replication(first_scans(samples))
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for contrast in counted(contrasts, "Replicating the PET paper, by contrast"):
        for name, row in _Study(replication, contrast, settings, n_threads).run():
            rows[name].append({"contrast": contrast.name} | row)
    keys = {
        "factors": ["features", "classifier", "n_factors"],
        "table1_voxels": ["classifier", "n_voxels", "factors"],
        "table2_folds": ["classifier", "validation", "factors"],
        "table3_best": ["features"],
        "scaling": ["classifier", "scaling", "factors"],
    }
    for name, records in rows.items():
        table = pd.DataFrame(records)
        replication.tables[name] = side_by_side(table, ["contrast", *keys[name]]) if name in keys else table
    return replication


@dataclass
class _Study:
    """One contrast's experiments."""

    replication: Replication
    contrast: Contrast
    settings: Settings
    n_threads: int

    def __post_init__(self) -> None:
        self.people = within(self.replication.samples, self.contrast).people
        self.rows, self.positive = self.people.index.to_numpy(), self.contrast.encode(self.people["diagnosis"]) == 1
        self.samples = _scaled(self.replication.samples, "brightest")

    def run(self) -> Iterator[tuple[str, dict[str, Any]]]:
        n, n_voxels, seed = len(self.rows), self.settings.n_voxels, self.settings.seed
        folds, validation = np.arange(n), "leave-one-out"
        if n > MAX_LEAVE_ONE_OUT:
            folds, validation = deal(self.positive, 10, seed), "tenfold"
            self._note(f"with {n} people, ten folds stand in for leave-one-out")
        halves = deal(self.positive, 2, seed)
        middle = self._middle_counts(n - (halves == 0).sum())

        other_sizes = dict.fromkeys(self.settings.replicate_voxels, middle)
        main = self._both(Sweep(self.samples, other_sizes | {n_voxels: ALL_COUNTS}, ALL_COUNTS, all_voxels=True), folds)
        for protocol, scores in main.items():
            for key in (key for key in scores if key.n_voxels in (0, n_voxels)):
                names = {"features": key.features, "classifier": key.classifier, "n_factors": key.n_factors}
                yield "factors", names | {"protocol": protocol} | rates(self.positive, scores[key])
        self._note_limits(main[NESTED])
        for size in sorted({n_voxels, *other_sizes}, reverse=True):
            yield from self._means("table1_voxels", main, size, middle, n_voxels=size)

        yield from self._means("table2_folds", main, n_voxels, middle, validation=validation)
        if min(self.positive.sum(), (~self.positive).sum()) >= 4:
            twofold = self._both(Sweep(self.samples, {n_voxels: middle}), halves)
            yield from self._means("table2_folds", twofold, n_voxels, middle, validation="twofold")

        for scaling in ("none", "maximum"):
            scaled = self._both(Sweep(_scaled(self.replication.samples, scaling), {n_voxels: middle}), folds)
            yield from self._means("scaling", scaled, n_voxels, middle, scaling=scaling)
        yield from self._means("scaling", main, n_voxels, middle, scaling="brightest 0.1%")

        yield from self._best(main[PAPER])
        yield from self._describe()

    def _both(self, sweep: Sweep, folds: np.ndarray) -> dict[str, Scores]:
        arguments = self.rows, self.positive, folds, self.n_threads
        nested = sweep.nested(*arguments)
        return {
            PAPER: {key: scores for key, scores in sweep.paper(*arguments).items() if key in nested},
            NESTED: nested,
        }

    def _middle_counts(self, n_in_half: int) -> Sequence[int]:
        limit = max(max_factors(n_in_half, min(self.settings.n_voxels, *self.settings.replicate_voxels)), 1)
        if limit >= MIDDLE_COUNTS[-1]:
            return MIDDLE_COUNTS
        counts = range(max(limit // 2, 1), limit + 1)
        self._note(
            f"half of the people can hold {limit} factors, so means are over {counts[0]} to {limit}, not 10 to 20"
        )
        return counts

    def _means(
        self, table: str, by_protocol: dict[str, Scores], size: int, counts: Sequence[int], **names: Any
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        for protocol, scores in by_protocol.items():
            for classifier in _NAMES:
                keys = [key for count in counts if (key := Key("factors", size, count, classifier)) in scores]
                accuracy = pd.Series([rates(self.positive, scores[key])["accuracy"] for key in keys], dtype=float)
                span = f"{keys[0].n_factors} to {keys[-1].n_factors}" if keys else "none"
                row = {"classifier": classifier, **names, "factors": span, "protocol": protocol}
                yield table, row | {"accuracy": accuracy.mean(), "sd": accuracy.std()}

    def _best(self, paper: Scores) -> Iterator[tuple[str, dict[str, Any]]]:
        """The paper takes the top of a curve. Nested, each of ten folds chooses the number from inner folds."""
        n_voxels, seed = self.settings.n_voxels, self.settings.seed
        sweep = Sweep(self.samples, {n_voxels: ALL_COUNTS}, ALL_COUNTS, classifiers=["svm"])
        folds = deal(self.positive, min(10, self.positive.sum(), (~self.positive).sum()), seed)
        outer = sweep.nested(self.rows, self.positive, folds, self.n_threads)

        def choose(train: np.ndarray) -> dict[str, Key]:
            positive = self.positive[train]
            inner = sweep.nested(self.rows[train], positive, inner_folds(self.rows[train], positive, seed))
            inner = {key: scores for key, scores in inner.items() if key in outer}
            return {"factors": _top(inner, positive, "factors", n_voxels), "pca": _top(inner, positive, "pca", 0)}

        choices = parallel_map(choose, [folds != fold for fold in np.unique(folds)], self.n_threads)
        for features, size in ("factors", n_voxels), ("pca", 0):
            top = _top(paper, self.positive, features, size)
            nested = np.array([outer[choices[fold][features]][person] for person, fold in enumerate(folds)])
            typical = np.median([choice[features].n_factors for choice in choices])
            for protocol, scores, count in (PAPER, paper[top], top.n_factors), (NESTED, nested, typical):
                row = {"features": features, "protocol": protocol, **rates(self.positive, scores), "n_factors": count}
                yield "table3_best", row
        for classifier, name in _NAMES.items():
            top = _top(paper, self.positive, "factors", n_voxels, classifier)
            description = f"{top.n_factors} factor loadings, {name}"
            self.replication.add_result(
                self.contrast.name, f"factors-{classifier}", description, self.positive, paper[top]
            )

    def _describe(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Fitted on everyone, and scoring nobody."""
        everyone, n = Sweep(self.samples, {}).prepare(self.rows, self.positive), len(self.rows)
        t = t_statistics(everyone.X, np.arange(n), self.positive, np.ones(n))
        voxels = strongest(t, self.settings.n_voxels)
        t_map = np.zeros(self.samples.X.shape[1])
        t_map[everyone.columns] = t
        self.replication.t_maps[self.contrast.name] = t_map, everyone.columns[voxels]
        selected = {"n_selected": len(voxels), "n_lower_in_last_class": int((t[voxels] < 0).sum())}
        extremes = {"smallest_selected_abs_t": np.abs(t[voxels]).min(), "largest_abs_t": np.abs(t).max()}
        yield "voxels", {"n_in_mask": len(t), **selected, **extremes}

        counts = [count for count in ALL_COUNTS if count <= max_factors(n, len(voxels))]
        for count, factors in zip(counts, fit_factors(standardize(everyone.X[:, voxels]), counts), strict=True):
            fit = {
                "log_likelihood": factors.log_likelihood(len(voxels)),
                "mean_uniqueness": factors.uniquenesses.mean(),
            }
            yield "likelihood", {"n_factors": count} | fit
            if count == 2:
                for person, label, (a, b) in zip(
                    self.people["participant_id"], self.positive, factors.loadings, strict=True
                ):
                    name = self.contrast.classes[int(label)]
                    yield "loadings", {"participant_id": person, "class": name, "loading_1": a, "loading_2": b}

    def _note_limits(self, scores: Scores) -> None:
        for classifier in ("svm", "qda"):
            most = max(key.n_factors for key in scores if key.features == "factors" and key.classifier == classifier)
            if most < ALL_COUNTS[-1]:
                who = "the smaller class lets the quadratic discriminant" if classifier == "qda" else "a fold can"
                self._note(f"{who} hold {most} factors, not {ALL_COUNTS[-1]}")

    def _note(self, text: str) -> None:
        self.replication.notes.append(f"Replication, {self.samples.modality}, {self.contrast.name}: {text}.")


def _top(scores: Scores, positive: np.ndarray, features: str, n_voxels: int, classifier: str = "svm") -> Key:
    keys = [key for key in scores if key == Key(features, n_voxels, key.n_factors, classifier)]
    return max(keys, key=lambda key: rates(positive, scores[key])["accuracy"])


def _scaled(samples: Samples, scaling: str) -> Samples:
    """The images on another intensity scale. The 0.35 mask stays the same."""
    rows, peaks = samples.rows, np.ones(len(samples.X)) if samples.peaks is None else samples.peaks
    gains = np.ones(len(samples.X))
    if scaling == "brightest":
        gains = 1 / peaks
    elif scaling == "maximum":
        gains[rows] = [1 / np.nanmax(samples.X[row]) for row in rows]
    elif "divisor" in samples.scans:
        gains[rows] = samples.scans["divisor"]
    if np.allclose(gains, 1, atol=1e-4):
        return samples
    return replace(samples, X=samples.X * gains[:, None].astype(samples.X.dtype), peaks=peaks * gains)
