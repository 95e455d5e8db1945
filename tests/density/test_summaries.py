"""All the series of a stream at once, against the same work done for each series alone."""

from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dkde_node._density.kernels.backend import BACKEND, loops
from dkde_node._density.kernels.grouping import summarise_groups
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column
from tests.support.backends import on_numpy
from tests.support.kernel_sets import assert_same_moments, random_kernels

KINDS = [
    (Column("a"),),
    (Column("a", scale="log"),),
    (Column("a"), Column("b"), Column("c")),
    (Column("a", period=3), Column("b")),
]
generators = st.integers(0, 2**32).map(np.random.default_rng)
kinds = st.sampled_from(KINDS)
costs = st.sampled_from(["balanced", "closest"])
backends = st.sampled_from([nullcontext, nullcontext, on_numpy])
quickly = settings(max_examples=40)


def some_series(rng, columns):
    """With copies among the kernels, and ranges that may or may not overlap another set's."""
    found = {}
    for label in rng.permutation([None, *"abcde"])[: rng.integers(7)]:
        rows = rng.lognormal(size=(rng.integers(1, 30), len(columns))) + rng.choice([0, 100])
        once = Summary.of_rows(columns, rows, rng.lognormal(size=len(rows)), 20)
        found[label] = Summary.union([once] * rng.integers(1, 3))
    return found


def assert_same(actual, expected):
    assert list(actual) == list(expected)
    assert_allclose(actual.counts, [summary.count for summary in expected.values()], rtol=1e-12)
    for label, wanted in expected.items():
        found = actual[label]
        for field in ("weights", "means", "covariances"):
            assert_array_equal(getattr(found.kernels, field), getattr(wanted.kernels, field))
        assert_array_equal([found.minimum, found.maximum], [wanted.minimum, wanted.maximum])
        assert found.squared_weight == pytest.approx(wanted.squared_weight, rel=1e-12)


@quickly
@given(generators, kinds, st.integers(0, 5))
def test_a_union_joins_the_series_of_each_label(rng, columns, count):
    parts = [some_series(rng, columns) for _ in range(count)]
    labels = dict.fromkeys(label for part in parts for label in part)
    expected = {k: Summary.union([part[k] for part in parts if k in part]) for k in labels}
    assert_same(Summaries.union([Summaries.of(part) for part in parts]), expected)


@quickly
@given(generators, kinds, costs, backends)
def test_each_series_is_reduced_to_its_own_limit_as_it_would_be_alone(rng, columns, cost, backend):
    series = some_series(rng, columns)
    limits = rng.integers(1, 30, len(series)).tolist()
    with backend():
        pairs = zip(series.items(), limits, strict=True)
        expected = {label: s.reduced(most, cost, columns) for (label, s), most in pairs}
        fewer = Summaries.of(series).reduced(limits, cost, columns)
    assert_same(fewer, expected)
    assert fewer.reduced(30, cost, columns) is fewer
    assert fewer.scaled(0.5).reduced(1, cost, columns).largest == bool(series)


@quickly
@given(generators, kinds, st.integers(1, 40), costs, backends)
def test_later_rows_follow_in_each_series_as_they_would_alone(rng, columns, limit, cost, backend):
    first, later = some_series(rng, columns), some_series(rng, columns)
    with backend():
        expected = {
            label: s.reduced(limit, cost, columns) if len(s.kernels) > limit else s
            for label, s in (first | later).items()
        }
        for label in first.keys() & later.keys():
            expected[label] = first[label].followed_by(later[label], limit, cost, columns)
        both = Summaries.of(first).followed_by(Summaries.of(later), limit, cost, columns)
    assert_same(both, expected)


@quickly
@given(generators, kinds, st.booleans(), st.sampled_from([3, 40]))
def test_grouped_rows_are_summarised_as_each_group_would_be_alone(rng, columns, weighted, limit):
    groups = {label: int(rng.choice([1, 7, 256, 257])) for label in "abcd"[: rng.integers(1, 5)]}
    rows = rng.lognormal(2, size=(sum(groups.values()), len(columns))).round(1) + 0.1
    weights = rng.lognormal(size=len(rows)) if weighted else None
    owners = np.repeat(list(groups), list(groups.values()))
    expected = {
        label: Summary.of_rows(columns, rows[own], weights[own] if weighted else None, limit)
        for label in groups
        for own in [owners == label]
    }
    assert_same(summarise_groups(columns, rows, weights, groups, limit), expected)


def test_a_series_of_very_many_kernels_keeps_its_moments():
    kernels = random_kernels(np.random.default_rng(0), 5000, 2)
    fewer = Summaries.of({"a": Summary(kernels, np.zeros(2), np.ones(2), 1.0)}).reduced(10)
    assert len(fewer.kernels) == 10
    assert_same_moments(fewer.kernels, kernels)


def test_arrays_that_are_strided_or_read_only_are_reduced_too():
    kernels = Kernels(np.frombuffer(np.ones(4).tobytes()), np.eye(4)[:, :1], np.zeros((4, 1, 1)))
    fewer = Summaries.of({None: Summary(kernels, np.zeros(1), np.ones(1), 4.0)}).reduced(2)
    assert (fewer.kernels.weights.tolist(), fewer.kernels.means.tolist()) == ([1, 3], [[1], [0]])


@pytest.mark.skipif(BACKEND != "native", reason="the compiled loops are not in use")
@pytest.mark.parametrize(
    ("offsets", "limits", "room"),
    [
        ([0, 2, 5], [1, 1], 4),
        ([1, 2, 4], [1, 1], 4),
        ([0, 9, 4], [1, 1], 4),
        ([0, 0, 4], [1, 1], 4),
        ([0.0, 2.0, 4.0], [1, 1], 4),
        ([0, 2, 4], [1], 4),
        ([0, 2, 4], [1, -1], 4),
        ([0, 2, 4], [1, 0], 2),
    ],
)
def test_offsets_and_limits_that_do_not_fit_are_refused(offsets, limits, room):
    kernels, out = ((np.ones(n), np.ones((n, 1)), np.ones((n, 1, 1))) for n in (4, room))
    with pytest.raises(ValueError, match=r"array|offsets|limit|fit"):
        loops.reduce_series(
            kernels, np.array(offsets), np.array(limits), None, True, out, np.empty(3, np.int64)
        )
