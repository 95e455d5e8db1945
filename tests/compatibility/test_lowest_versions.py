"""The lowest version of each library that pyproject.toml allows really works."""

import hashlib
import os
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.tools import ROOT, run, unavailable

pytestmark = [pytest.mark.network, pytest.mark.processes]

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = ("plot", "sklearn")
TEST_TOOLS = ("datadog", "hypothesis", "pandas", "psutil", "pytest", "pytest-asyncio", "trustme")
# Between them, these reach every library.
TELLING = [
    "tests/api/test_hard_data.py",
    "tests/api/test_queries.py",
    "tests/cli/test_asking.py",
    "tests/cli/test_operating.py",
    "tests/cli/test_push.py",
    "tests/client",
    "tests/daemon/test_access.py",
    "tests/daemon/test_samples.py",
    "tests/density/test_mixture.py",
    "tests/monitoring/test_metrics.py",
    "tests/protocol/test_codec.py",
    "tests/tables/test_delimited.py",
    "tests/test_sklearn.py",
    "tests/cases/test_compressed_bodies.py",
    "tests/cases/test_scrape_formats.py",
]


def lowest(text):
    requirement = Requirement(text)
    [floor] = [one.version for one in requirement.specifier if one.operator == ">="]
    return f"{requirement.name}=={floor}"


def python_with(requirements):
    """A virtual environment, which is kept for the next run."""
    folder = ROOT / ".lowest" / hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:12]
    python, finished = folder / "bin/python", folder / "finished"
    if not finished.exists():
        run(sys.executable, "-m", "venv", "--clear", "--without-pip", folder)
        options = "--only-binary", ":all:", "--no-compile"
        pip = sys.executable, "-m", "pip", "--python", python
        run(*pip, "install", *options, *requirements, timeout_s=900)
        finished.touch()
    return python


def test_a_telling_part_of_the_suite_passes_at_the_lowest_versions(tmp_path):
    oldest = PROJECT["requires-python"].removeprefix(">=")
    if not sys.version.startswith(f"{oldest}."):
        unavailable(f"the lowest versions have wheels only for older Pythons; use {oldest}")
    extras = [text for name in EXTRAS for text in PROJECT["optional-dependencies"][name]]
    python = python_with([*map(lowest, PROJECT["dependencies"] + extras), *TEST_TOOLS])
    options = "--quick", "-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", tmp_path
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    run(python, "-m", "pytest", *options, *TELLING, cwd=ROOT, env=env, timeout_s=1500)
