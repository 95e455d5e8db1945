"""Run one program under two versions, and compare what it saw."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.tools import ROOT, run

TODAY = {"PYTHONPATH": str(ROOT)}

_PROGRAMS = Path(__file__).parent / "programs"


def output_of(program, version, *arguments, cwd=None):
    """The JSON that a file of `programs` prints."""
    command = [sys.executable, _PROGRAMS / f"{program}.py", *arguments]
    return json.loads(run(*command, env=os.environ | version, cwd=cwd).stdout)


def losses(old, new, varying=(), rel=1e-9, path=""):
    """Where `new` lacks or changes what `old` holds. It may have more fields.

    A field that is named in `varying` must be there, with any value of the same type.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{path}/{key} is gone" for key in old if key not in new]
        for key in old.keys() & new.keys():
            if key not in varying or type(old[key]) is not type(new[key]):
                found += losses(old[key], new[key], varying, rel, f"{path}/{key}")
        return found
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return [one for at, pair in pairs for one in losses(*pair, varying, rel, f"{path}/{at}")]
    expected = pytest.approx(old, rel=rel, nan_ok=True) if isinstance(old, float) else old
    return [] if new == expected else [f"{path} was {old!r:.200}, and is {new!r:.200}"]
