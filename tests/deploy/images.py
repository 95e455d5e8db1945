"""The images that tests/deploy and tests/cases share. Docker's cache keeps them between runs."""

import os

import pytest

from tests.deploy.containers import unique_name
from tests.support.tools import ROOT, docker, require, run, unavailable

# Workers build one at a time, so that the second finds every layer in the cache.
_IN_TURN = ["flock", ROOT / "deploy/Dockerfile"]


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
    run(*_IN_TURN, ROOT / "deploy/offline-image.sh", tag, timeout_s=1800)
    yield tag
    docker("rmi", "--no-prune", tag)


@pytest.fixture(scope="session")
def machine_image(image):
    if os.geteuid():
        unavailable("only root can enter a container's network")
    if not docker("images", "--quiet", "dkde-node-base:bookworm"):
        unavailable("the machine's base is missing; deploy/offline-image.sh makes it")
    return _build("machine")


@pytest.fixture(scope="session")
def pause_image(machine_image):
    return _build("pause")


def _build(target):
    tag = f"dkde-node-base:{target}"
    run(
        *_IN_TURN,
        *("docker", "build", "--force-rm", "--network=host", "--build-arg=DEBIAN_MIRROR"),
        *(f"--target={target}", f"--tag={tag}", ROOT / "tests/deploy/machine_image"),
        timeout_s=1800,
    )
    return tag
