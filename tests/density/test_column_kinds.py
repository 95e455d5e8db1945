import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from dkde_node._density.density import Density
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.queries.box import folded_probability
from dkde_node._density.queries.conditioning import conditioned
from dkde_node._density.queries.smooth_cdf import SmoothCdf
from dkde_node._model.definition import Column

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# Each kind of column, with the stretch of it that holds all the mass.
KINDS = [
    (Column("plain"), -12, 13),
    (Column("floor", lower=0), 0, 13),
    (Column("ceiling", upper=1), -12, 1),
    (Column("share", lower=0, upper=1), 0, 1),
    (Column("angle", period=1), 0, 1),
]
kinds, seeds = st.sampled_from(KINDS), st.integers(0, 10_000)


def random_kernels(seed, columns, width=0.4):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(2, columns, columns))
    covariances = width**2 * (factors @ factors.mT / columns + 0.3 * np.eye(columns))
    return Kernels(rng.uniform(0.1, 1, 2), rng.random((2, columns)), covariances)


def plane(first, second):
    axes = [np.linspace(low, high, 151) for _, low, high in (first, second)]
    return axes, np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)


def test_a_log_column_is_log_normal():
    kernels = Kernels(np.ones(1), np.array([[0.5]]), np.array([[[0.49]]]))
    column, truth = Column("x", "log"), stats.lognorm(0.7, scale=np.exp(0.5))
    values = np.array([-1, 0, 0.1, 2, 30])
    assert Density(kernels, [column]).logpdf(values[:, None]) == pytest.approx(truth.logpdf(values))
    assert SmoothCdf(kernels, column).cdf(values) == pytest.approx(truth.cdf(values))
    assert SmoothCdf(kernels, column).quantile([0.1, 0.9]) == pytest.approx(truth.ppf([0.1, 0.9]))


def test_a_bounded_log_column_has_mass_one():
    column, values = Column("x", "log", lower=1, upper=3), np.linspace(1, 3, 501)
    heights = np.exp(Density(random_kernels(0, 1), [column]).logpdf(values[:, None]))
    assert integrate.simpson(heights, x=values) == pytest.approx(1)


@given(seeds, kinds)
def test_the_cdf_is_the_integral_of_the_folded_density(seed, kind):
    (column, low, high), kernels = kind, random_kernels(seed, 1)
    values = np.linspace(low, high, 2001)
    heights = np.exp(Density(kernels, [column]).logpdf(values[:, None]))
    areas = integrate.cumulative_simpson(heights, x=values, initial=0)
    assert areas[-1] == pytest.approx(1, abs=1e-6)
    assert SmoothCdf(kernels, column).cdf(values) == pytest.approx(areas, abs=1e-5)


@given(seeds, kinds, kinds)
def test_correlated_columns_keep_mass_one_and_their_marginals(seed, first, second):
    density = Density(random_kernels(seed, 2), [first[0], second[0]])
    axes, points = plane(first, second)
    marginal = integrate.simpson(np.exp(density.logpdf(points)).reshape(151, 151), x=axes[1])
    assert integrate.simpson(marginal, x=axes[0]) == pytest.approx(1, abs=5e-3)
    expected = np.exp(density.marginal([0]).logpdf(axes[0][:, None]))
    assert marginal == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("second", KINDS[1:])
@pytest.mark.parametrize("first", KINDS[3:])
def test_folding_column_by_column_keeps_mass_one_and_draws_follow_it(first, second):
    chain = Density(random_kernels(1, 2), [first[0], second[0]]).chain
    axes, points = plane(first, second)
    heights, rng = np.exp(chain.logpdf(points)), np.random.default_rng(0)

    def integral(values):
        return integrate.simpson(integrate.simpson(values.reshape(151, 151), x=axes[1]), x=axes[0])

    assert integral(heights) == pytest.approx(1, abs=2e-3)
    owners = rng.choice(
        2, 40_000, p=Density(random_kernels(1, 2), [KINDS[0][0]] * 2).kernels.weights
    )
    draws = chain.draw(owners, rng.normal(size=(40_000, 2)), stepwise=True)
    assert draws.prod(axis=1).mean() == pytest.approx(
        integral(heights * points.prod(axis=1)), abs=6e-3
    )


@given(seeds, kinds, kinds)
def test_a_conditional_is_a_slice_of_the_folded_density(seed, first, second):
    joint = Density(random_kernels(seed, 2), [first[0], second[0]])
    values = np.linspace(first[1], first[2], 2001)
    line = np.exp(joint.logpdf(np.column_stack([values, np.full(2001, 0.05)])))
    sliced = Density(conditioned(joint.kernels, joint.ranges, {1: 0.05}), [first[0]])
    expected = line / integrate.simpson(line, x=values)
    assert np.exp(sliced.logpdf(values[:, None])) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_draws_and_boxes_follow_the_folded_density(kind):
    density = Density(random_kernels(2, 2), [kind[0], KINDS[1][0]])
    axes, points = plane((None, 0.1, 0.6), (None, 0, 0.5))
    heights = np.exp(density.logpdf(points)).reshape(151, 151)
    chance = integrate.simpson(integrate.simpson(heights, x=axes[1]), x=axes[0])
    lower, upper = np.array([0.1, -np.inf]), np.array([0.6, 0.5])
    assert folded_probability(density, lower, upper) == pytest.approx(chance, abs=1e-6)
    draws = density.draw(40_000, np.random.default_rng(0))
    assert density.contains(draws).all()
    assert ((draws > lower) & (draws < upper)).all(axis=1).mean() == pytest.approx(chance, abs=0.01)


@pytest.mark.parametrize("kind", KINDS[3:])
def test_a_vast_bandwidth_gives_the_uniform_density(kind):
    density = Density(random_kernels(0, 1, width=1e50), [kind[0]])
    assert density.logpdf(np.linspace(0, 1, 5)[:, None]) == pytest.approx(0, abs=1e-7)


def test_sixteen_bounded_columns_do_not_dip_in_their_corner():
    kernels = Kernels(np.ones(1), np.zeros((1, 16)), np.eye(16)[None])
    density, point = Density(kernels, [Column("x", lower=0)] * 16), np.linspace(0, 1, 16)
    assert density.logpdf_at(point) == pytest.approx(stats.halfnorm.logpdf(point).sum())
    chance = folded_probability(density, np.zeros(16), np.full(16, 2.0))
    assert chance == pytest.approx(stats.halfnorm.cdf(2) ** 16, abs=0.005)


def test_a_far_point_on_a_circle_is_measured_the_short_way_round():
    kernels = Kernels(np.ones(1), np.array([[10.0]]), np.ones((1, 1, 1)))
    density = Density(kernels, [Column("x", period=360)])
    assert density.logpdf_at([350]) == pytest.approx(stats.norm.logpdf(20))


@given(st.lists(st.floats(), min_size=3, max_size=3))
def test_one_point_gets_the_answer_of_a_batch(point):
    columns = [Column("x", "log"), Column("y", lower=0, upper=1e9), Column("z", period=2)]
    density = Density(random_kernels(0, 3), columns)
    batch = density.logpdf(np.array([point]))[0]
    assert density.logpdf_at(point) == pytest.approx(batch, nan_ok=True)
