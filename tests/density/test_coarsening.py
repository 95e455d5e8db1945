import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dkde_node._density.kernels.coarsening import coarsen
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column
from dkde_node._protocol.wire.v1_kernels import pack_summary, unpack_summary

COLUMNS = (Column("a"), Column("b", "log"), Column("c", lower=0), Column("d", period=50))


@given(st.integers(0, 1000), st.integers(20, 400), st.floats(1.5, 20))
def test_no_light_kernel_or_exact_extreme_remains_and_the_moments_do(seed, count, least):
    rows = np.random.default_rng(seed).lognormal(size=(count, 4))
    summary = Summary.of_rows(COLUMNS, rows, None, 64)
    coarse = coarsen(summary, COLUMNS, least)
    assert coarse.kernels.weights.min() >= least * (1 - 1e-9)
    assert not np.isin([coarse.minimum, coarse.maximum], rows).any()
    assert coarse.count == pytest.approx(count)
    plain = [part.kernels.marginal([0, 1, 2]).moments() for part in (coarse, summary)]
    for ours, whole in zip(*plain, strict=True):
        assert ours == pytest.approx(whole)
    turns = (coarse.kernels.weights @ coarse.kernels.means[:, 3] - rows[:, 3].sum()) / 50
    assert turns == pytest.approx(round(turns), abs=1e-9)  # rows move only by whole periods
    assert unpack_summary(pack_summary(coarse), COLUMNS).count == coarse.count


def test_a_summary_that_is_too_light_as_a_whole_is_withheld():
    summary = Summary.of_rows(COLUMNS[:1], np.arange(5.0)[:, None], None, 64)
    assert coarsen(summary, COLUMNS[:1], 5.5) is None
    assert len(coarsen(summary, COLUMNS[:1], 5).kernels) == 1


def test_neighbours_are_joined_so_that_modes_stay_apart():
    rows = np.concatenate([np.linspace(0, 1, 30), np.linspace(100, 101, 30)])[:, None]
    kernels = coarsen(Summary.of_rows(COLUMNS[:1], rows, None, 64), COLUMNS[:1], 5).kernels
    assert len(kernels) >= 6
    assert kernels.covariances.max() < 0.1


def test_one_odd_row_among_equal_ones_is_not_the_new_extreme():
    for count in range(2, 30):
        summary = Summary.of_rows(COLUMNS[:1], 40 * np.eye(count)[:, :1], None, 64)
        assert coarsen(summary, COLUMNS[:1], count).maximum[0] != pytest.approx(40)
