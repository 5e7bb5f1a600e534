"""adnipype inspect: the dry run."""

import argparse
import sys
from pathlib import Path

from adnipype.cli.options import add_study_options, printable, say, study_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a data set, download, folder or table of paths")
    add_study_options(parser)


def main(args: argparse.Namespace) -> int:
    from adnipype.cohort.study import read_study
    from adnipype.cohort.summary import scans_table
    from adnipype.cohort.tables import format_table

    study = read_study(args.input, study_options(args))
    table = scans_table(study, {})
    if sys.stdout.isatty():
        table = table.drop(columns=["prefix", "simulated"]).astype(object).fillna("").astype(str).map(printable)
        # The long columns go last, where they disturb the others least.
        names = sorted(table.columns[table.ne("").any()], key=lambda name: name in ("path", "reason", "notes"))
        widths = [max(len(name), table[name].str.len().max()) for name in names]
        for row in [names, *table[names].to_numpy()]:
            print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    else:
        sys.stdout.buffer.write(format_table(table).encode(errors="backslashreplace"))
    sys.stdout.flush()
    say(study.notices)
    study.require_scans()
    return 0
