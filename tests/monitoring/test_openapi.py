"""A real node against its own `/openapi.json`."""

import pytest

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("openapi")]
