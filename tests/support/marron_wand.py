"""The first ten normal mixtures of Marron and Wand (1992), and exact errors against them."""

import numpy as np

from dkde_node._density.kernels import Kernels

# Each component is (weight, mean, standard deviation).
COMPONENTS = {
    "Gaussian": [(1, 0, 1)],
    "skewed unimodal": [(1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)],
    "strongly skewed": [(1 / 8, 3 * ((2 / 3) ** i - 1), (2 / 3) ** i) for i in range(8)],
    "kurtotic unimodal": [(2 / 3, 0, 1), (1 / 3, 0, 1 / 10)],
    "outlier": [(1 / 10, 0, 1), (9 / 10, 0, 1 / 10)],
    "bimodal": [(1 / 2, -1, 2 / 3), (1 / 2, 1, 2 / 3)],
    "separated bimodal": [(1 / 2, -3 / 2, 1 / 2), (1 / 2, 3 / 2, 1 / 2)],
    "skewed bimodal": [(3 / 4, 0, 1), (1 / 4, 3 / 2, 1 / 3)],
    "trimodal": [(9 / 20, -6 / 5, 3 / 5), (9 / 20, 6 / 5, 3 / 5), (1 / 10, 0, 1 / 4)],
    "claw": [(1 / 2, 0, 1)] + [(1 / 10, i / 2 - 1, 1 / 10) for i in range(5)],
}
GRID = np.linspace(-6, 6, 2401)  # a step of 0.005 integrates Gaussians wider than 0.01 exactly


def draw(name, count, rng):
    weights, means, widths = np.array(COMPONENTS[name], dtype=float).T
    chosen = rng.choice(len(weights), count, p=weights)
    return rng.normal(means[chosen], widths[chosen])[:, None]


def density(kernels: Kernels, variance, grid):
    """The one-column kernels widened by the variance, at each point of the grid."""
    return _normals(
        kernels.weights, kernels.means[:, 0], kernels.covariances[:, 0, 0] + variance, grid
    )


def squared_error(name, kernels: Kernels, variance):
    """The integrated squared error of the kernels widened by the variance."""
    weights, means, widths = np.array(COMPONENTS[name], dtype=float).T
    error = density(kernels, variance, GRID) - _normals(weights, means, widths**2, GRID)
    return np.trapezoid(error**2, GRID)


def _normals(weights, means, variances, grid):
    heights = weights / weights.sum() / np.sqrt(2 * np.pi * variances)
    return np.array([heights @ np.exp(-((x - means) ** 2) / (2 * variances)) for x in grid])
