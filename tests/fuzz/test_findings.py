"""Each fuzz target's seeds, and every input that once made it fail. atheris is not needed."""

from pathlib import Path

import pytest

from tests.fuzz import messages, requests

TARGETS = {"messages": messages, "requests": requests}
FINDINGS = sorted((Path(__file__).parent / "findings").glob("*/*"))


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_pass_the_targets_checks(name):
    for seed in TARGETS[name].SEEDS:
        TARGETS[name].check(seed)


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.name)
def test_an_input_that_once_failed_passes_the_targets_checks(path):
    TARGETS[path.parent.name].check(path.read_bytes())
