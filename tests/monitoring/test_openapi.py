"""A real node against its own `/openapi.json`."""

import re
import subprocess
import sys

import numpy as np
import pytest
import schemathesis

from dkde_node import _limits as limits
from dkde_node._api.routes import ROUTES

pytestmark = pytest.mark.processes

TOKEN = "a-token-for-the-schema-test"
# The first would dial generated addresses, and the second would stop the node.
UNTRIED = ("/v1/join", "/v1/leave")
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "ignored_auth",
)


@pytest.fixture
def guarded(cluster, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    return cluster.start("--api-token-file", tmp_path / "token", token=TOKEN)


def test_the_document_is_valid_and_lists_every_route(guarded):
    document = guarded.get("/openapi.json")
    schemathesis.openapi.from_dict(document).validate()
    listed = {(method.upper(), path) for path, item in document["paths"].items() for method in item}
    assert listed == {(route.method, route.path) for route in ROUTES}


def test_as_many_values_as_the_document_allows_fit_in_a_url(guarded):
    guarded.push([1, 2, 3])
    levels = np.random.default_rng(0).random(limits.MAX_QUANTILES).tolist()
    assert guarded.query("/quantiles", q=",".join(map(repr, levels)))["q"] == levels
    too_long = guarded.request("GET", "/healthz", padding="x" * limits.MAX_URL_BYTES)
    assert too_long.status == 400


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.slow
def test_generated_requests_get_the_documented_answers(guarded, tmp_path, columns):
    rows = np.random.default_rng(0).normal(size=(200, columns))
    guarded.push(rows, "filled", labels=["a", "b"] * 100)
    guarded.ok("PUT", "/v1/streams/filled/baseline")
    # Queries go to the stream that has data. Writes go to generated names, and so leave it alone.
    (tmp_path / "schemathesis.toml").write_text(
        '[[operations]]\ninclude-path-regex = "^/v1/streams/.+/(?!samples|baseline)"\n'
        'parameters = { "path.stream" = "filled" }\n'
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{guarded.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--checks", ",".join(CHECKS)]
    command += ["--phases", "examples,fuzzing", "--max-examples", "30", "--seed", str(columns)]
    command += ["--generation-database", "none", "--suppress-health-check", "all", "--no-color"]
    command += [f"--exclude-path={path}" for path in UNTRIED]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"Tested: (\d+)", run.stdout)[1]) == len(ROUTES) - len(UNTRIED)
