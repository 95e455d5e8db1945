"""`explain`, and points with gaps."""

import numpy as np
import pytest
from scipy import stats

from dkde_node._errors import LimitError
from dkde_node._model.definition import Column
from tests.support.answering import asker

RNG = np.random.default_rng


def correlated(seed, count, width=4):
    return RNG(seed).normal(size=(count, width)) @ (np.eye(width) + 0.5)


@pytest.fixture(scope="module", params=["auto", "adaptive"])
def keeping(request):
    rows = correlated(0, 5000)
    labels = np.where(rows[:, 0] > 0, "up", "down").tolist()
    return asker(rows, labels=labels, missing="keep", bandwidth=request.param)


def test_the_spoiled_column_is_named(keeping):
    points, spoiled = correlated(1, 300), RNG(2).integers(4, size=300)
    points[range(300), spoiled] += RNG(3).choice([-7, 7], 300)
    found = keeping.post("/score", {"points": points.tolist(), "explain": True})
    assert np.mean(np.array(found["culprits"]) == np.array([*"abcd"])[spoiled]) >= 0.95
    assert found["tail"] == keeping.post("/score", {"points": points.tolist()})["tail"]


def test_a_column_that_is_odd_only_beside_the_others_is_named(keeping):
    found = keeping.post("/classify", {"points": [[3, 3, -3, 3]], "explain": True})
    assert found["culprits"] == ["c"]
    assert found["tail"][0] < 0.001 < 0.1 < found["by_column"]["c"][0]


def test_a_point_with_gaps_is_scored_by_the_marginal_density():
    rows = correlated(0, 100, 3)
    points = [[1, None, 2], [None, 0.5, None], [None] * 3, [1, None, float("inf")]]
    found = asker(rows, missing="keep", bandwidth=0.7).post("/score", {"points": points})
    bumps = stats.norm.pdf([1, 0.5, 2], rows, 0.7)
    wanted = np.log([(bumps[:, 0] * bumps[:, 2]).mean(), bumps[:, 1].mean()])
    assert found["logpdf"] == [*map(pytest.approx, wanted), None, None]
    assert found["tail"][2:] == [None, None]


def test_one_in_a_hundred_ordinary_points_with_gaps_is_flagged(keeping):
    points = correlated(1, 10_000)
    points[RNG(2).random(points.shape) < 0.3] = np.nan
    tails = np.array(keeping.post("/score", {"points": points.tolist()})["tail"], dtype=float)
    assert np.array_equal(np.isnan(tails), np.isnan(points).all(axis=1))
    assert 0.005 <= np.mean(tails < 0.01) <= 0.015


def test_a_point_with_gaps_is_classified_and_explained_by_the_columns_that_it_has(keeping):
    points = [[2, None, None, None], [None, -3, -3, None], [None, 0, 30, 0], [None] * 4]
    found = keeping.post("/classify", {"points": points, "explain": True})
    assert found["labels"][:2] == ["up", "down"]
    assert [found["culprits"][at] for at in (0, 2, 3)] == ["a", "c", None]
    assert found["by_column"]["a"] == [1, None, None, None]
    assert (found["labels"][3], found["posteriors"][3]) == (None, None)


def test_a_stream_that_rejects_gaps_answers_null_for_them():
    ask = asker(correlated(0, 100, 2), labels=["x", "y"] * 50)
    found = ask.post("/classify", {"points": [[1, None]], "explain": True})
    assert found["labels"] == found["tail"] == found["culprits"] == [None]


@pytest.mark.parametrize(
    "more", [{}, {"kernels": 4}, {"given.d": 0}, {"kernels": 4, "bandwidth": "adaptive"}]
)
def test_a_value_out_of_bounds_is_the_culprit_whatever_else_is_odd(more):
    ask = asker(correlated(0, 300), [Column("a", lower=-20), *map(Column, "bcd")])
    points = np.array([[-21, 1e6, 0, 0], [0, 1e90, 9, 0]])[:, : 3 if "given.d" in more else 4]
    found = ask.post("/score", {"points": points.tolist(), "explain": True}, **more)
    assert found["culprits"] == ["a", "b"]


def test_too_many_kinds_of_gap_in_one_request_are_refused():
    points = np.where(RNG(0).random((2000, 10)) < 0.5, np.nan, 0)
    with pytest.raises(LimitError, match="different sets of columns"):
        asker(correlated(0, 40, 10), missing="keep").post("/score", {"points": points.tolist()})
