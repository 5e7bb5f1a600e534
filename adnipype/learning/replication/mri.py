"""The experiments of Perez-Gonzalez et al. (2014). Measures other than NV and DC are one set of features."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from adnipype.learning.classifiers import fit_radial_svm
from adnipype.learning.contrasts import Contrast, by_severity
from adnipype.learning.folds import deal
from adnipype.learning.methods import search_radial
from adnipype.learning.parallel import parallel_map
from adnipype.learning.planning import within
from adnipype.learning.replication.tables import NESTED, PAPER, Replication, first_scans, side_by_side
from adnipype.learning.samples import HEAD_SIZE, PAPER_MEASURES, Samples
from adnipype.learning.selection import take
from adnipype.learning.settings import Settings
from adnipype.learning.statistics import auc, auc_error
from adnipype.learning.training import prepare

N_FOLDS = 5


def replicate_mri(samples: Samples, contrasts: Sequence[Contrast], settings: Settings, n_threads: int) -> Replication:
    replication = Replication(samples := first_scans(samples))
    measures = pd.DataFrame(samples.X[samples.rows], samples.rows, list(samples.features))
    if HEAD_SIZE in samples.covariates:
        measures["ICV"] = samples.covariates[HEAD_SIZE]
    diagnoses = samples.scans["diagnosis"]
    replication.tables["table1_means"] = pd.DataFrame(_compare(measures[name], diagnoses) for name in measures)
    replication.tables["table2_auc"] = pd.DataFrame(
        {"contrast": contrast.name, "measure": name} | _single_auc(measures[name], contrast.encode(diagnoses))
        for contrast in contrasts
        for name in samples.features
    )
    sets = {"all": np.arange(len(samples.features))}
    if samples.features == PAPER_MEASURES:
        sets = {"NV": sets["all"][:10], "DC": sets["all"][10:], "NV+DC": sets["all"]}
    if "prefix" in samples.scans:  # the segmentations are at hand
        replication.tables["examples"] = _typical_people(measures[["GM_nv", "GM_dc"]], samples.scans)
    accuracies, selections = [], []
    for contrast in contrasts:
        for name, columns in sets.items():
            for select in (False, True):
                trial = _Trial(within(samples, contrast), contrast, columns, select, settings.seed, n_threads)
                names = {"contrast": contrast.name, "features": name}
                accuracies += [names | {"subset": "selected" if select else "full"} | row for row in trial.accuracies()]
                if select:
                    selections += [names | row for row in trial.selections()]
        description = f"Forward selection from {name} measures, RBF SVM"
        replication.add_result(contrast.name, "selected-svm", description, trial.positive, trial.scores[PAPER])
    replication.tables["table3_accuracy"] = side_by_side(pd.DataFrame(accuracies), ["contrast", "features", "subset"])
    replication.tables["table4_features"] = pd.DataFrame(selections)
    return replication


class _Trial:
    """One set of features on one contrast, by both protocols on the same folds."""

    def __init__(
        self, samples: Samples, contrast: Contrast, columns: np.ndarray, select: bool, seed: int, n_threads: int
    ) -> None:
        people = samples.people
        rows, self.positive = people.index.to_numpy(), contrast.encode(people["diagnosis"]) == 1
        self.names = [samples.features[column] for column in columns]
        # The deal that a search on everyone also makes: the paper searches and scores on one set of folds.
        self.folds = deal(self.positive, min(N_FOLDS, self.positive.sum(), (~self.positive).sum()), seed)

        def search(among: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
            """Everyone's chosen features, their places, C and gamma, from a search among some of the people."""
            training = prepare(samples, "features", rows[among], self.positive[among], Settings())
            used, cost, gamma = search_radial(training, select, seed, columns, class_weights=False)
            return take(samples.X, rows, used, training.fill[used]), used, cost, gamma

        tests = [self.folds == fold for fold in np.unique(self.folds)]
        on_everyone, *by_fold = parallel_map(search, [np.ones(len(rows), bool), *(~test for test in tests)], n_threads)
        self.scores = {PAPER: np.empty(len(rows)), NESTED: np.empty(len(rows))}
        for test, own in zip(tests, by_fold, strict=True):
            for protocol, (X, _, cost, gamma) in (PAPER, on_everyone), (NESTED, own):
                machine = fit_radial_svm(X[~test], self.positive[~test], np.ones((~test).sum()), cost, gamma)
                self.scores[protocol][test] = machine.score(X[test])
        self.selected = np.isin(columns, on_everyone[1])
        self.frequency = np.mean([np.isin(columns, used) for _, used, _, _ in by_fold], axis=0)

    def accuracies(self) -> Iterator[dict[str, Any]]:
        tests = [self.folds == fold for fold in np.unique(self.folds)]
        for protocol, scores in self.scores.items():
            right = pd.Series([((scores > 0) == self.positive)[test].mean() for test in tests])
            areas = pd.Series([auc(self.positive[test], scores[test]) for test in tests])
            accuracy = {"accuracy": right.mean(), "accuracy_sd": right.std()}
            yield {"protocol": protocol, **accuracy, "auc": areas.mean(), "auc_sd": areas.std()}

    def selections(self) -> Iterator[dict[str, Any]]:
        for name, selected, frequency in zip(self.names, self.selected, self.frequency, strict=True):
            yield {"measure": name, "selected_on_everyone": selected, "share_of_nested_folds": frequency}


def _typical_people(measures: pd.DataFrame, scans: pd.DataFrame) -> pd.DataFrame:
    """The person nearest to each group's median."""
    offsets = (measures - measures.groupby(scans["diagnosis"]).transform("median")) / measures.std()
    nearest = (offsets**2).sum(axis=1).groupby(scans["diagnosis"]).idxmin()[by_severity(scans["diagnosis"])]
    return scans.loc[nearest, ["diagnosis", "participant_id"]].join(measures)


def _compare(values: pd.Series, diagnoses: pd.Series) -> dict[str, Any]:
    """Each group's mean and SD, one-way ANOVA, and the later groups that it differs from by Tukey's test."""
    groups = {name: values[diagnoses == name].dropna() for name in by_severity(diagnoses)}
    groups = {name: group for name, group in groups.items() if len(group) > 1}
    row: dict[str, Any] = {"measure": values.name}
    testable = len(groups) > 1 and any(group.nunique() > 1 for group in groups.values())
    pairwise = stats.tukey_hsd(*groups.values()).pvalue if testable else np.ones((len(groups), len(groups)))
    for i, (name, group) in enumerate(groups.items()):
        row |= {f"{name}_mean": group.mean(), f"{name}_sd": group.std()}
        if i < len(groups) - 1:
            row[f"{name}_differs_from"] = ", ".join(o for j, o in enumerate(groups) if j > i and pairwise[i, j] < 0.05)
    return row | {"anova_p": stats.f_oneway(*groups.values()).pvalue if testable else np.nan}


def _single_auc(values: pd.Series, classes: np.ndarray) -> dict[str, float]:
    """As in the paper, above 0.5 when the measure is lower in the last class."""
    known = (classes >= 0) & values.notna().to_numpy()
    first = classes[known] == 0
    if first.all() or not first.any():
        return {"auc": np.nan, "standard_error": np.nan}
    area = auc(first, values.to_numpy()[known])
    return {"auc": area, "standard_error": auc_error(area, first.sum(), (~first).sum())}
