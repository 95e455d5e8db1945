"""Constant, rounded, stuck, wild, dependent, bounded and circular columns, after gossip."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from dkde_node._density.bandwidth import choose_bandwidth
from dkde_node._model.definition import Column
from tests.support.bandwidth_trials import smoothed_logpdf
from tests.support.gossiped import gossiped

pytestmark = pytest.mark.filterwarnings("error")
NOISE = np.random.default_rng(0).normal(size=(1500, 3))
COUNTS = np.random.default_rng(0).poisson(3, 1500)
HEALTHY = 20 + NOISE[:, 0]


class Fit:
    """What one of four nodes makes of the rows."""

    def __init__(self, rows, *columns, rule="auto"):
        self.kernels = gossiped(rows, nodes=4)[0]
        self.chosen = choose_bandwidth(self.kernels, len(rows), rule, columns)
        self.widths = np.sqrt(np.diag(self.chosen.matrix))

    def logpdf(self, points):
        return smoothed_logpdf(self.kernels, self.chosen.matrix, points)

    def pdf(self, points):
        return np.exp(self.logpdf(points))

    def mass(self, lower, upper):
        """Of the first column's smoothed density."""
        wide = self.kernels.widened(self.chosen.matrix)
        each = norm(wide.means[:, 0], np.sqrt(wide.covariances[:, 0, 0]))
        return np.average(each.cdf(upper) - each.cdf(lower), weights=wide.weights)


@pytest.fixture(scope="module")
def healthy():
    return Fit(HEALTHY).widths[0]


@pytest.mark.parametrize("rule", ["auto", "scott"])
@pytest.mark.parametrize(
    ("values", "width"), [([21.5], 0.0215), ([3.3] * 50, 0.0033), ([0] * 5, 0.001)]
)
def test_a_constant_gets_a_reported_floor(values, width, rule):
    fit = Fit(values, rule=rule)
    assert fit.widths == pytest.approx([width])
    assert fit.chosen.floored == (0,)


@pytest.mark.parametrize(
    ("column", "width"),
    [
        (Column("a", scale="log"), 0.001),
        (Column("a", lower=0, upper=100), 0.1),
        (Column("a", period=360), 0.36),
    ],
)
def test_a_constants_floor_follows_the_kind_of_column(column, width):
    assert Fit([7] * 8, column).widths == pytest.approx([width])


def test_a_stuck_column_leaves_its_neighbour_unharmed(healthy):
    fit = Fit(np.column_stack([np.full(1500, 3.3), HEALTHY]))
    assert fit.widths == pytest.approx([0.0033, healthy], rel=0.05)
    assert (fit.chosen.floored, fit.chosen.dependent) == ((0,), False)


@pytest.mark.parametrize("values", [[0] * 9 + [40], [12] * 6 + [9000] * 4, [0, 1] * 500])
def test_two_distant_values_stay_two_modes(values):
    low, middle, high = Fit(values).pdf(np.linspace(min(values), max(values), 3))
    assert 10 * middle < min(low, high) < np.inf


@pytest.mark.parametrize(
    ("values", "step"),
    [
        ([20, 21, 22] * 500, 1),
        ([20, 21] * 500, 1),
        (COUNTS, 1),
        (COUNTS * (NOISE[:, 0] > 0), 1),
        ((2 * HEALTHY).round() / 2, 0.5),
        ([20, 21, 22] * 500 + list(1e5 * NOISE[:80, 0]), 1),
    ],
    ids=["3 levels", "2 levels", "counts", "mostly zero counts", "half degrees", "wild readings"],
)
def test_rounded_values_do_not_collapse_into_spikes(values, step):
    fit = Fit(values)
    start = np.median(values) // step * step
    left, between, right = fit.pdf(start + step * np.array([0, 0.5, 1]))
    assert between > min(left, right)
    assert fit.widths[0] < step
    assert fit.chosen.floored == (0,)


@pytest.mark.parametrize("others", [1, 2])
def test_only_the_rounded_column_is_floored(others):
    fit = Fit(np.column_stack([20 + np.arange(1500) % 3, NOISE[:, :others]]))
    assert fit.chosen.floored == (0,)
    assert fit.widths[0] == pytest.approx(0.6, rel=0.1)
    assert (fit.widths[1:] < 0.45).all()


