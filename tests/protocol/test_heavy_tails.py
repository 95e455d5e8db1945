"""The accuracy on heavy tails that docs/accuracy.md gives, at the default settings."""

import numpy as np
import pytest

from dkde_node._model.definition import Column
from dkde_node._simulator.data import plain_columns
from tests.support.heavy_tails import (
    LATENCIES,
    PAIRS,
    SIZES,
    PooledPairs,
    after_a_round,
    worst_errors,
)
from tests.support.round_trips import round_trips

SCALES = pytest.mark.parametrize("scale", ["linear", "log"])


def test_sixteen_unequal_nodes_hold_a_skewed_pair_of_columns_within_kl_5e_4():
    rng = np.random.default_rng(0)
    parts = [PAIRS["log-normal beside normal"](rng, rows) for rows in SIZES]
    truth = PooledPairs(np.vstack(parts))
    assert max(truth.kl(own.kernels) for own in after_a_round(parts, plain_columns(2))) < 5e-4


@SCALES
@pytest.mark.parametrize("shape", LATENCIES)
def test_eight_nodes_hold_p50_to_p999_within_one_percent(shape, scale):
    rng = np.random.default_rng(0)
    parts = [LATENCIES[shape](rng, 7500) for _ in range(8)]
    assert worst_errors(parts, Column("ms", scale)).max() < 0.01


@SCALES
def test_they_hold_those_of_real_round_trips_within_half_a_percent(data_dir, scale):
    values = round_trips(data_dir)
    parts = [values[node::8] for node in range(8)]
    assert worst_errors(parts, Column("ms", scale)).max() < 0.005
