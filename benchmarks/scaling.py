"""Each job on a cohort of the papers' size, and on one ten times as large.

    python benchmarks/scaling.py FOLDER [--modality pet T1w]

The large cohort holds each person ten times, under new names. Its outputs are copies with 2% of noise added, so that
none counts as a duplicate. Its accuracies mean nothing. The large PET cohort is also measured in full.
"""

import hashlib
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from timing import adnipype, arguments, cohort, measured_cohort

from adnipype.cohort.images import read_volume, write_volume
from adnipype.cohort.records import input_stamp, read_record, write_record
from adnipype.cohort.study import read_study

COPIES = 10
random = np.random.default_rng(0)


def link_people(source, target, copies):
    for path in source.glob("sub-*/*/*"):
        for copy in range(copies):
            new = target / path.relative_to(source).as_posix().replace("sub-", f"sub-{copy}")
            new.parent.mkdir(parents=True, exist_ok=True)
            new.hardlink_to(path)
    shutil.copy(source / "dataset_description.json", target)


def add_noise(path):
    """The file is replaced, so the one that it is linked to stays as it is."""
    if path.suffix == ".gz":
        image = read_volume(path)
        write_volume(replace(image, data=image.data * np.float32(random.normal(1, 0.02, image.data.shape))), path)
    else:
        table = pd.read_csv(path, sep="\t", index_col=0)
        path.unlink()
        (table * random.normal(1, 0.02, table.shape)).to_csv(path, sep="\t", na_rep="n/a")


def multiply(small_study, small_out, folder, copies):
    """A study, and the finished participant level for it."""
    study, out = folder / "study", folder / "out"
    link_people(small_study, study, copies)
    link_people(small_out, out, copies)
    people = pd.read_csv(small_study / "participants.tsv", sep="\t")
    renamed = (people.replace({"participant_id": {"sub-": f"sub-{copy}"}}, regex=True) for copy in range(copies))
    pd.concat(renamed).to_csv(study / "participants.tsv", sep="\t", index=False)
    for scan in read_study(study).kept:
        record = read_record(prefix := out / scan.prefix)
        record.input_stamp, record.input_hash = input_stamp(scan), hashlib.sha256(scan.prefix.encode()).hexdigest()
        for output, entry in record.outputs.items():
            entry["name"] = f"{scan.occasion.participant_id}_{entry['name'].partition('_')[2]}"
            if output in ("preproc", "regions", "morphometry", "modulated_gm"):
                add_noise(record.file(prefix, output))
                entry["size"] = record.file(prefix, output).stat().st_size
        write_record(record, prefix)
    return study, out


def costs(modality, study, out):
    found = {
        "inspect": adnipype("inspect", study),
        "group level, with the reports": adnipype("run", study, out, "group"),
    }
    for page in list(out.rglob("*report.html")):
        page.unlink()
    found["reports alone"] = adnipype("run", study, out, "--reports-only")
    adnipype("run", study, out)
    found["rerun"] = adnipype("run", study, out)
    if modality == "pet":
        found["measuring"] = adnipype("run", study, out.with_name("anew"), "participant")
    return found


args = arguments(__doc__)
for modality in args.modality:
    originals, sizes = (cohort(args.folder, modality), measured_cohort(args.folder, modality)), []
    for copies in (1, COPIES):
        with tempfile.TemporaryDirectory(dir=args.folder) as name:
            sizes.append(costs(modality, *multiply(*originals, Path(name), copies)))
    for job, small in sizes[0].items():
        large = sizes[1][job]
        print(f"{modality}, {job}: {small} | {large} | {large.seconds / small.seconds:.1f} times", flush=True)
