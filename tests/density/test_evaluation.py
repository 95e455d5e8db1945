import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.sets import Kernels
from tests.support.kernel_sets import random_kernels


def unit_kernel(*mean):
    return Evaluator(Kernels.at_rows(np.array([mean], float)).widened(np.eye(len(mean))))


@pytest.mark.parametrize(("count", "columns"), [(1, 1), (31, 1), (32, 2), (33, 3), (100, 16)])
def test_the_log_density_is_scipys(count, columns):
    rng = np.random.default_rng(0)
    kernels = random_kernels(rng, count, columns).widened(0.01 * np.eye(columns))
    points = rng.normal(size=(50, columns)) * rng.choice([1, 100], (50, 1))
    terms = [
        multivariate_normal(mean, covariance).logpdf(points)
        for mean, covariance in zip(kernels.means, kernels.covariances, strict=True)
    ]
    expected = logsumexp(terms, b=kernels.weights[:, None], axis=0)
    assert_allclose(Evaluator(kernels).logpdf(points), expected, rtol=1e-11, atol=1e-12)


def test_a_far_point_keeps_a_finite_log_density():
    assert unit_kernel(0).logpdf(np.array([[50.0]])) == pytest.approx(-1250.919, abs=1e-3)


def test_a_point_whose_distance_overflows_has_no_density():
    assert unit_kernel(0, 0).logpdf(np.array([[1e300, -1e300]])).tolist() == [-np.inf]


def test_no_points_give_no_answers():
    assert unit_kernel(0, 0).logpdf(np.empty((0, 2))).shape == (0,)


def test_epoch_milliseconds_lose_no_precision():
    offsets = np.arange(-3.0, 4)
    assert_allclose(unit_kernel(1.7e12).logpdf(1.7e12 + offsets[:, None]), norm.logpdf(offsets))


def test_a_kernel_too_thin_for_lapack_still_tells_its_line_from_the_rest():
    kernels = Kernels(np.ones(1), np.zeros((1, 2)), np.full((1, 2, 2), 1e20)).widened(np.eye(2))
    on, off = Evaluator(kernels).logpdf(np.array([[1e9, 1e9], [1e9, -1e9]]))
    assert -np.inf < off < on - 100 < np.inf
