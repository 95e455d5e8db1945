"""What systemd says of the unit. tests/cases/test_systemd_service.py runs it."""

import re
import sys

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
