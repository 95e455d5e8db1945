import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dkde_node._density.kernels.backend import loops
from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Kernels
from tests.support.kernel_sets import assert_same_moments, kernel_sets, random_kernels

COSTS = ["balanced", "closest"]


@given(kernel_sets(), st.integers(1, 40), st.sampled_from(COSTS))
def test_weight_mean_and_covariance_are_kept(kernels, limit, cost):
    reduced = reduce_kernels(kernels, limit, cost)
    assert len(reduced) <= limit
    assert_same_moments(reduced, kernels)


@given(kernel_sets(), st.integers(1, 40), st.sampled_from(COSTS))
def test_covariances_stay_symmetric_and_semidefinite(kernels, limit, cost):
    covariances = reduce_kernels(kernels, limit, cost).covariances
    assert_allclose(covariances, covariances.transpose(0, 2, 1), rtol=1e-15)
    widths = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2)) + 1e-100
    assert np.linalg.eigvalsh(covariances / widths[:, :, None] / widths[:, None, :]).min() > -1e-12


@given(kernel_sets(), st.sampled_from(COSTS))
def test_the_input_is_left_as_it_was(kernels, cost):
    before = Kernels.union([kernels])
    reduce_kernels(kernels, 2, cost)
    for name in ("weights", "means", "covariances"):
        assert_array_equal(getattr(kernels, name), getattr(before, name))


@pytest.mark.parametrize("columns", [1, 2, 5])
@pytest.mark.parametrize("weighted", [True, False])
def test_pairs_merge_in_the_order_that_trying_every_pair_gives(columns, weighted):
    kernels = random_kernels(np.random.default_rng(columns), 40, columns)

    def cost(pair):
        (w1, x1), (w2, x2) = (left[i] for i in pair)
        squared = (x1 - x2) @ (x1 - x2)
        return w1 * w2 / (w1 + w2) * squared**3 if weighted else squared

    left = list(zip(kernels.weights, kernels.means, strict=True))
    while len(left) > 7:
        i, j = min(itertools.combinations(range(len(left)), 2), key=cost)
        (w1, x1), (w2, x2) = left.pop(j), left.pop(i)
        left.append((w1 + w2, (w1 * x1 + w2 * x2) / (w1 + w2)))

    arrays = kernels.weights.copy(), kernels.means.copy(), kernels.covariances.copy()
    assert loops.merge_cheapest(arrays, kernels.means.T.copy(), 7, weighted) == 7
    assert_allclose(np.sort(arrays[0][:7]), sorted(weight for weight, _ in left))


def test_balanced_spares_heavy_kernels_where_closest_does_not():
    kernels = Kernels.at_rows(np.array([[0.0], [1], [10], [12]]), np.array([1e6, 1e6, 1, 1]))
    assert sorted(reduce_kernels(kernels, 3, "closest").means.ravel()) == [0.5, 10, 12]
    assert sorted(reduce_kernels(kernels, 3, "balanced").means.ravel()) == [0, 1, 11]


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("rows", [300, 20_000])
def test_repeated_values_stay_exact_while_they_fit(cost, rows):
    rng = np.random.default_rng(0)
    values = rng.choice(np.append(0.1 * np.arange(1, 31), [0.0, -0.0, 1e90]), rows)
    distinct, counts = np.unique(values, return_counts=True)
    reduced = reduce_kernels(Kernels.at_rows(values[:, None]), 32, cost)
    order = reduced.means[:, 0].argsort()
    assert_array_equal(reduced.means[order, 0], distinct)
    assert_array_equal(reduced.weights[order], counts)
    assert not reduced.covariances.any()


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("units", [[1e-3], [1e-30, 1e3], [1, 1e40, 7]])
def test_the_columns_units_do_not_change_which_kernels_merge(cost, units):
    rng = np.random.default_rng(0)
    rows, weights = rng.lognormal(size=(300, len(units))), rng.uniform(1, 2, 300)
    plain = reduce_kernels(Kernels.at_rows(rows, weights), 30, cost)
    rescaled = reduce_kernels(Kernels.at_rows(rows * units, weights), 30, cost)
    assert_allclose(rescaled.means, plain.means * units, rtol=1e-12)


@pytest.mark.parametrize("cost", COSTS)
def test_one_wild_reading_neither_merges_nor_flattens_its_column(cost):
    rows = np.random.default_rng(0).uniform(15, 25, (1000, 2))
    rows[0, 0] = 600_000
    reduced = reduce_kernels(Kernels.at_rows(rows), 64, cost)
    assert reduced.means[:, 0].max() == 600_000
    within = np.average(reduced.covariances, axis=0, weights=reduced.weights)
    assert within[0, 0] == pytest.approx(within[1, 1], rel=0.5)


@pytest.mark.parametrize("limit", [1, 3])
def test_epoch_milliseconds_keep_their_variance(limit):
    reduced = reduce_kernels(Kernels.at_rows(1.7e12 + np.arange(10.0)[:, None]), limit)
    assert reduced.moments()[1].item() == pytest.approx(8.25, rel=1e-4)


def test_a_set_that_is_thinned_in_groups_keeps_its_moments():
    kernels = random_kernels(np.random.default_rng(0), 15_000, 2)
    reduced = reduce_kernels(kernels, 100)
    assert len(reduced) == 100
    assert_same_moments(reduced, kernels)
