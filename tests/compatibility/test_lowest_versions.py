"""The lowest version of each library that pyproject.toml allows really works."""

import os
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.tools import ROOT, run, unavailable

pytestmark = [pytest.mark.network, pytest.mark.processes]

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = ("plot", "sklearn", "tables")
TEST_TOOLS = ["hypothesis", "pandas", "psutil", "pytest", "pytest-asyncio", "pytest-xdist"]
TEST_TOOLS += ["pyyaml", "threadpoolctl", "trustme"]
# Between them, these reach every library.
TELLING = [
    "tests/api/test_queries.py",
    "tests/cli/test_asking.py",
    "tests/client",
    "tests/daemon/test_access.py",
    "tests/daemon/test_samples.py",
    "tests/density/test_mixture.py",
    "tests/monitoring/test_metrics.py",
    "tests/otlp/test_points.py",
    "tests/protocol/test_codec.py",
    "tests/tables/test_delimited.py",
    "tests/tables/test_formats.py",
    "tests/test_sklearn.py",
    "tests/cases/test_compressed_bodies.py",
    "tests/cases/test_scrape_formats.py",
]


def lowest(text):
    requirement = Requirement(text)
    [floor] = [one.version for one in requirement.specifier if one.operator == ">="]
    return f"{requirement.name}=={floor}"


def python_with(requirements, folder):
    """A new virtual environment. uv fills it in seconds, where pip takes a minute."""
    uv, python = (sys.executable, "-m", "uv"), folder / "bin/python"
    run(*uv, "venv", "--python", sys.executable, folder)
    options = "--python", python, "--only-binary", ":all:"
    run(*uv, "pip", "install", *options, *requirements, timeout_s=900)
    return python


def test_a_telling_part_of_the_suite_passes_at_the_lowest_versions(tmp_path):
    oldest = PROJECT["requires-python"].removeprefix(">=")
    if not sys.version.startswith(f"{oldest}."):
        unavailable(f"the lowest versions have wheels only for older Pythons; use {oldest}")
    extras = [text for name in EXTRAS for text in PROJECT["optional-dependencies"][name]]
    floors = map(lowest, PROJECT["dependencies"] + extras)
    python = python_with([*floors, *TEST_TOOLS], tmp_path / "venv")
    options = "--quick", "-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", tmp_path / "t"
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # uv compiles nothing ahead
    run(python, "-m", "pytest", *options, *TELLING, cwd=ROOT, env=env, timeout_s=1500)
