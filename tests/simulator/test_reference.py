import numpy as np
import pytest
from scipy import stats

from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Kernels
from dkde_node._simulator.data import Dataset
from dkde_node._simulator.generated import five_gaussians
from dkde_node._simulator.reference import Reference

WIDTH = 0.5


def density_on(points, kernels):
    smoothing = WIDTH**2 * np.eye(kernels.columns)
    parts = zip(kernels.weights / kernels.weight, kernels.means, kernels.covariances, strict=True)
    return sum(w * stats.multivariate_normal(m, c + smoothing).pdf(points) for w, m, c in parts)


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("change", ["reweighted", "reduced", "a few rows"])
def test_kl_agrees_with_quadrature_from_tiny_to_large(columns, change):
    rows = five_gaussians(80, columns, random_seed=1)
    exact = Kernels.at_rows(rows.values)
    other = {
        "reweighted": Kernels.at_rows(rows.values, 1 + 0.02 * np.cos(np.arange(80))),
        "reduced": reduce_kernels(exact, 8),
        "a few rows": Kernels.at_rows(rows.values[:5]),
    }[change]
    axis = np.arange(-10, 11, 0.2)
    points = np.stack(np.meshgrid(*[axis] * columns), axis=-1).reshape(-1, columns)
    p, q = density_on(points, exact), density_on(points, other)
    expected = stats.entropy(p[p > 1e-30], q[p > 1e-30])
    assert Reference(rows, WIDTH).kl(other) == pytest.approx(expected, rel=0.1)


def test_the_pooled_estimate_counts_weights_across_blocks_of_rows():
    values = np.linspace(0, 1, 25_000)
    reference = Reference(Dataset.of(values, weights=values + 0.1), WIDTH)
    expected = np.average(stats.norm(values, WIDTH).pdf(0.9), weights=values + 0.1)
    assert np.exp(reference.logpdf(np.array([[0.9]]))) == pytest.approx([expected])
