"""The outside programs that these tests drive."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

undeclared = False  # whether the running test lacks a marker for its tools; `selection` sets it


def unavailable(reason):
    """CI installs every tool, so there a missing one is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(*programs):
    if undeclared:
        pytest.fail("mark this test `pytest.mark.tools`, since `./dev test` may rely on no tool")
    if missing := [program for program in programs if not shutil.which(program)]:
        unavailable(f"not on PATH: {', '.join(missing)}; .ci/run installs every tool")


def run(*command, check=True, timeout_s=300, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout_s, **options
    )
    if check and done.returncode:
        # No AssertionError, which `wait_for` would take for "not yet".
        raise RuntimeError(f"{done.args} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def docker(*arguments):
    return run("docker", *arguments).stdout.strip()
