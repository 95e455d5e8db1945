import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dkde_node import Mixture
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.queries.quantile_table import QuantileTable
from dkde_node._model.definition import Column
from tests.support.answering import Asker, gossiped_models, model_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 40))
def test_merged_kernels_are_normals_cut_off_at_the_extremes(seed, count):
    rng = np.random.default_rng(seed)
    weights, means, spreads = rng.uniform(0.01, 1, (3, count))
    kernels = Kernels(weights, means[:, None], spreads[:, None, None] ** 2)
    values = np.linspace(-1, 3, 50)
    cut = stats.truncnorm((-0.5 - means) / spreads, (2 - means) / spreads, means, spreads)
    expected = cut.cdf(values[:, None]) @ weights / weights.sum()
    table = QuantileTable(kernels, Column("x"), (-0.5, 2), 1000)
    assert table.cdf(values) == pytest.approx(expected, abs=2e-4)


@given(seeds, st.integers(2, 2000))
def test_the_cdf_inverts_quantiles_and_follows_continuous_rows(seed, count):
    rng = np.random.default_rng(seed)
    rows, levels = rng.standard_cauchy(count), np.sort([0, 1, *rng.random(50)])
    data = Mixture.from_samples(rows)
    values = data.quantile(levels)
    assert data.cdf(values) == pytest.approx(levels, abs=1e-9)
    assert (np.diff(values) >= 0).all()
    assert (values[0], values[-1]) == (rows.min(), rows.max())
    assert stats.ecdf(rows).cdf.evaluate(values) == pytest.approx(levels, abs=1 / count + 0.005)


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=100), st.sampled_from([1, 10, 1000]))
def test_rounded_rows_give_their_own_exact_quantiles(numbers, divisor):
    rows, levels = np.divide(numbers, divisor), np.arange(17) / 16
    expected = np.quantile(rows, levels, method="inverted_cdf")
    assert Mixture.from_samples(rows).quantile(levels).tolist() == expected.tolist()


def test_a_lone_outlier_stays_where_it_is():
    rows = np.append(np.random.default_rng(0).normal(size=99), 1e6)
    assert Mixture.from_samples(rows).quantile(0.9901) == pytest.approx(1e6)


def test_quantiles_and_bandwidth_scale_with_the_unit():
    seconds = np.random.default_rng(0).lognormal(-3, 1, 5000)
    small, large = (Asker(model_of(seconds * unit)).get for unit in (1, 1000))
    for path, field in (("", "bandwidth"), ("/quantiles", "values")):
        assert large(path)[field] == pytest.approx(np.multiply(small(path)[field], 1000), rel=1e-9)


def test_round_trip_quantiles_are_within_a_hundredth_on_32_nodes(data_dir):
    times = np.genfromtxt(data_dir / "planetlab_rtt_60k.csv", delimiter=",", skip_header=1)[:, -1]
    models = gossiped_models([model_of(part) for part in np.array_split(times, 32)], cycles=20)
    answers = np.array([Asker(model).get("/quantiles")["values"] for model in models])
    worst = np.abs(answers / [135.27, 290.78, 410.17, 762.95] - 1).max()
    print(f"round trips: worst error {worst:.2%}")
    assert worst < 0.01
