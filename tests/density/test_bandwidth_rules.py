"""Each rule against an independent answer, and what must hold for any input."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.stats import gaussian_kde, multivariate_normal, norm

from dkde_node._density.bandwidth import choose_bandwidth
from dkde_node._density.bandwidth.plug_in import roughness_matrix
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._errors import InputError
from dkde_node._model.definition import Column
from tests.support.bandwidth_trials import smoothed_logpdf
from tests.support.gossiped import gossiped

pytestmark = pytest.mark.filterwarnings("error")
RULES = ["auto", "scott", "silverman"]


def correlated(count, d):
    rng = np.random.default_rng(d)
    mixing = rng.normal(size=(d, d)) + 2 * np.eye(d)
    return rng.normal(size=(count, d)) @ mixing, mixing.T @ mixing


def best_normal_variance(count, d):
    """By a search over the exact mean integrated squared error for a standard normal density."""

    def error(v):
        own, other, cross, true = (
            multivariate_normal(np.zeros(d), spread).pdf(np.zeros(d))
            for spread in (2 * v, 2 + 2 * v, 2 + v, 2)
        )
        return (own / count + (1 - 1 / count) * other - 2 * cross) / true

    return minimize_scalar(error, bounds=(1e-3, 3)).x


@pytest.mark.parametrize("rule", ["scott", "silverman"])
@pytest.mark.parametrize("d", [1, 2, 6])
def test_reference_rules_equal_scipys_on_weighted_rows(rule, d):
    rows, _ = correlated(700, d)
    weights = np.random.default_rng(0).uniform(0.1, 5, len(rows))
    summary = Summary.of_rows([Column(str(index)) for index in range(d)], rows, weights, 64)
    chosen = choose_bandwidth(summary.kernels, summary.effective_size, rule)
    assert_allclose(chosen.matrix, gaussian_kde(rows.T, rule, weights).covariance, rtol=1e-9)
    assert (chosen.rule, chosen.floored, chosen.dependent) == (rule, (), False)


@pytest.mark.parametrize("values", [[20, 21, 22] * 500, [0] * 9 + [40], [*range(99), 6e5], [1, 2]])
def test_scotts_rule_equals_scipys_even_where_it_is_a_poor_choice(values):
    chosen = choose_bandwidth(gossiped(values, nodes=2)[0], len(values), "scott")
    assert_allclose(chosen.matrix, gaussian_kde(values).covariance, rtol=1e-9)


def test_fixed_widths_are_standard_deviations_for_each_column_or_for_all():
    kernels = Kernels.at_rows(np.zeros((1, 2)))
    assert_allclose(choose_bandwidth(kernels, 1, (2, 0.5)).matrix, [[4, 0], [0, 0.25]])
    assert_allclose(choose_bandwidth(kernels, 1, 3).matrix, [[9, 0], [0, 9]])
    assert choose_bandwidth(kernels, 1, (3,)).rule == "fixed"


def test_the_wrong_number_of_fixed_widths_is_refused():
    with pytest.raises(InputError, match="3 values for 2 columns"):
        choose_bandwidth(Kernels.at_rows(np.zeros((1, 2))), 1, (1, 2, 3))


@pytest.mark.parametrize(("count", "d"), [(3000, 1), (3000, 2), (1000, 4), (500, 8), (200, 16)])
def test_normal_rows_get_nearly_the_best_bandwidth(count, d):
    rows, covariance = correlated(count, d)
    matrix = choose_bandwidth(gossiped(rows, nodes=2)[0], count).matrix
    ratios = np.linalg.eigvals(np.linalg.solve(covariance, matrix)) / best_normal_variance(count, d)
    assert np.exp(np.log(ratios.real).mean() / 2) == pytest.approx(1, abs=0.12)
    assert 0.4 < ratios.real.min() <= ratios.real.max() < 2


@pytest.mark.parametrize("order", [2, 3, 5])
def test_roughness_equals_its_integral_over_frequencies(order):
    rng = np.random.default_rng(order)
    weights, means, variances = rng.random(5), rng.normal(size=(5, 2)), rng.random(5)
    kernels = Kernels(weights, means, variances[:, None, None] * np.eye(2))
    axis, step = np.linspace(-10, 10, 101, retstep=True)
    waves = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    squares = (waves**2).sum(axis=1)
    spectrum = np.exp(1j * waves @ means.T - np.outer(squares, variances) / 2) @ weights
    power = np.abs(spectrum / weights.sum()) ** 2 * np.exp(-squares / 2) * squares ** (order - 1)
    expected = (waves.T * power) @ waves * (step / (2 * np.pi)) ** 2
    assert_allclose(roughness_matrix(kernels, kernels, np.eye(2), order), expected, rtol=1e-8)


LATENCIES = np.random.default_rng(0).lognormal(4, 0.7, (2000, 3))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "rows",
    [
        LATENCIES[:200, :1],
        LATENCIES[:, :1].round(),
        np.arange(200.0)[:, None],
        np.full((50, 1), 3.3),
        LATENCIES[:250],
        np.column_stack([LATENCIES[:200, 0], 2 * LATENCIES[:200, 0], np.arange(200) % 3]),
    ],
    ids=["continuous", "rounded", "evenly spaced", "constant", "3 columns", "dependent"],
)
def test_the_bandwidth_follows_each_columns_units_exactly(rows, rule):
    units = np.array([1e-3, 7e8, 1.8])[: rows.shape[1]]
    before = choose_bandwidth(Kernels.at_rows(rows), len(rows), rule)
    after = choose_bandwidth(Kernels.at_rows(rows * units), len(rows), rule)
    widths = np.sqrt(np.diag(before.matrix))
    gaps = (after.matrix / np.outer(units, units) - before.matrix) / np.outer(widths, widths)
    assert np.abs(gaps).max() < 1e-10
    assert (after.floored, after.dependent) == (before.floored, before.dependent)


# Gossip merges slightly different pairs in the two units, so the mixtures are not quite the same.
@pytest.mark.parametrize(("nodes", "tolerance"), [(1, 1e-9), (4, 1e-3)])
def test_seconds_and_milliseconds_differ_by_1000(nodes, tolerance):
    ms, s = (gossiped(LATENCIES[:, 0] / unit, nodes)[0] for unit in (1, 1000))
    ratio = choose_bandwidth(ms, 2000).matrix / choose_bandwidth(s, 2000).matrix
    assert np.sqrt(ratio.item()) == pytest.approx(1000, rel=tolerance)


def test_rescaling_a_column_leaves_anomaly_ranks_as_they_were():
    rows = np.random.default_rng(0).normal([3.3, 101325], [0.01, 500], (1100, 2))
    ranks = []
    for scaled in rows, rows * [1000, 0.01]:
        kernels = gossiped(scaled[:1000], nodes=2)[0]
        matrix = choose_bandwidth(kernels, 1000).matrix
        ranks.append(smoothed_logpdf(kernels, matrix, scaled[1000:]).argsort().tolist())
    assert ranks[0] == ranks[1]


def test_the_size_sets_the_bandwidth_and_the_total_weight_does_not():
    kernels = gossiped(LATENCIES[:, 0], nodes=1)[0]
    matrix = choose_bandwidth(kernels, 2000).matrix
    for factor in 1e-12, 3e9:
        assert_allclose(choose_bandwidth(kernels.scaled(factor), 2000).matrix, matrix, rtol=1e-6)
    assert choose_bandwidth(kernels, 200).matrix > 1.5 * matrix


def test_a_billion_rows_do_not_show_the_spacing_of_their_kernels():
    kernels = gossiped(norm.ppf(np.arange(1, 20_000) / 20_000), nodes=4)[0]
    points = np.linspace(-1.5, 1.5, 500)
    logpdf = smoothed_logpdf(kernels, choose_bandwidth(kernels, 1e9).matrix, points)
    assert_allclose(logpdf, norm.logpdf(points), atol=0.1)


def test_one_wide_kernel_is_smoothed_like_the_normal_rows_that_it_stands_for():
    kernel = Kernels(np.ones(1), np.zeros((1, 1)), np.ones((1, 1, 1)))
    matrix = choose_bandwidth(kernel, 1000).matrix
    assert matrix.item() == pytest.approx(best_normal_variance(1000, 1), rel=0.2)


VALUES = st.sampled_from([0, 1, 2, -1e100, 1e100, 1e-100, 1.7e12, 1.7e12 + 1]) | st.floats(-99, 99)
KINDS = [Column("a"), Column("a", lower=-1e100, upper=1e100), Column("a", period=360)]


@pytest.mark.parametrize("rule", RULES)
@given(
    rows=arrays(float, st.tuples(st.integers(1, 30), st.integers(1, 16)), elements=VALUES),
    limit=st.sampled_from([1, 3, 256]),
    repeats=st.sampled_from([1, 1e3, 1e25]),
    column=st.sampled_from(KINDS),
)
def test_any_rows_get_a_positive_definite_bandwidth(rule, rows, limit, repeats, column):
    columns = [column] * rows.shape[1]
    kernels = Summary.of_rows(columns, rows, None, limit).kernels
    matrix = choose_bandwidth(kernels, len(rows) * repeats, rule, columns).matrix
    widths = np.sqrt(np.diag(matrix))
    assert (matrix == matrix.T).all()
    assert np.linalg.eigvalsh(matrix / np.outer(widths, widths))[0] > 0


def test_choosing_a_bandwidth_imports_no_scipy():
    script = (
        "import sys, numpy\n"
        "from dkde_node._density.bandwidth import choose_bandwidth\n"
        "from dkde_node._density.kernels.sets import Kernels\n"
        "choose_bandwidth(Kernels.at_rows(numpy.arange(300.0)[:, None]), 300)\n"
        "print('scipy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
