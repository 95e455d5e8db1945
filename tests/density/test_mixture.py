import copy
import doctest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from dkde_node import Mixture
from dkde_node._density import mixture as module
from dkde_node._errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = st.integers(0, 10_000)


def random_mixture(seed, columns, kernels=3):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(kernels, columns, columns))
    covariances = factors @ factors.mT + 0.2 * np.eye(columns)
    return Mixture(rng.uniform(0.1, 1, kernels), rng.normal(size=(kernels, columns)), covariances)


def normals(mixture):
    return map(stats.multivariate_normal, mixture.means, mixture.covariances)


def test_the_docstrings_examples_hold():
    failed, tried = doctest.testmod(module)
    assert (failed, tried > 10) == (0, True)


def test_the_manuals_example_holds(pytestconfig):
    page = pytestconfig.rootpath / "docs" / "mixture.md"
    failed, tried = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert (failed, tried > 5) == (0, True)


@given(seeds, st.integers(1, 5))
def test_pdf_is_the_weighted_sum_of_normals(seed, columns):
    mixture = random_mixture(seed, columns)
    points = mixture.sample(5, seed)
    expected = mixture.weights @ [normal.pdf(points) for normal in normals(mixture)]
    assert mixture.pdf(points) == pytest.approx(expected, rel=1e-10)


@given(seeds, st.floats(-4, 4))
def test_cdf_is_the_integral_of_pdf(seed, value):
    mixture, steps = random_mixture(seed, 1), np.linspace(-40, value, 8001)
    assert mixture.cdf(value) == pytest.approx(integrate.simpson(mixture.pdf(steps), x=steps))


@given(seeds)
def test_quantile_inverts_cdf_and_never_decreases(seed):
    mixture, levels = random_mixture(seed, 2), np.linspace(0, 1, 21)
    values = mixture.quantile(levels, column=1)
    assert mixture.cdf(values, column=1) == pytest.approx(levels, abs=1e-12)
    assert (np.diff(values) > 0).all()


def test_quantiles_land_on_kernels_without_spread():
    mixture = Mixture([1] * 10, [-3] * 9 + [40], [0] * 10)
    assert mixture.quantile([0, 0.5, 0.9, 0.91, 1]).tolist() == [-3, -3, -3, 40, 40]
    assert mixture.probability([-3], [-3]) == pytest.approx(0.9)


@given(seeds)
def test_marginal_and_conditional_agree_with_quadrature(seed):
    mixture, steps = random_mixture(seed, 3), np.linspace(-30, 30, 1201)
    line = mixture.pdf(np.column_stack([np.full(1201, 0.3), steps, np.full(1201, -0.5)]))
    area = np.trapezoid(line, steps)
    assert mixture.marginal([2, 0]).pdf([-0.5, 0.3]) == pytest.approx([area])
    assert mixture.conditional({0: 0.3, 2: -0.5}).pdf(steps) == pytest.approx(line / area)


@pytest.mark.parametrize(("columns", "error"), [(2, 1e-6), (3, 5e-5), (6, 2e-4)])
@pytest.mark.parametrize("seed", range(2))
def test_box_probability_agrees_with_scipy(seed, columns, error):
    mixture = random_mixture(seed, columns, kernels=2)
    lower, upper = np.full(columns, -2.0), np.linspace(1, 4, columns)
    lower[0] = -np.inf
    parts = [normal.cdf(upper, lower_limit=lower) for normal in normals(mixture)]
    assert mixture.probability(lower, upper) == pytest.approx(mixture.weights @ parts, abs=error)


def test_a_box_counts_exact_rows_on_its_edges_and_kernels_along_a_line():
    rows = Mixture.from_samples([[0, 0], [1, 1], [2, 5], [3, 1]])
    assert rows.probability([1, 1], [3, 1]) == 0.5
    line = Mixture([1], [[0, 0]], [[[1, 2], [2, 4]]])
    assert line.probability([0, None], [None, 2]) == pytest.approx(0.3413, abs=1e-3)


