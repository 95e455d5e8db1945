import numpy as np
import pytest

from tests.support.exact import quantile_errors
from tests.support.gossiped import gossiped
from tests.support.round_trips import NODES, Q, quantiles_of, round_trips
from tests.support.shapes import ORDERS, SHAPES, ingested


def assert_both_tails_kept(kernels, values):
    q = [0.01, 0.1, *Q]
    errors = quantile_errors(quantiles_of(kernels, q), values, q)
    assert errors[1:].max() < 0.01
    assert errors[0] < 0.02  # around p1, neighbouring rows already lie half a percent apart


def test_real_round_trips_are_within_one_percent_on_each_of_32_nodes(data_dir):
    for kernels in gossiped(round_trips(data_dir), NODES):
        assert quantiles_of(kernels, Q) == pytest.approx([135.27, 290.78, 410.17, 762.95], rel=0.01)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("batch", [100, 20_000])
def test_any_order_and_batch_keeps_both_tails(shape, order, batch):
    values = SHAPES[shape](np.random.default_rng(0), 20_000)
    kernels = ingested(ORDERS[order](values[:, None]), batch)
    assert_both_tails_kept(kernels, values)


@pytest.mark.parametrize("order", ORDERS)
def test_rows_that_arrive_one_at_a_time_keep_their_quantiles(order):
    values = SHAPES["lognormal"](np.random.default_rng(0), 2000)
    kernels = ingested(ORDERS[order](values[:, None]), batch=1)
    assert quantile_errors(quantiles_of(kernels, Q), values, Q).max() < 0.01


@pytest.mark.parametrize("shape", ["cache", "pareto"])
def test_gossip_keeps_both_tails_of_a_column_that_is_not_declared_log(shape):
    values = SHAPES[shape](np.random.default_rng(0), 20_000)
    for kernels in gossiped(values):
        assert_both_tails_kept(kernels, values)
