"""Random sets of kernels, and a check of their moments in long doubles."""

import numpy as np
from hypothesis import strategies as st

from dkde_node._density.kernels.sets import Kernels


def random_kernels(rng, count, columns):
    factors = rng.normal(0, 0.3, (count, columns, columns + 1))
    covariances = factors @ factors.transpose(0, 2, 1)
    return Kernels(rng.lognormal(size=count), rng.normal(size=(count, columns)), covariances)


@st.composite
def kernel_sets(draw, most=120):
    """Exact rows, wide kernels and copies, with weights and units of very different sizes."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, columns = draw(st.integers(1, most)), draw(st.sampled_from([1, 2, 3, 16]))
    base = random_kernels(rng, count, columns)
    picks = rng.integers(count, size=count)
    units = 10.0 ** rng.integers(-40, 40, columns)
    wide = rng.random((count, 1, 1)) < draw(st.sampled_from([0, 0.5, 1]))
    return Kernels(
        base.weights ** draw(st.sampled_from([0, 1, 8])),
        (base.means ** draw(st.sampled_from([1, 5])))[picks] * units,
        (base.covariances * wide)[picks] * np.outer(units, units),
    )


def _moments(kernels):
    weights, means = kernels.weights.astype(np.longdouble), kernels.means.astype(np.longdouble)
    mean = np.average(means, axis=0, weights=weights)
    seconds = kernels.covariances + (means - mean)[:, :, None] * (means - mean)[:, None, :]
    return weights.sum(), mean, np.average(seconds, axis=0, weights=weights)


def assert_same_moments(actual, expected):
    (weight, mean, covariance), truth = _moments(actual), _moments(expected)
    # A mean is rounded at its own size, which a narrow spread about it cannot undo.
    widths = np.sqrt(np.diag(truth[2])) + 1e-4 * np.abs(truth[1])
    assert abs(weight - truth[0]) <= 1e-12 * truth[0]
    assert (np.abs(mean - truth[1]) <= 1e-10 * widths).all()
    assert (np.abs(covariance - truth[2]) <= 1e-10 * np.outer(widths, widths)).all()
