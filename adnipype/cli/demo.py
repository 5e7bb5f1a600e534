"""`adnipype demo OUT`: simulate a small cohort, then run the main job on it."""

import argparse
import json
from pathlib import Path

import adnipype
from adnipype.cli.outcome import print_outcome
from adnipype.cli.simulate import simulate_with_progress

GROUPS = {"CN": 12, "AD": 12}
DISEASE = {"atrophy": 0.15, "hypometabolism": 0.2}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", type=Path, help="gets simulated/ (the scans) and results/")
    parser.add_argument("--nprocs", type=int, metavar="N", help="CPUs to use (those granted)")


def main(args: argparse.Namespace) -> int:
    scans, results = args.out / "simulated", args.out / "results"
    if not _is_simulated_cohort(scans):
        simulate_with_progress(scans, GROUPS, nprocs=args.nprocs, **DISEASE)
    return print_outcome(adnipype.run(scans, results, nprocs=args.nprocs, verbose=args.verbose))


def _is_simulated_cohort(folder: Path) -> bool:
    """Whether an earlier demo left its scans here. The simulator writes participants.tsv last."""
    description = folder / "dataset_description.json"
    whole = description.exists() and (folder / "participants.tsv").exists()
    return whole and json.loads(description.read_bytes()).get("Simulated") is True
