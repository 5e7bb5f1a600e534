"""Running a workflow in a scratch folder of its own, and learning why it stopped."""

import logging
import re
from pathlib import Path
from typing import Any

from adnipype.errors import InputError


def prepare_to_run(workflow: Any, scratch: Path, *, verbose: bool) -> None:
    for name in ("workflow", "interface", "utils"):
        logging.getLogger(f"nipype.{name}").setLevel(logging.INFO if verbose else logging.CRITICAL)
    workflow.base_dir = str(scratch)
    workflow.config["execution"] = {
        "create_report": False,
        "crashdump_dir": str(scratch),
        "crashfile_format": "txt",
        "stop_on_first_crash": True,
        "remove_unnecessary_outputs": False,  # the whole folder goes
        "hash_method": "timestamp",
    }


def run_linear(workflow: Any, scratch: Path, *, verbose: bool) -> None:
    """Run the nodes in this process. One that meets bad input raises InputError, with its own message."""
    prepare_to_run(workflow, scratch, verbose=verbose)
    try:
        workflow.run(plugin="Linear")
    except RuntimeError as error:
        kind, message = cause_of(error)
        expected = kind in ("InputError", "ScanError", "OSError", "PermissionError")
        raise (InputError(message) if expected else RuntimeError(f"{kind}: {message}")) from error


def cause_of(error: Exception) -> tuple[str, str]:
    """The type's name and the message of a node's exception, which Nipype passes on only as text."""
    if "\n\tKeyboardInterrupt" in str(error):  # Nipype takes Ctrl-C for the node's failure
        raise KeyboardInterrupt from error
    raised = re.findall(r"^\t(?:\w+\.)*(\w*Error)(?:: (.*))?$", str(error), re.MULTILINE)
    return raised[-1] if raised else (type(error).__name__, str(error).partition("\n")[0])
