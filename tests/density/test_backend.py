import os
import subprocess
import sys
from pathlib import Path

import pytest

REPORT = """
import numpy as np
from dkde_node._density.kernels.backend import BACKEND
from dkde_node._density.kernels.summarising import summarise_rows
print(BACKEND, summarise_rows(np.arange(5.0)[:, None], None, 1).covariances.item())
"""
WITHOUT_EXTENSION = "import sys; sys.modules['dkde_node._density.kernels._native'] = None"


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"DKDE_BACKEND": ""} | environment,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )


def test_numpy_can_be_asked_for_and_then_runs_quietly():
    result = python("-c", REPORT, DKDE_BACKEND="numpy")
    assert (result.stdout.split(), result.stderr) == (["numpy", "2.0"], "")


def test_without_the_extension_numpy_runs_with_a_notice():
    result = python("-c", WITHOUT_EXTENSION + REPORT)
    assert result.stdout.split() == ["numpy", "2.0"]
    assert "install a C compiler" in result.stderr


@pytest.mark.parametrize(("required", "status"), [("", 0), ("1", 1)])
def test_a_missing_compiler_fails_the_build_only_on_request(tmp_path, required, status):
    pytest.importorskip("setuptools", minversion="77")
    build = "setup.py", "build_ext", "--build-lib", tmp_path, "--build-temp", tmp_path
    result = python(*build, CC="no-such-compiler", DKDE_REQUIRE_NATIVE=required)
    assert result.returncode == status
    assert "no-such-compiler" in result.stderr
