"""The dry run."""

from typing import Any

import pandas as pd

from adnipype import progress
from adnipype.api.options import sort_options
from adnipype.cohort.files import PathLike
from adnipype.cohort.study import StudyOptions, read_study
from adnipype.cohort.summary import scans_table


@progress.shown()
def inspect(input: PathLike, **options: Any) -> pd.DataFrame:
    """A row for every image in `input`, with its diagnosis and, if a run would not use it, the reason.

    The options are those of `adnipype inspect`. `attrs["notices"]` says how the labels were read, and gives the counts.
    """
    study = read_study(input, *sort_options(options, StudyOptions))
    table = scans_table(study, {})
    table.attrs["notices"] = study.notices
    return table
