"""Do saved models score on new people as their nested estimates say? On simulated PET, over ten seeds.

    python benchmarks/new_cohorts.py [--pool FOLDER] [--seeds 10]

One pool of raw scans is simulated and measured, which takes most of the time; --pool keeps it for the next run. Each
seed draws a training cohort from the pool, and tests the saved model on everyone else. So a seed's two cohorts share
nobody, but different seeds do share people.
"""

import argparse
import os
import tempfile
from pathlib import Path

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "NIPYPE_NO_ET": "1"}

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from adnipype.cli import main
from adnipype.cohort.images import read_volume
from adnipype.cohort.tables import read_table, write_table
from adnipype.learning.settings import Settings
from adnipype.learning.storage import load_model
from adnipype.simulate import simulate_cohort
from adnipype.workflows import init_cohort_wf
from adnipype.workflows.execution import run_once

POOL = {"CN": 150, "AD": 150}
TRAINED_PER_GROUP = 50
DISEASE = {"hypometabolism": 0.07, "atrophy": 0}  # mild: a model that is never wrong would prove nothing


def measured_pool(folder):
    if not (folder / "scans").exists():
        simulate_cohort(folder / "scans", POOL, modalities=["pet"], nprocs=2, **DISEASE)
    # No one is of this age, so the scans are measured and listed, and nothing is trained on the whole pool.
    main(["run", str(folder / "scans"), str(folder / "run"), "--age-range", "0", "0"])
    scans = read_table(folder / "run/group/scans.tsv").reset_index(drop=True)
    return scans[scans["status"] != "failed"]


def trained_model(run, people, seed, out):
    workflow = init_cohort_wf(settings=Settings(seed=seed, covariates=()), n_procs=2)
    labels = write_table(people[["participant_id", "diagnosis"]], out / "labels.tsv")
    workflow.get_node("inputnode").inputs.trait_set(features=str(run), labels=[str(labels)], out_dir=str(out))
    run_once(workflow, out / "work")
    return load_model(out / "group/models/CN-vs-AD_pet.adnipype")


def compare(pool, scratch, seeds):
    scans, run, figures = measured_pool(pool), pool / "run", []
    files = [next(run.glob(f"{prefix}_space-*_desc-preproc_pet.nii.gz")) for prefix in scans["prefix"]]
    images = np.array([read_volume(file).data for file in files])
    for seed in range(seeds):
        training = scans.groupby("diagnosis").sample(TRAINED_PER_GROUP, random_state=seed)
        model = trained_model(run, training, seed, scratch / f"seed{seed}")
        is_new = ~scans.index.isin(training.index)
        predictions = model.predict(images)
        if not np.array_equal(predictions["seen"], ~is_new):
            raise SystemExit("The model does not know its own training scans from the new ones")
        new = predictions[is_new]
        accuracy = balanced_accuracy_score(scans["diagnosis"][is_new], new["predicted"])
        nested, confidence = model.performance["balanced_accuracy"], new.filter(like="p_").max(axis=1).mean()
        figures.append((nested, accuracy, accuracy - nested, confidence, new["far"].mean()))
        print(f"seed {seed}: nested {nested:.3f}, on {len(new)} new people {accuracy:.3f}", flush=True)
    nested, accuracy, gap, confidence, far = np.mean(figures, axis=0)
    print(f"Mean balanced accuracy: nested {nested:.3f}, new {accuracy:.3f}")
    print(f"New minus nested: {gap:+.3f} (SD over seeds {np.std(figures, axis=0)[2]:.3f}; the goal is within 0.03)")
    print(f"Mean probability of the predicted class: {confidence:.3f}. New people flagged as far: {far:.1%}")
    return abs(gap) <= 0.03


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pool", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        raise SystemExit(not compare((args.pool or Path(name)).resolve(), Path(name), args.seeds))
