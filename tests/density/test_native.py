"""The compiled loops against their numpy twins, and on arrays that no caller should pass."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dkde_node._density.kernels import numpy_loops
from dkde_node._density.kernels.backend import BACKEND, loops
from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.numpy_reducing import BALANCED, BALANCED_LOGS
from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import SMALLEST_WEIGHT, Kernels
from dkde_node._density.kernels.summarising import summarise_rows
from tests.support.backends import on_numpy
from tests.support.kernel_sets import kernel_sets, random_kernels

pytestmark = pytest.mark.skipif(BACKEND != "native", reason="the compiled loops are not in use")

generators = st.integers(0, 2**32).map(np.random.default_rng)
column_counts = st.sampled_from([1, 2, 3, 16])
costs = st.sampled_from(["balanced", "closest"])


def empty_kernels(count, columns):
    return np.empty(count), np.empty((count, columns)), np.empty((count, columns, columns))


def assert_same_kernels(actual, expected):
    a, b = np.lexsort(actual.means.T), np.lexsort(expected.means.T)
    assert_allclose(actual.weights[a], expected.weights[b], rtol=1e-12)
    assert_allclose(actual.means[a], expected.means[b], rtol=1e-9, atol=1e-12)
    assert_allclose(actual.covariances[a], expected.covariances[b], rtol=1e-9, atol=1e-12)


@given(kernel_sets(), st.booleans())
def test_positions_match_the_oracle(kernels, balanced):
    native, oracle = np.empty((2, kernels.columns, len(kernels)))
    loops.place(kernels.means, kernels.weights, balanced, native)
    numpy_loops.place(kernels.means, kernels.weights, balanced, oracle)
    assert_allclose(native, oracle, rtol=1e-6, atol=1e-9)


@given(generators, st.sampled_from([1e-9, 1, 100]))
def test_logarithms_are_placed_as_their_values_would_be(rng, spread):
    logs, weights = rng.normal(3, spread, (50, 1)), rng.lognormal(size=50)
    expected, native, oracle = np.empty((3, 1, 50))
    numpy_loops.place(np.exp(logs), weights, BALANCED, expected)
    loops.place(logs, weights, BALANCED_LOGS, native)
    numpy_loops.place(logs, weights, BALANCED_LOGS, oracle)
    assert_allclose([native, oracle], [expected, expected], rtol=1e-5, atol=1e-5)


@given(generators, st.integers(1, 150), column_counts, st.integers(1, 60), costs)
def test_reduction_matches_the_oracle(rng, count, columns, limit, cost):
    kernels = random_kernels(rng, count, columns)
    kernels = Kernels.union([kernels, kernels.scaled(0.3)])
    with on_numpy():
        expected = reduce_kernels(kernels, limit, cost)
    assert_same_kernels(reduce_kernels(kernels, limit, cost), expected)


@given(generators, st.integers(1, 2000), column_counts, st.booleans(), st.sampled_from([1, 0.01]))
def test_cells_match_the_oracle(rng, count, columns, weighted, share_not_zero):
    rows = rng.lognormal(size=(count, columns)) * (rng.random((count, 1)) < share_not_zero)
    weights = rng.lognormal(size=count) if weighted else None
    results = []
    for backend in (loops, numpy_loops):
        out = empty_kernels(40, columns)
        made = backend.split_rows(rows, weights, out)
        results.append(Kernels(*(array[:made] for array in out)))
    assert_same_kernels(*results)


@given(generators, st.integers(1, 100), column_counts)
def test_evaluation_matches_the_oracle(rng, count, columns):
    evaluator = Evaluator(random_kernels(rng, count, columns))
    points = rng.normal(size=(30, columns)) * rng.choice([1, 30, 1e200], (30, 1))
    with on_numpy():
        expected = evaluator.logpdf(points)
    assert_allclose(evaluator.logpdf(points), expected, rtol=1e-11, atol=1e-12)


@given(generators, st.integers(2, 300), column_counts, costs)
def test_the_extremes_that_a_peer_may_send_reduce_to_finite_kernels(rng, count, columns, cost):
    weights = rng.choice([SMALLEST_WEIGHT, 1, 1e40], count)
    means = rng.choice([-2e100, -5e-324, 0, 5e-324, 1e-300, 1, 2e100], (count, columns))
    covariances = rng.choice([0, 5e-324, 4e200], (count, 1, 1)) * np.eye(columns)
    reduced = reduce_kernels(Kernels(weights, means, covariances), 1 + count // 8, cost)
    assert reduced.weight == pytest.approx(weights.sum(), abs=0, rel=1e-12)
    assert np.abs(reduced.means).max() <= 2e100
    assert np.isfinite(reduced.covariances).all()
    assert np.diagonal(reduced.covariances, axis1=1, axis2=2).min() >= 0


@given(generators, st.integers(1, 700), column_counts, costs)
def test_arbitrary_bits_end_in_a_result_of_the_promised_size(rng, count, columns, cost):
    def noise(*shape):
        bits = rng.integers(0, 2**64, shape, np.uint64).view(np.float64)
        odd = rng.choice([np.nan, np.inf, -np.inf, 0, 1], shape)
        return np.where(rng.random(shape) < rng.random(), odd, bits)

    kernels = Kernels(noise(count), noise(count, columns), noise(count, columns, columns))
    assert 1 <= len(reduce_kernels(kernels, 5, cost)) <= 5
    assert 1 <= len(summarise_rows(kernels.means, kernels.weights, 5, cost)) <= 5
    with np.errstate(all="ignore"):
        assert Evaluator(kernels).logpdf(noise(3, columns)).shape == (3,)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("fuse_copies", [(np.ones(2), *empty_kernels(3, 2)[1:])]),
        ("fuse_copies", [(None, *empty_kernels(3, 2)[1:])]),
        ("fuse_copies", [(np.ones(3, np.float32), *empty_kernels(3, 2)[1:])]),
        ("fuse_copies", [(np.ones(6)[::2], *empty_kernels(3, 2)[1:])]),
        ("fuse_copies", [(np.frombuffer(bytes(24)), *empty_kernels(3, 2)[1:])]),
        ("fuse_copies", [empty_kernels(3, 0)]),
        ("place", [np.ones((3, 2)), np.ones(3), True, np.empty((3, 2))]),
        ("merge_cheapest", [empty_kernels(3, 2), np.ones((2, 3)), 0, True]),
        ("split_rows", [np.ones((0, 2)), None, empty_kernels(3, 2)]),
        ("split_rows", [np.ones((5, 2)), None, empty_kernels(0, 2)]),
        ("split_rows", [np.ones((5, 2)), None, empty_kernels(3, 1)]),
        ("log_density", [np.ones((1, 3, 32)), np.ones((4, 2)), np.empty(4)]),
        ("log_density", [np.ones((1, 3, 32)), np.ones((4, 1)), np.empty(3)]),
    ],
)
def test_arrays_that_do_not_fit_are_refused(name, arguments):
    with pytest.raises(ValueError, match=r"array|kernels|columns|limit|rows|read-only"):
        getattr(loops, name)(*arguments)


def test_other_threads_run_while_a_loop_does():
    table, points, out = np.ones((500, 3, 32)), np.ones((2000, 1)), np.full(2000, np.nan)
    worker = threading.Thread(target=loops.log_density, args=(table, points, out))
    worker.start()
    seen_half_done = False
    while worker.is_alive():
        seen_half_done |= bool(not np.isnan(out[0]) and np.isnan(out[-1]))
    assert seen_half_done
