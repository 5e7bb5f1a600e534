import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["NIPYPE_NO_ET"] = "1"
# Test processes already run side by side.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    if "ADNIPYPE_REFERENCE_DATA" not in os.environ:
        pytest.skip("ADNIPYPE_REFERENCE_DATA does not name a folder of reference scans")
    return Path(os.environ["ADNIPYPE_REFERENCE_DATA"])
