"""The summary's covariance, correlation and median, against numpy on the rows."""

import numpy as np
import pytest

from dkde_node._model.definition import Column
from tests.support.answering import asker
from tests.support.gathered import gathered
from tests.support.known_truths import pairs

RNG = np.random.default_rng


def test_plain_columns_have_the_rows_own_covariance_after_a_round():
    rows = RNG(0).lognormal(size=(3000, 3)) @ [[1, 2, 0], [0, 1, -3], [0, 0, 1]] + [0, 0, 1.7e9]
    found = gathered(rows).get("")
    assert found["covariance"] == pytest.approx(np.cov(rows.T, ddof=0), rel=1e-4, abs=1e-4)
    assert found["correlation"] == pytest.approx(np.corrcoef(rows.T), abs=1e-4)


def test_a_log_column_has_its_covariance_in_its_own_units():
    rows = pairs(RNG(0), 20_000)
    rows = np.column_stack([np.exp(3 + rows), rows[:, 0]])
    found = asker(rows, [Column("a", "log"), Column("b", "log"), Column("c")]).get("")
    assert found["covariance"] == pytest.approx(np.cov(rows.T, ddof=0), rel=0.03)


def test_a_periodic_column_varies_round_the_circle():
    rows = pairs(RNG(0), 3000) * 10
    found = asker(rows, [Column("a", period=360), Column("b")]).get("")
    assert found["covariance"] == pytest.approx(np.cov(rows.T, ddof=0))


def test_a_constant_has_no_correlation():
    found = asker([[0.1, 1], [0.1, 2], [0.1, 6]]).get("")
    assert found["covariance"] == [[0, 0], [0, pytest.approx(14 / 3)]]
    assert found["correlation"] == [[None, None], [None, 1]]
    assert found["median"] == [0.1, 2]


@pytest.mark.parametrize(
    ("rows", "median"), [([356, 358, 2, 4], 0), ([350, 355, 20], 355), ([90], 90), ([10, 30], 20)]
)
def test_the_median_of_a_periodic_column_lies_on_the_circle(rows, median):
    assert asker(rows, [Column("a", period=360)]).get("")["median"] == [median]


@pytest.mark.parametrize("start", [0, 170, 330])
def test_the_circular_median_has_the_least_distance_to_skewed_rows(start):
    rows, places = (start + RNG(0).exponential(50, 3000)) % 360, np.arange(0, 360, 0.25)
    best = places[np.abs((rows - places[:, None] + 180) % 360 - 180).sum(axis=1).argmin()]
    assert asker(rows, [Column("a", period=360)]).get("")["median"] == [pytest.approx(best, abs=1)]
