"""A `Mixture`'s counts, intervals, support and reasons."""

import numpy as np
import pytest
from scipy import stats

from dkde_node import InputError, Mixture
from tests.support.known_truths import pairs

ROWS = pairs(np.random.default_rng(0), 2000)


def test_counts_are_as_the_expanded_rows_and_weights_are_not():
    values, counts = np.unique((ROWS[:, 0] * 50).round(), return_counts=True)
    counted = Mixture.from_samples(values, 512, counts=counts)
    expanded = Mixture.from_samples(values.repeat(counts), 512)
    weighted = Mixture.from_samples(values, 512, weights=counts)
    widths = [
        (one.smooth("scott").covariance - one.covariance).item() ** 0.5
        for one in (counted, expanded, weighted)
    ]
    assert widths[0] == pytest.approx(widths[1])
    assert widths[2] > 1.3 * widths[1]


def test_a_shares_interval_is_near_the_exact_binomial_one():
    data, inside = Mixture.from_samples(ROWS), (ROWS > 0).all(axis=1)
    for mixture in data, data.smooth(0.1):
        box, below = mixture.probability([0, 0], interval=0.9), mixture.cdf(1, 0, interval=0.9)
        for found, count in (box, inside.sum()), (below, (ROWS[:, 0] <= 1).sum()):
            exact = stats.binomtest(int(count), 2000).proportion_ci(0.9)
            assert [found.lower, found.upper] == pytest.approx(exact, abs=0.004)


def test_a_quantiles_interval_is_near_that_of_the_order_statistics():
    found = Mixture.from_samples(ROWS[:, 0]).quantile([0.5, 0.9999], interval=0.95)
    exact = stats.quantile_test(ROWS[:, 0]).confidence_interval()
    assert [found.lower[0], found.upper[0]] == pytest.approx(exact, abs=0.01)
    assert found.upper[1] == np.inf


def test_a_conditional_has_the_support_of_its_near_rows_and_an_interval_by_it():
    given = Mixture.from_samples(ROWS).smooth(0.2).conditional({0: 1})
    near = np.exp(-(((ROWS[:, 0] - 1) / 0.2) ** 2) / 2)
    assert given.support == pytest.approx(near.sum() ** 2 / (near**2).sum(), rel=0.1)
    found = given.cdf(given.quantile(0.5), interval=0.95)
    assert found.upper - found.lower == pytest.approx(1.96 / given.support**0.5, rel=0.1)


def test_a_condition_whose_rows_are_unknown_has_no_interval():
    with pytest.raises(InputError, match="unknown"):
        Mixture([1], [[0, 0]], [np.eye(2)]).conditional({0: 1}).quantile(0.5, interval=0.95)


@pytest.mark.parametrize("rule", ["auto", "adaptive"])
def test_explain_gives_the_tail_without_each_column(rule):
    found = Mixture.from_samples(ROWS).smooth(rule).explain([[0, 9], [-9, 1.96], [0, np.nan]])
    assert found.culprits.tolist() == [1, 0, None]
    assert found.by_column[0][1] == pytest.approx(0.05, abs=0.015)
    assert Mixture.from_samples(ROWS).correlation == pytest.approx(np.corrcoef(ROWS.T))
