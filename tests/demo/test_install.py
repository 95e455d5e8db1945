"""The package, installed outside the checkout as users install it."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = [pytest.mark.processes, pytest.mark.tools]

ROOT = Path(__file__).parents[2]
SOURCES = ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md")
# The dependencies come from this environment, so that the test needs no package index.
PIP = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    built = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(ROOT / "dkde_node", folder / "dkde_node", ignore=built)
    for name in SOURCES:
        shutil.copy(ROOT / name, folder)
    return folder


def as_wheel(source):
    """By way of the source archive, so that a file missing from either one shows."""
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    return next((source / "dist").glob("*.whl"))


def as_git_url(source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        run(*git, *step)
    return f"git+{source.as_uri()}"


def installed(requirement, folder, **variables):
    """Runs Python on what was installed. Without `site`, the checkout cannot be imported."""
    run(*PIP, "--no-cache-dir", "--target", folder, requirement, env=os.environ | variables)
    path = os.pathsep.join([str(folder), sysconfig.get_path("purelib")])
    env = os.environ | {"PYTHONPATH": path}
    return lambda *arguments: run(sys.executable, "-S", *arguments, cwd=folder.parent, env=env)


BACKEND = "from dkde_node._density.kernels import backend; print(backend.BACKEND, backend.__file__)"
DEMO = ("demo", "--nodes", "3", "--cycle", "0.1", "--exit", "--json")


@pytest.mark.parametrize("packed", [as_wheel, as_git_url])
def test_the_installed_demo_runs_on_the_compiled_loops(source, tmp_path, packed):
    folder = tmp_path / "installed"
    python = installed(packed(source), folder)
    assert python("-c", BACKEND).stdout.startswith(f"native {folder}")
    assert (folder / "dkde_node/_daemon/web/dashboard/index.html").exists()
    nodes = json.loads(python(folder / "bin/dkde", *DEMO).stdout)["nodes"]
    assert [node["nodes"] for node in nodes] == [3, 3, 3]
    assert max(node["kl"] for node in nodes) < 1e-2


def test_without_a_compiler_it_installs_and_says_that_it_is_slower(source, tmp_path):
    folder = tmp_path / "installed"
    python = installed(source, folder, CC="/no/compiler", DKDE_REQUIRE_NATIVE="")
    result = python("-c", BACKEND)
    assert result.stdout.startswith(f"numpy {folder}")
    assert "compiler" in result.stderr
