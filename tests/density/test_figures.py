"""The figures of many series at once, against the table that each one's queries read."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from dkde_node._density.kernels.backend import BACKEND
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries import figures
from dkde_node._density.queries.figures import figures_of
from dkde_node._model.definition import Column

native = pytest.mark.skipif(BACKEND != "native", reason="the compiled loops are not in use")
generators = st.integers(0, 2**32).map(np.random.default_rng)

LEVELS = [0, 1e-4, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999, 1]
COLUMNS = [
    Column("x"),
    Column("x", scale="log"),
    Column("x", lower=0),
    Column("x", period=360),
]
SHAPES = [
    lambda rng, n: rng.lognormal(3, 1, n),
    lambda rng, n: rng.lognormal(3, 1, n).round() + 1,
    lambda rng, n: rng.lognormal(3, 1, n).round(3) + 0.001,
    lambda rng, n: np.minimum(rng.lognormal(3, 1, n), 30),
    lambda rng, n: np.where(rng.random(n) < 0.7, 20, rng.uniform(1, 50, n)),
    lambda rng, n: np.full(n, 3.3),
    lambda rng, n: 1.7e12 + rng.integers(0, 1000, n),
    lambda rng, n: 10.0 ** rng.integers(-60, 60, n) * rng.integers(1, 1000, n),
    lambda rng, n: np.abs(rng.standard_cauchy(n)) * 1e-30,
]


def hard_series(rng, column, labels):
    def one():
        count = rng.choice([1, 2, 10, 100, 3000])
        rows = SHAPES[rng.integers(len(SHAPES))](rng, count)[:, None].astype(float)
        if column == Column("x") and rng.random() < 0.5:
            rows -= np.median(rows)
        weights = rng.lognormal(size=count) if rng.random() < 0.3 else None
        return Summary.of_rows([column], rows, weights, rng.choice([1, 3, 40, 256]))

    return Summaries.of({label: one() for label in labels})


@native
@given(generators, st.sampled_from(COLUMNS))
def test_the_compiled_tables_match_the_oracle(rng, column):
    sides = hard_series(rng, column, "abcd"), hard_series(rng, column, "edb")
    found = figures_of(*sides, [column], LEVELS)
    with patch.object(figures, "BACKEND", "numpy"):
        expected = figures_of(*sides, [column], LEVELS)
    assert_allclose(found.first.quantiles, expected.first.quantiles, rtol=1e-9)
    assert_allclose(found.second.quantiles, expected.second.quantiles, rtol=1e-9)
    assert_allclose(found.distances, expected.distances, atol=1e-9)


def test_each_column_of_each_label_agrees_with_numpy_and_scipy():
    rng, columns = np.random.default_rng(0), [Column("x"), Column("y", scale="log")]
    first, second = (
        {label: rng.integers(1, 9, (50, 2)) * [1.0, 10] + ord(label) for label in labels}
        for labels in ("abc", "dca")
    )
    sides = (
        Summaries.of({key: Summary.of_rows(columns, own, None, 256) for key, own in rows.items()})
        for rows in (first, second)
    )
    found = figures_of(*sides, columns, LEVELS)
    assert (found.first.labels, found.second.labels) == (list("acb"), list("acd"))
    for side, rows in ((found.first, first), (found.second, second)):
        exact = [np.quantile(rows[key], LEVELS, 0, method="inverted_cdf") for key in side.labels]
        assert side.quantiles.tolist() == np.transpose(exact, (2, 0, 1)).tolist()
    gaps = [stats.ks_2samp(first[key], second[key], method="asymp").statistic for key in "ac"]
    assert_allclose(found.distances.T, gaps, atol=1e-12)


@native
@given(generators, st.integers(1, 700), st.sampled_from(COLUMNS[:2]))
def test_arbitrary_bits_end_in_figures_of_the_promised_shape(rng, count, column):
    def noise(*shape):
        bits = rng.integers(0, 2**64, shape, np.uint64).view(np.float64)
        odd = rng.choice([np.nan, np.inf, -np.inf, 0, 1], shape)
        return np.where(rng.random(shape) < rng.random(), odd, bits)

    def side():
        kernels = Kernels(noise(count), noise(count, 1), noise(count, 1, 1))
        return Summaries.of({"a": Summary(kernels, noise(1), noise(1), noise(1).item())})

    with np.errstate(all="ignore"):
        assert figures_of(side(), side(), [column], noise(3)).first.quantiles.shape == (1, 1, 3)


@native
@pytest.mark.parametrize("offsets", [[0, 3], [1, 1]])
def test_a_series_outside_its_kernels_is_refused(offsets):
    kernels, ends = Kernels.at_rows(np.ones((2, 1))), np.ones((1, 1))
    summaries = Summaries(("a",), np.array(offsets), kernels, ends, ends, np.ones(1))
    with pytest.raises(ValueError, match="series"):
        figures_of(summaries, summaries, [Column("x")], LEVELS)