@pytest.mark.parametrize(
    "extra",
    [
        [6e5],
        [1e99, -1e99],
        1e4 * NOISE[:75, 1],
        [65535] * 15,
        [-999, -9999] * 100,
        [1000, 2000, 3000] * 10,
        [20.3] * 700,
        np.repeat([18.5, 19.2, 20.3, 20.9, 22], 300),
        [0] * 3000,
        [0] * 100_000,
        1e6 + NOISE[:, 1],
    ],
    ids=[
        "one outlier",
        "huge outliers",
        "5% outliers",
        "an error code",
        "two error codes",
        "evenly spaced codes",
        "a stuck sensor",
        "five stuck sensors",
        "mostly zero",
        "nearly all zero",
        "a far cluster",
    ],
)
def test_other_rows_leave_the_bandwidth_of_the_healthy_ones(healthy, extra):
    fit = Fit(np.concatenate([HEALTHY, extra]))
    assert fit.widths[0] == pytest.approx(healthy, rel=0.25)
    assert fit.chosen.floored == ()


@pytest.mark.parametrize("others", [0, 1])
def test_one_wild_reading_leaves_the_mass_where_the_data_is(others):
    values = np.append(np.random.default_rng(0).uniform(15, 25, 999), 6e5)
    rows = np.column_stack([values, NOISE[:1000, :others]])
    assert Fit(rows).mass(15, 25) > 0.9
    assert Fit(rows, rule="scott").mass(15, 25) < 0.01


def test_a_constant_with_glitches_stays_narrow():
    assert Fit([3.3] * 1000 + list(1e5 * NOISE[:10, 0])).mass(3.2, 3.4) > 0.98


def test_far_clusters_in_two_columns_are_neither_blurred_nor_called_dependent():
    fit = Fit(NOISE[:, :2] + 1e6 * (np.arange(1500) % 2)[:, None])
    assert fit.pdf([[0, 0], [1e6, 1e6]]) == pytest.approx([0.5 / (2 * np.pi)] * 2, rel=0.25)
    assert not fit.chosen.dependent


def test_epoch_times_get_the_bandwidth_of_their_offsets():
    assert_allclose(Fit(1.7e12 + np.arange(10)).widths, Fit(np.arange(10)).widths, rtol=1e-6)


@pytest.mark.parametrize("rule", ["auto", "scott"])
@pytest.mark.parametrize("celsius", [np.array([0, 10, 20, 30]), 15 + 8 * NOISE[:, 0]])
def test_dependent_columns_are_reported_and_a_point_off_their_line_is_unusual(celsius, rule):
    rows = np.column_stack([celsius, 1.8 * celsius + 32])
    fit = Fit(rows, rule=rule)
    assert fit.chosen.dependent
    assert -np.inf < fit.logpdf([[10, 80]])[0] < fit.logpdf(rows).min() - 10


@pytest.mark.parametrize(("count", "d"), [(2, 6), (7, 6), (17, 16)])
def test_a_few_rows_in_many_columns_are_not_taken_for_a_plane(count, d):
    fit = Fit(np.random.default_rng(0).normal(size=(count, d)))
    assert np.linalg.cond(fit.chosen.matrix / np.outer(fit.widths, fit.widths)) < 30


def test_the_jump_at_a_bound_is_not_taken_for_detail():
    values = np.random.default_rng(0).exponential(size=2000)
    bounded = Fit(values, Column("a", lower=0))
    assert bounded.widths > 1.5 * Fit(values).widths
    assert 2 * bounded.pdf([0])[0] == pytest.approx(1, abs=0.15)  # with its reflection


def test_a_log_columns_bound_is_taken_in_logarithms():
    logs = 2 + np.abs(NOISE[:300, 0])
    in_logs = Fit(logs, Column("a", lower=2))
    assert_allclose(Fit(logs, Column("a", "log", np.exp(2))).widths, in_logs.widths)


def test_a_flat_density_between_bounds_gets_a_wide_bandwidth():
    values = np.random.default_rng(0).random(2000)
    assert Fit(values, Column("a", lower=0, upper=1)).widths > 1.5 * Fit(values).widths


def test_headings_around_north_make_one_mode():
    fit = Fit([356, 358, 2, 4], Column("heading", period=360))
    angles = np.arange(0, 30.0)
    assert (np.diff(fit.pdf(angles) + fit.pdf(angles + 360)) < 0).all()


@pytest.mark.parametrize("rule", ["auto", "scott"])
def test_a_periodic_columns_bandwidth_does_not_depend_on_where_north_is(rule):
    heading = Column("heading", period=360)
    north, south = (Fit((10 * NOISE[:, 0] + at) % 360, heading, rule=rule) for at in (0, 180))
    assert_allclose(north.widths, south.widths, rtol=0.03)


def test_a_period_that_dwarfs_the_data_changes_nothing():
    values = 1e-80 * HEALTHY[:200]
    assert_allclose(Fit(values, Column("a", period=360)).widths, Fit(values).widths, rtol=1e-6)
