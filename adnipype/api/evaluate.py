"""The group level alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adnipype import progress
from adnipype.api.options import sort_options
from adnipype.api.outcome import Outcome
from adnipype.cohort.columns import LabelOptions
from adnipype.cohort.files import PathLike
from adnipype.cohort.outputs import claim_output, comes_from_simulation, locked
from adnipype.errors import InputError
from adnipype.learning.settings import Settings
from adnipype.workflows.resources import Resources


@dataclass(frozen=True)
class _Tables:
    labels: Sequence[Path] = ()
    label_options: LabelOptions = field(default_factory=LabelOptions)


@progress.shown()
def evaluate(features: PathLike, out_dir: PathLike, **options: Any) -> Outcome:
    """Validate classifiers on a table of measures, a folder of images in one space, or a run's output folder.

    The options are those of `adnipype evaluate`. Raises InputError if the job cannot be done.
    """
    tables, settings, resources = sort_options(options, _Tables, Settings, Resources)
    features, out = Path(features), Path(out_dir)
    if absent := [path for path in (features, *tables.labels) if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist")
    if out.resolve() in features.resolve().parents and features.resolve().parent.name == "group":
        raise InputError(f"{features} would be overwritten. Choose another output folder")
    from adnipype.workflows.cohort import evaluate_and_report  # a mistake is reported before Nipype has loaded

    claim_output(out, "evaluate", inputs=[features], simulated=comes_from_simulation(features))
    with locked(out, "group"):
        evaluate_and_report(features, out, features, tables.labels, tables.label_options, settings, resources)
    outcome = Outcome.read(out)
    if outcome.results.empty:
        raise InputError(f"nothing could be evaluated, for the reasons above. Report: {outcome.report}")
    return outcome
