import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.nodes import Cluster

pytest_plugins = ["tests.support.selection", "tests.deploy.images"]

# The matrices are tiny, and a pool of threads in each worker would only spin.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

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


@pytest.fixture
def cluster(tmp_path_factory):
    """Starts real nodes, and kills them when the test ends."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """One real node that a module's tests share, each under its own stream name."""
    with Cluster(tmp_path_factory.mktemp("node")) as nodes:
        yield nodes.start()


@pytest.fixture(scope="module")
def lone_node(tmp_path_factory):
    """Like `node`, but it publishes no round, so that an answer always holds the latest write."""
    with Cluster(tmp_path_factory.mktemp("lone")) as nodes:
        yield nodes.start("--min-nodes", 2)
