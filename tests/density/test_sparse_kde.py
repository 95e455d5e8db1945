import doctest
import tracemalloc

import numpy as np
import pytest
from scipy.stats import norm

from dkde_node import sparse_kde
from dkde_node._density.sparse import public
from dkde_node._errors import InputError, LimitError

GIVEN = {"kernels": 8, "width": 1.0, "target_width": 0.5}
GRID = np.linspace(-8, 8, 801)
NOISE = np.random.default_rng(0).normal(size=40)


def two_bumps(count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(rng.choice([-3, 3], count, p=[0.3, 0.7]))


def total_variation(model):
    truth = 0.3 * norm.pdf(GRID, -3) + 0.7 * norm.pdf(GRID, 3)
    return np.trapezoid(np.abs(model.pdf(GRID) - truth), GRID) / 2


def assert_same(first, second, scale=1):
    assert first.weights == pytest.approx(second.weights)
    assert first.means * scale == pytest.approx(second.means)
    assert first.covariances * np.outer(scale, scale) == pytest.approx(second.covariances)


def test_the_docstring_holds():
    assert doctest.testmod(public) == (0, 2)


@pytest.mark.slow
@pytest.mark.parametrize("left_open", [(), ("kernels",), ("width",), ("target_width",), [*GIVEN]])
@pytest.mark.parametrize("method", ["d-optimal", "loo"])
def test_whatever_is_left_open_is_chosen_well(left_open, method):
    model = sparse_kde(two_bumps(200), **GIVEN | dict.fromkeys(left_open), method=method)
    assert len(model) <= 12
    assert total_variation(model) < 0.13
    assert model.count == 200


def test_a_weight_counts_as_repeats_in_any_order():
    rng = np.random.default_rng(1)
    rows, counts = two_bumps(40), rng.integers(0, 4, 40)
    repeated = rng.permutation(np.repeat(rows, counts))
    assert_same(sparse_kde(rows, weights=counts), sparse_kde(repeated))


def test_weights_reshape_the_density():
    model = sparse_kde([0, 100], 2, 1, 1, weights=[0.9, 0.1])
    assert model.cdf([50]) == pytest.approx([0.9])


def test_the_units_of_a_column_do_not_matter():
    rows, scale = np.column_stack([two_bumps(40), NOISE]), np.array([1e-6, 1e9])
    assert_same(sparse_kde(rows), sparse_kde(rows * scale), scale)


def test_a_hundred_thousand_rows_take_little_memory():
    rows = two_bumps(100_000)
    tracemalloc.start()
    model = sparse_kde(rows, kernels=12, width=0.8, target_width=0.2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100e6  # all pairs would take 80 GB
    assert total_variation(model) < 0.03


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([21.5], id="one row"),
        pytest.param([3.3] * 50, id="one value"),
        pytest.param([0] * 9 + [40], id="fewer distinct rows than kernels"),
        pytest.param(np.column_stack([NOISE, np.full(40, 5)]), id="a constant column"),
        pytest.param([(0, 32), (10, 50), (20, 68), (30, 86)], id="dependent columns"),
        pytest.param(NOISE[:12].reshape(2, 6), id="fewer rows than columns"),
        pytest.param(1.7e12 + np.arange(10), id="epoch times"),
        pytest.param(np.append(NOISE[:9] * 1e-90, 1e100), id="extreme magnitudes"),
    ],
)
@pytest.mark.parametrize("options", [GIVEN, GIVEN | {"method": "loo"}, {}], ids=str)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_a_valid_model(rows, options):
    model = sparse_kde(rows, **options)
    distinct = np.unique(np.reshape(rows, (len(rows), -1)), axis=0).tolist()
    assert len(model) <= len(distinct)
    assert all(mean in distinct for mean in model.means.tolist())
    assert model.weights.min() > 0
    assert np.isfinite(model.logpdf(model.means)).all()


@pytest.mark.parametrize("hair", [0, 1e-13])
def test_rounded_values_do_not_become_spikes(hair):
    rows = two_bumps(300).round() + hair * np.arange(300)
    assert total_variation(sparse_kde(rows, kernels=8)) < 0.15


def test_one_wild_reading_does_not_flatten_the_density():
    assert total_variation(sparse_kde(np.append(two_bumps(200), 6e5))) < 0.13


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": []}, InputError, "empty"),
        ({"x": [1, np.nan]}, InputError, "missing"),
        ({"x": [[1, 2], [3]]}, InputError, "array of numbers"),
        ({"x": np.zeros((2, 17))}, LimitError, "transposing"),
        ({"kernels": 0}, InputError, "whole number"),
        ({"kernels": 2.5}, InputError, "whole number"),
        ({"kernels": 129}, LimitError, "at most 128"),
        ({"width": 0}, InputError, "`width` is a standard deviation"),
        ({"target_width": np.nan}, InputError, "`target_width` is a standard deviation"),
        ({"width": [1, 2]}, InputError, "one for each"),
        ({"method": "svm"}, InputError, "'d-optimal' or 'loo'"),
        ({"weights": [1, 1]}, InputError, "shape"),
        ({"weights": [1, -1, 1]}, InputError, "negative"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(change, error, message):
    with pytest.raises(error, match=message):
        sparse_kde(**{"x": [1, 2, 3]} | change)
