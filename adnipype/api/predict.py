"""A saved model on new people."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from adnipype import progress
from adnipype.api.options import sort_options
from adnipype.cohort.files import PathLike
from adnipype.cohort.tables import load_output
from adnipype.workflows.execution import run_once
from adnipype.workflows.intake import Options
from adnipype.workflows.predict import init_predict_wf


@progress.shown()
def predict(model_file: PathLike, input: PathLike, out_dir: PathLike, **options: Any) -> pd.DataFrame:
    """Apply a saved model to raw scans, images or a table, and return predictions.tsv.

    The options are those of `adnipype predict`. Raises InputError if the job cannot be done.
    """
    (chosen,) = sort_options(options, Options)
    workflow = init_predict_wf(options=chosen)
    workflow.get_node("inputnode").inputs.trait_set(model_file=str(model_file), input=str(input), out_dir=str(out_dir))
    if work_dir := chosen.resources.work_dir:
        work_dir.mkdir(parents=True, exist_ok=True)
    # Not in OUT, which is untouched until the model and the input have been checked.
    with tempfile.TemporaryDirectory(prefix="adnipype_", dir=work_dir) as scratch:
        run_once(workflow, Path(scratch), verbose=chosen.resources.verbose)
    return load_output(Path(out_dir, "predictions.tsv"))
