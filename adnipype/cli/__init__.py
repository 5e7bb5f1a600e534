"""The command line. Each command is a module with `add_arguments(parser)` and `main(args) -> int`."""

import argparse
import atexit
import gc
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from adnipype import __version__
from adnipype.errors import InputError, ScanError

COMMANDS = {
    "run": "measure every scan, then evaluate, save models and report",
    "inspect": "show which scans and labels a run would use, reading no voxels",
    "evaluate": "validate classifiers on a table of measures, or on images already in one space",
    "predict": "apply a saved model to new scans or a table",
    "simulate": "write a simulated BIDS cohort, with the truth beside it",
    "demo": "simulate a small cohort, then run the main job on it",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 when no scan failed, 1 when some did, 2 when the job could not be done."""
    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0] not in COMMANDS and {"participant", "group"} & set(words[2:]):
        words.insert(0, "run")  # a BIDS App call
    args = _parse(words)
    os.environ["NIPYPE_NO_ET"] = "1"  # or Nipype asks a server for its latest version
    # The libraries' objects never die, and searching them for garbage, while importing and again on the way out,
    # would take a third of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        return import_module(f"adnipype.cli.{args.command}").main(args)
    except KeyboardInterrupt:
        print("\nadnipype: interrupted. The same command resumes.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if args.verbose:
            traceback.print_exc()
        expected = isinstance(error, InputError | ScanError | OSError)
        message = str(error) if expected else f"unexpected {type(error).__name__}: {error} (-v shows where)"
        print(f"adnipype: error: {message}", file=sys.stderr)
        return 2


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="adnipype",
        description="Computer-aided diagnosis of Alzheimer's disease from FDG-PET and T1 MRI, for research.",
    )
    version = f"adnipype {__version__}"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            import_module(f"adnipype.cli.{name}").add_arguments(command)
            command.add_argument("-v", "--verbose", action="store_true", help="show each step and any traceback")
            command.add_argument("--version", action="version", version=version)
            return command.parse_intermixed_args(words[1:], argparse.Namespace(command=name))
    return parser.parse_args(words)
