import os

import pytest

from tests.deploy.containers import Network, unique_name
from tests.support.tools import ROOT, docker, require, run, unavailable


@pytest.fixture(scope="session")
def image():
    """Built from this checkout under a tag of its own, unless DKDE_TEST_IMAGE names one."""
    require("docker")
    if run("docker", "version", check=False).returncode:
        unavailable("no Docker engine answers")
    if given := os.environ.get("DKDE_TEST_IMAGE"):
        yield given
        return
    require("debootstrap")
    if os.geteuid():
        unavailable("the offline build needs root; or set DKDE_TEST_IMAGE to a built image")
    tag = f"dkde-node:{unique_name()}"
    run(ROOT / "deploy/offline-image.sh", tag, timeout_s=1800)
    yield tag
    docker("rmi", tag)


@pytest.fixture
def network(image, tmp_path):
    with Network(image, tmp_path) as made:
        yield made
