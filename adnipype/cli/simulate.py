"""`adnipype simulate OUT`: a simulated BIDS cohort, with the truth beside it."""

import argparse
from pathlib import Path
from typing import Any

from adnipype import progress

_GROUPS = ("CN", "MCI", "AD")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", type=Path, help="a new or empty folder")
    for group in _GROUPS:
        parser.add_argument(f"--{group.lower()}", type=int, default=20, metavar="N", help=f"people with {group} (20)")
    parser.add_argument("--modality", choices=("T1w", "pet"), help="simulate only this one")
    parser.add_argument(
        "--atrophy",
        type=float,
        default=0.12,
        metavar="FRACTION",
        help="temporal grey matter lost in AD; MCI loses half as much (%(default)s)",
    )
    parser.add_argument(
        "--hypometabolism",
        type=float,
        default=0.2,
        metavar="FRACTION",
        help="posterior cingulate and parietal uptake lost in AD; MCI loses half as much (%(default)s)",
    )
    parser.add_argument("--voxel-size", type=float, default=1.0, metavar="MM", help="of the T1 scans (%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same files (%(default)s)")
    parser.add_argument("--nprocs", type=int, metavar="N", help="people to simulate at once (the CPUs granted)")


def main(args: argparse.Namespace) -> int:
    simulate_with_progress(
        args.out,
        {group: getattr(args, group.lower()) for group in _GROUPS},
        nprocs=args.nprocs,
        modalities=[args.modality] if args.modality else ["T1w", "pet"],
        atrophy=args.atrophy,
        hypometabolism=args.hypometabolism,
        voxel_mm=args.voxel_size,
        seed=args.seed,
    )
    return 0


def simulate_with_progress(out: Path, groups: dict[str, int], *, nprocs: int | None, **options: Any) -> None:
    with progress.shown():
        from adnipype.simulate import simulate_cohort
        from adnipype.workflows.resources import Resources

        resources = Resources() if nprocs is None else Resources(nprocs)
        simulate_cohort(out, groups, nprocs=resources.nprocs, **options)
    print(f"Simulated {', '.join(f'{count} {group}' for group, count in groups.items() if count)} in {out}")
