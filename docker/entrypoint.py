"""Start adnipype in a container that may have a read-only root, any user and no home folder."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from adnipype.cli import main

# `docker run --read-only` leaves only /dev/shm writable.
PLACES = [os.environ.get("TMPDIR", ""), "/tmp", "/dev/shm"]

if not (place := next((place for place in PLACES if os.access(place, os.W_OK)), None)):
    sys.exit("adnipype needs a folder for temporary files. Mount one at /tmp, or name one in TMPDIR.")

with tempfile.TemporaryDirectory(prefix="adnipype_", dir=place) as name:
    # numba and matplotlib ignore a cache that they cannot write to, so each start takes a copy.
    caches = shutil.copytree(Path(__file__).with_name("cache"), Path(name, "cache"))
    os.environ.update(
        HOME=name, TMPDIR=name, NUMBA_CACHE_DIR=str(caches / "numba"), MPLCONFIGDIR=str(caches / "matplotlib")
    )
    sys.exit(main(sys.argv[1:]))
