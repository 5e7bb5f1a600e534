"""`adnipype demo OUT`: simulate a small cohort, then run the main job on it."""

import argparse
import json
from pathlib import Path

from adnipype import cli
from adnipype.cli.simulate import simulate_with_progress

GROUPS = {"CN": 12, "AD": 12}
DISEASE = {"atrophy": 0.15, "hypometabolism": 0.2}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", type=Path, help="gets simulated/ (the scans) and results/")
    parser.add_argument("--nprocs", type=int, metavar="N", help="CPUs to use (every core)")


def main(args: argparse.Namespace) -> int:
    scans, results = args.out.absolute() / "simulated", args.out.absolute() / "results"
    if not _is_simulated_cohort(scans):
        simulate_with_progress(scans, GROUPS, nprocs=args.nprocs, **DISEASE)
    options = ["-v"] * args.verbose + ([] if args.nprocs is None else [f"--nprocs={args.nprocs}"])
    return cli.main(["run", str(scans), str(results), *options])


def _is_simulated_cohort(folder: Path) -> bool:
    """Whether an earlier demo left its scans here. The simulator writes participants.tsv last."""
    description = folder / "dataset_description.json"
    whole = description.exists() and (folder / "participants.tsv").exists()
    return whole and json.loads(description.read_bytes()).get("Simulated") is True
