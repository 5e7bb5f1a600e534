"""adnipype inspect: the dry run."""

import argparse
import sys
from pathlib import Path

import adnipype
from adnipype.cli.options import add_study_options, given
from adnipype.progress import printable, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a data set, download, folder or table of paths")
    add_study_options(parser)


def main(args: argparse.Namespace) -> int:
    from adnipype.cohort.study import require_usable
    from adnipype.cohort.tables import format_table

    table = adnipype.inspect(args.input, **given(args, "input", "verbose"))
    notices, exclusions = table.attrs["notices"], list(table["reason"].where(table["status"] == "excluded", ""))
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
    say(*notices)
    require_usable(exclusions)
    return 0
