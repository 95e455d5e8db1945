import re
import secrets
import sys
from string import Template

import pytest

from tests.support.tools import ROOT, require, run

FILES = ROOT / "deploy/systemd"
UNIT = (FILES / "dkde.service").read_text()


@pytest.fixture
def unit(tmp_path):
    """A copy whose program exists on this machine, which systemd checks."""
    require("systemd-analyze")
    path = tmp_path / "dkde.service"
    path.write_text(UNIT.replace("/opt/dkde/bin/dkde", sys.executable))
    return path


def test_systemd_has_no_complaint_about_the_unit(unit):
    verified = run("systemd-analyze", "verify", unit)
    assert "dkde" not in verified.stdout + verified.stderr  # a misspelt setting only warns


def test_systemd_rates_the_units_exposure_at_most_two_of_ten(unit):
    rating = run("systemd-analyze", "security", "--offline=true", unit).stdout
    assert float(re.search(r"exposure level for dkde.service: ([\d.]+)", rating)[1]) <= 2


@pytest.mark.processes
def test_the_units_command_starts_a_node_with_the_example_settings(cluster, tmp_path):
    secret = secrets.token_hex(32)
    for name in re.findall(r"^LoadCredential=(.+):", UNIT, re.MULTILINE):
        (tmp_path / name).write_text(secret)
    command = re.search(r"^ExecStart=\S+ serve (.+)", UNIT.replace("\\\n", ""), re.MULTILINE)[1]
    places = {"STATE_DIRECTORY": tmp_path / "state", "CREDENTIALS_DIRECTORY": tmp_path}
    options = Template(command.replace("/etc/dkde", str(FILES))).substitute(places).split()
    # Flags replace the example's address and seeds, so that all stays on loopback.
    seed = cluster.start("--cluster-key-file", tmp_path / "cluster.key")
    node = cluster.start(*options, seed=seed, token=secret)

    assert node.push([12.5, 30.0], "latency")["durable"]
    (stream,) = node.get("/v1/streams")["streams"]
    assert (stream["columns"][0]["scale"], stream["window_s"]) == ("log", 300)
    node.token = None
    assert node.request("GET", "/v1/streams").status == 401
    assert node.stop() == 0
