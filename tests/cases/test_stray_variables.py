"""A `DKDE_*` variable that is no option gets a warning."""

import json
import re

import pytest

from tests.support.nodes import dkde
from tests.support.tools import ROOT

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("stray variables")]

SECRET = "a-token-that-nobody-can-guess"
STRAY = {"DKDE_API_TOKEN": SECRET, "DKDE_SEEDS": SECRET, "DKDE_QQQ\x1b": SECRET}


def assert_warned(text):
    lines = [line for line in text.splitlines() if "is no option" in line]
    assert [re.findall(r"DKDE_\w+", line) for line in lines] == [
        ["DKDE_API_TOKEN", "DKDE_API_TOKEN_FILE"],
        ["DKDE_QQQ"],
        ["DKDE_SEEDS", "DKDE_SEED"],
    ]
    assert SECRET not in text
    assert "\x1b" not in text


def test_a_node_names_each_and_the_nearest_option_but_never_the_value(cluster):
    assert_warned(cluster.start(env=STRAY).log)


def test_a_client_command_does_too_and_its_output_stays_clean(node):
    result = dkde("status", "--json", "--node", node.url, env=STRAY)
    assert_warned(result.stderr)
    assert (result.returncode, json.loads(result.stdout)["warnings"]) == (0, [])


def test_no_variable_that_the_project_uses_or_kubernetes_adds_is_a_cause():
    files = [ROOT / name for name in ("dev", "docker-compose.yml", "setup.py", "README.md")]
    files += [path for name in ("deploy", ".ci") for path in (ROOT / name).rglob("*")]
    texts = [path.read_text(errors="replace") for path in files if path.is_file()]
    used = set(re.findall(r"\bDKDE_[A-Z][A-Z_]*", " ".join(texts)))
    assert {"DKDE_LISTEN", "DKDE_IMAGE", "DKDE_REQUIRE_NATIVE"} <= used
    used |= {"DKDE_BACKEND", "DKDE_NODE", "DKDE_RETRY", "DKDE_CONFIG", "DKDE_SKIP_ROWS"}
    used |= {"DKDE_SERVICE_HOST", "DKDE_SERVICE_PORT_HTTP", "DKDE_PORT_7420_TCP_ADDR"}
    assert dkde("keygen", env=dict.fromkeys(used, "1")).stderr == ""
