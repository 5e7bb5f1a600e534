"""Running the commands as a user would, and reading what they wrote."""

import pandas as pd

from adnipype.cli import main

QUICK = ("--repeats", 1, "--covariates", "--nprocs", 1)


def adnipype(*words):
    return main([str(word) for word in words])


def read(path):
    return pd.read_csv(path, sep="\t", na_values="n/a", keep_default_na=False)


def predicted(model, source, out, *options, status=0):
    assert adnipype("predict", model, source, out, "--nprocs", 1, *options) == status
    return read(out / "predictions.tsv")
