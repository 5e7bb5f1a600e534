"""Take small simulated cohorts through each kind of job, so that every loop is compiled before the image ships."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from adnipype.cli import main

QUICK = ["--repeats", "1", "--nprocs", "1"]


def adnipype(*arguments: object) -> None:
    if main([str(argument) for argument in arguments]) != 0:
        raise SystemExit(f"adnipype {arguments[0]} failed")


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    adnipype("simulate", folder / "one", "--cn", 1, "--mci", 0, "--ad", 0, "--nprocs", 1)
    # Mean shift starts from the mixture's evidence, so it runs the loops of both.
    adnipype("run", folder / "one", folder / "t1", "participant", "--segmentation", "meanshift", "--pet-via-t1")

    adnipype("simulate", folder / "many", "--cn", 6, "--mci", 0, "--ad", 6, "--modality", "pet", "--nprocs", 1)
    adnipype("run", folder / "many", folder / "pet", *QUICK)
    adnipype("predict", folder / "pet/group/models/CN-vs-AD_pet.adnipype", folder / "one", folder / "predicted")

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["a", "b", "c"])
    table = table.assign(participant_id=[f"sub-{n}" for n in table.index], diagnosis=["CN", "AD"] * 10)
    table.to_csv(folder / "table.csv", index=False)
    adnipype("evaluate", folder / "table.csv", folder / "table", *QUICK)
