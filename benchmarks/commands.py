"""Each command from a cold start, on cohorts of the papers' sizes. overhead.py and scaling.py time `run`.

python benchmarks/commands.py FOLDER [--modality pet T1w]
"""

import tempfile
from pathlib import Path

from timing import adnipype, arguments, cohort, measured_cohort


def jobs(modality, study, run, out):
    model, scan = run / f"group/models/CN-vs-AD_{modality}.adnipype", min(study.glob("sub-*/*/*.nii.gz"))
    yield "inspect", [study]
    yield "evaluate, a run", [run, out / "run"]
    yield "evaluate --replicate", [run, out / "replicate", "--replicate"]
    yield "evaluate, one contrast, 19 permutations", [run, out / "p", "--contrast", "CN-vs-AD", "--permutations", 19]
    yield "predict, one raw scan", [model, scan, out / "one"]
    if modality == "pet":
        (images := out / "images").mkdir()
        for image in run.glob("sub-*/pet/*_desc-preproc_pet.nii.gz"):
            (images / image.name).symlink_to(image)
        yield "evaluate, a folder of images", [images, out / "folder", "--labels", study / "participants.tsv"]
        yield "predict, the raw cohort", [model, study, out / "all"]
    else:
        yield "evaluate, a table", [run / "group/morphometry.tsv", out / "table"]
        yield "predict, a table", [model, run / "group/morphometry.tsv", out / "rows"]


args = arguments(__doc__)
print(f"--help: {adnipype('--help')}\nrun --help: {adnipype('run', '--help')}")
for modality in args.modality:
    study, run = cohort(args.folder, modality), measured_cohort(args.folder, modality)
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        for job, words in jobs(modality, study, run, Path(name)):
            print(f"{modality}, {job}: {adnipype(job.replace(',', ' ').split()[0], *words)}", flush=True)
