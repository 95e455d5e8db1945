"""The three known densities of Chen, Hong and Harris's slides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.sets import Floats, Kernels


@dataclass(frozen=True)
class Truth:
    draw: Callable[[np.random.Generator, int], Floats]
    logpdf: Callable[[Floats], Floats]
    kernels: Kernels | None = None  # if it is a Gaussian mixture


def _equal_gaussians(means: Floats, variances: Floats) -> Truth:
    count, columns = means.shape

    def draw(rng: np.random.Generator, rows: int) -> Floats:
        picks = rng.integers(count, size=rows)
        return means[picks] + np.sqrt(variances[picks]) * rng.standard_normal((rows, columns))

    kernels = Kernels(np.full(count, 1 / count), means, variances[:, :, None] * np.eye(columns))
    return Truth(draw, Evaluator(kernels).logpdf, kernels)


def _draw_gaussian_and_laplacian(rng: np.random.Generator, rows: int) -> Floats:
    shape = (rows, 1)
    return np.where(
        rng.random(shape) < 0.5, rng.normal(2, 1, shape), rng.laplace(-2, 1 / 0.7, shape)
    )


def _gaussian_and_laplacian_logpdf(points: Floats) -> Floats:
    x = points[:, 0]
    gaussian = -((x - 2) ** 2) / 2 - np.log(2 * np.sqrt(2 * np.pi))
    return np.asarray(np.logaddexp(gaussian, np.log(0.7 / 4) - 0.7 * np.abs(x + 2)))


ONE_COLUMN = Truth(_draw_gaussian_and_laplacian, _gaussian_and_laplacian_logpdf)
TWO_COLUMNS = _equal_gaussians(
    np.array([[0.0, -4], [0, -2], [0, 0], [-2, 0], [-4, 0]]), np.ones((5, 2))
)
SIX_COLUMNS = _equal_gaussians(
    np.outer([1.0, -1, 0], np.ones(6)), np.tile([[1.0, 2], [2, 1], [2, 1]], 3)
)
