import subprocess

import pytest

from tests.support.releases import RELEASES, environment
from tests.support.tools import unavailable


@pytest.fixture(scope="module", params=RELEASES)
def old(request):
    """The environment in which a process runs a release. With `TODAY` it runs this checkout."""
    try:
        return environment(request.param)
    except subprocess.CalledProcessError as error:
        return unavailable(f"{request.param} cannot be built; is the whole history here? {error}")
