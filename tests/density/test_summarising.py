import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summarising import summarise_rows
from tests.support.exact import PooledDensity
from tests.support.kernel_sets import assert_same_moments, kernel_sets
from tests.support.shapes import ORDERS, blobs, ingested


@given(kernel_sets(most=1500), st.integers(1, 200), st.sampled_from(["balanced", "closest"]))
def test_the_rows_weight_mean_and_covariance_are_kept(kernels, limit, cost):
    for weights in (kernels.weights, None):
        summary = summarise_rows(kernels.means, weights, limit, cost)
        assert len(summary) <= limit
        assert_same_moments(summary, Kernels.at_rows(kernels.means, weights))


def test_a_batch_of_several_blocks_keeps_its_moments():
    rng = np.random.default_rng(0)
    rows, weights = blobs(rng, 2**17 + 1, 2), rng.lognormal(size=2**17 + 1)
    assert_same_moments(summarise_rows(rows, weights, 256), Kernels.at_rows(rows, weights))


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("weight", [None, 0.25])
def test_repeated_rows_stay_exact_while_they_fit(columns, weight):
    rng = np.random.default_rng(0)
    distinct = rng.normal(size=(256, columns)) * 10.0 ** rng.integers(-90, 90, (256, columns))
    distinct[1] = np.nextafter(distinct[0], np.inf)
    distinct = ORDERS["ascending"](distinct)
    picks = rng.integers(256, size=70_000)
    summary = summarise_rows(distinct[picks], weight and np.full(len(picks), weight), 256)
    order = summary.means[:, 0].argsort()
    assert_array_equal(summary.means[order], distinct)
    assert_array_equal(summary.weights[order], np.bincount(picks) * (weight or 1))
    assert not summary.covariances.any()


def test_a_constant_column_stays_constant_beside_one_that_varies():
    rows = np.column_stack([np.full(5000, 3.3), np.random.default_rng(0).normal(size=5000)])
    summary = summarise_rows(rows, None, 64)
    assert len(summary) == 64
    assert (summary.means[:, 0] == 3.3).all()
    assert not summary.covariances[:, 0].any()


def test_epoch_milliseconds_keep_their_variance():
    rows = 1.7e12 + np.arange(5000.0)[:, None]
    variance = summarise_rows(rows, None, 16).moments()[1].item()
    assert variance == pytest.approx((5000**2 - 1) / 12, rel=1e-6)


def test_a_wild_reading_does_not_hide_rare_values_in_a_column_of_zeros():
    rows = np.column_stack([np.zeros(50_000), np.random.default_rng(0).normal(size=50_000)])
    rows[1:41, 0], rows[41, 0] = 5, 1e9
    summary = summarise_rows(rows, None, 128)
    assert set(summary.means[:, 0]) == {0, 5, 1e9}


def test_any_layout_of_the_rows_in_memory_gives_the_same_kernels():
    rows = blobs(np.random.default_rng(0), 1000, 2)
    unaligned = np.frombuffer(b"\0" + rows.tobytes(), offset=1).reshape(rows.shape)
    for variant in (np.asfortranarray(rows), rows.astype(">f8"), unaligned):
        assert_array_equal(
            summarise_rows(variant, None, 32).means, summarise_rows(rows, None, 32).means
        )


def test_the_summary_does_not_share_memory_with_the_rows():
    rows, weights = np.array([[1.0], [2.0]]), np.ones(2)
    summary = summarise_rows(rows, weights, 8)
    rows[:], weights[:] = 0, 0
    assert (summary.means.ravel().tolist(), summary.weight) == ([1, 2], 2)


@pytest.fixture(scope="module", params=["clusters", "skewed", "repeated"])
def pairs(request):
    rng = np.random.default_rng(0)
    rows = {
        "clusters": blobs(rng, 30_000, 2),
        "skewed": rng.lognormal(0, 0.5, (30_000, 2)),
        "repeated": blobs(rng, 30_000, 2).round(1),
    }[request.param]
    truth = PooledDensity(rows)
    return rows, truth, truth.kl(ingested(rows, batch=256))  # too few rows to be cut into cells


@pytest.mark.slow
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("batch", [100, 1000, 30_000])
def test_any_order_and_batch_is_within_twice_the_kl_of_greedy_merging(pairs, order, batch):
    rows, truth, greedy = pairs
    assert truth.kl(ingested(ORDERS[order](rows), batch)) <= 2 * greedy


def test_a_sorted_batch_of_several_blocks_is_as_accurate_as_a_shuffled_one():
    rows = blobs(np.random.default_rng(0), 1_000_000, 2)
    truth = PooledDensity(rows)
    ascending = summarise_rows(ORDERS["ascending"](rows), None, 256)
    assert truth.kl(ascending) <= 1.5 * truth.kl(summarise_rows(rows, None, 256))
