"""Each fuzz target's seeds, and every input that once made it fail. atheris is not needed."""

from pathlib import Path

import pytest

from tests.fuzz import messages, requests

TARGETS = {"messages": messages, "requests": requests}
FINDINGS = sorted((Path(__file__).parent / "findings").glob("*/*"))


@pytest.mark.parametrize("name", TARGETS)
def test_most_seeds_go_all_the_way_through_their_target(name):
    outcomes = list(map(TARGETS[name].check, TARGETS[name].SEEDS))
    assert sum(outcomes) > 0.8 * len(outcomes)


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.name)
def test_an_input_that_once_failed_passes_the_targets_checks(path):
    TARGETS[path.parent.name].check(path.read_bytes())
