import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, which are not part of the repository."""
    folder = os.environ.get("DKDE_TEST_DATA")
    if not folder:
        pytest.skip("DKDE_TEST_DATA does not name a folder of real data sets")
    return Path(folder)
