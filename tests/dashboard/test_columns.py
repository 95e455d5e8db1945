"""The correlation of a stream's columns, and the form that scores a point."""

import numpy as np
import pytest

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("dashboard")]

NAMES = ["temp", "humidity", "<img src=x onerror=1>", "constant"]
MIXED = np.random.default_rng(0).normal(size=(2000, 3)) @ [[3, -9, 1], [0, 2, 0], [0, 0, 2]]
ROWS = np.column_stack([MIXED + np.array([22, 50, 0]), np.ones(2000)])


def score(page, values):
    for at, value in values.items():
        field = page.element(f"#point label:nth-child({at + 1}) input")
        field.clear()
        field.send_keys(value)
    page.click("#score button")


def test_the_page_gives_correlations_and_the_reason_for_a_score(page, lone_node):
    lone_node.push(ROWS, columns=NAMES)
    page.open(lone_node, view="density", stream="default")
    page.shows("#correlation", "humidity")
    assert page.texts("#correlation tbody th") == NAMES
    cells = np.reshape(page.texts("#correlation td"), (4, 4))
    assert cells[:3, :3].astype(float) == pytest.approx(np.corrcoef(MIXED.T), abs=0.005)
    assert set(cells[3]) == {"–"}

    score(page, {})
    page.shows("#verdict", "Ordinary")
    score(page, {2: "30"})
    page.shows("#verdict", f"Unusual, above all in {NAMES[2]}.")
    assert page.texts("#reasons th")[0] == f"Without {NAMES[2]}"
    score(page, {0: ""})
    page.shows("#verdict", "lacks a value")
