"""A real node against its own `/openapi.json`."""

import sys

import numpy as np
import pytest

from dkde_node._api.routes import ROUTES
from tests.support.tools import run

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("openapi")]