def test_samples_have_the_mixtures_mean_and_covariance():
    mixture = random_mixture(1, 3)
    rows = mixture.sample(100_000, seed=2)
    assert rows.mean(axis=0) == pytest.approx(mixture.mean, abs=0.03)
    assert np.cov(rows.T) == pytest.approx(mixture.covariance, abs=0.08)
    assert (mixture.sample(3, seed=2) == mixture.sample(3, seed=2)).all()


def test_the_tail_of_one_normal_is_chi_square():
    squares = np.array([0.5, 3, 8, 11])
    tails = Mixture([1], [[0, 0, 0]], [np.eye(3)]).tail(np.outer(np.sqrt(squares), [1, 0, 0]))
    assert tails == pytest.approx(stats.chi2(3).sf(squares), rel=0.15)


def test_the_tail_of_smoothed_samples_is_calibrated_for_fresh_rows():
    rows = np.random.default_rng(5).normal(size=(30_000, 2))
    tails = Mixture.from_samples(rows[:10_000]).smooth().tail(rows[10_000:])
    assert 0.005 < (tails < 0.01).mean() < 0.015


def test_smoothing_by_scotts_rule_is_scipys_estimate():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    ours = Mixture.from_samples(rows).smooth("scott").pdf(rows)
    assert ours == pytest.approx(stats.gaussian_kde(rows.T)(rows.T), rel=1e-6)


def test_rows_of_no_weight_are_left_out():
    mixture = Mixture.from_samples([1, 2, 99], weights=[2, 1, 0])
    assert (mixture.count, mixture.quantile(1)) == (3, 2)


def test_a_mixture_cannot_be_changed_and_leaves_its_input_alone():
    rows = np.array([[1.0], [2.0]])
    mixtures = [Mixture.from_samples(rows), Mixture([1, 1], rows, [1, 1])]
    rows[0] = 7
    for mixture in [*mixtures, copy.deepcopy(mixtures[0])]:
        assert mixture.means.ravel().tolist() == [1, 2]
        with pytest.raises(ValueError, match="read-only"):
            mixture.means[0] = 0


PLANE = Mixture([1], [[0, 0]], [np.eye(2)])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Mixture([1, -1], [0, 1], [1, 1]), "negative"),
        (lambda: Mixture([1], [0, 1], [1, 1]), "weights. has the shape"),
        (lambda: Mixture([1], [np.nan], [1]), "missing"),
        (lambda: Mixture([1], [0], [-1]), "semidefinite"),
        (lambda: Mixture([1], [[0, 0]], [[[1, 2], [2, 1]]]), "semidefinite"),
        (lambda: Mixture([1], [[0, 0]], [[[1, 0.5], [0, 1]]]), "symmetric"),
        (lambda: Mixture([1], [0], [1], count=0), "count"),
        (lambda: Mixture.from_samples([]), "not empty"),
        (lambda: Mixture.from_samples([[1], [1, 2]]), "array of numbers"),
        (lambda: Mixture.from_samples(np.zeros((2, 100))), "transposing"),
        (lambda: Mixture.from_samples([1], max_kernels=0), "max_kernels"),
        (lambda: Mixture.from_samples([1, 2]).pdf([1]), "smooth"),
        (lambda: Mixture.from_samples([[1, 2], [2, 3]], 1).pdf([1, 2]), "smooth"),
        (lambda: PLANE.reduce(1, "runnalls"), "unknown cost"),
        (lambda: PLANE.smooth("best"), "unknown rule"),
        (lambda: PLANE.smooth([1, 2, 3]), "one per column"),
        (lambda: PLANE.pdf([1, 2, 3]), "shape"),
        (lambda: PLANE.quantile(0.5), "say which"),
        (lambda: PLANE.quantile(99, 0), "from 0 to 1"),
        (lambda: PLANE.marginal(2), "no column 2"),
        (lambda: PLANE.conditional({0: 1, 1: 1}), "at least one free"),
        (lambda: PLANE.probability([1, 1], [0, 2]), "above"),
        (lambda: PLANE.sample(1.5), "whole number"),
    ],
)
def test_bad_input_is_refused_with_the_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
