"""Starting SPM, and knowing whether it finished.

Nipype's own launcher ignores the exit status and passes paths through a shell. Here SPM starts in the folder that
holds its files, so no path reaches a command line.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from adnipype.errors import InputError

_SCRIPT, _RECEIPT, _LOG = "adnipype_job", "finished.txt", "spm.log"
_QUOTED_LINES = 30
_HOW_TO_GET_IT = (
    "Get SPM12 from https://www.fil.ion.ucl.ac.uk/spm/. For the standalone, which needs no MATLAB licence, set "
    "SPMMCRCMD='/path/to/run_spm12.sh /path/to/runtime script'. With MATLAB, add SPM's folder to MATLABPATH, and "
    "have matlab on PATH or in MATLABCMD. The native engine needs neither."
)
# The receipt is written last, because some launchers end with status 0 whatever happened.
_FRAME = """\
try
{body}
[name, release] = spm('Ver');
receipt = fopen('{receipt}', 'w');
fprintf(receipt, '%s %s\\n%s\\n', name, release, spm('Dir'));
fclose(receipt);
catch problem
fprintf('\\nstopped: %s\\n', problem.message);
exit(1);
end
exit(0);
"""


class SPMError(RuntimeError):
    """SPM did not finish. The fault may not be the scan's: a lapsed licence looks the same."""


class Installation(NamedTuple):
    release: str
    folder: Path


def quoted(text: str) -> str:
    """Text as it must stand between MATLAB's single quotes."""
    return text.replace("'", "''")


def launch_command(command: str = "", standalone: bool = False) -> str:
    """The shell command that runs the script. Unless one is given: SPMMCRCMD, MATLABCMD, or matlab."""
    if not command and os.environ.get("SPMMCRCMD"):
        command, standalone = os.environ["SPMMCRCMD"], True
    if command and standalone:
        return f"{command} {_SCRIPT}.m"
    if not (command := command or os.environ.get("MATLABCMD") or "matlab" * bool(shutil.which("matlab"))):
        raise InputError(f"The SPM engine needs SPM, and none was found. {_HOW_TO_GET_IT}")
    # A user's startup.m may change folder.
    return f"{command} -nodesktop -nosplash -singleCompThread -r \"cd(getenv('ADNIPYPE_JOB_FOLDER')); {_SCRIPT}\""


def run_script(body: str, folder: Path, command: str, paths: Sequence[str] = ()) -> Installation:
    """Run MATLAB code in `folder`, where its output is kept as spm.log."""
    body = "".join(f"if ~isdeployed, addpath('{quoted(path)}'); end\n" for path in paths) + body
    (folder / f"{_SCRIPT}.m").write_text(_FRAME.format(body=body, receipt=_RECEIPT))
    (folder / _RECEIPT).unlink(missing_ok=True)
    environment = os.environ | {"ADNIPYPE_JOB_FOLDER": str(folder)}
    with (folder / _LOG).open("wb") as log, tempfile.TemporaryDirectory() as plain:
        start = folder
        if "'" in str(folder):  # Octave cannot run a script that lies there, so one elsewhere reads it in
            start = Path(plain)
            (start / f"{_SCRIPT}.m").write_text(f"cd(getenv('ADNIPYPE_JOB_FOLDER'));\neval(fileread('{_SCRIPT}.m'));\n")
        status = subprocess.call(
            command, shell=True, cwd=start, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    if status == 0 and (folder / _RECEIPT).exists():
        release, home = (folder / _RECEIPT).read_text().splitlines()
        return Installation(release, Path(home))
    lines = [line for line in (folder / _LOG).read_text(errors="replace").splitlines() if line.strip()]
    # SPM's batch system gives the real cause on the line after it names the module that failed.
    causes = [line for before, line in pairwise(lines) if " - Failed " in before]
    causes += [line for line in lines if line.startswith("stopped: ")] + lines[-1:] + ["no message"]
    summary = f"SPM did not finish (exit status {status}): {causes[0].removeprefix('stopped: ')}"
    raise SPMError("\n| ".join([summary, *lines[-_QUOTED_LINES:]]))


def require_spm() -> str:
    """The release of the SPM that the environment names. Raises InputError if it does not start."""
    return _release(launch_command())


@cache
def _release(command: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return run_script("", Path(folder), command).release
        except SPMError as error:
            raise InputError(f"{str(error).splitlines()[0]}\nThe command was: {command}\n{_HOW_TO_GET_IT}") from error
