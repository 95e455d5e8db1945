"""The public face of a set of kernels: checked input, normalised weights, scipy's method names."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from dkde_node._density.definition import BandwidthRule
from dkde_node._density.evaluation import Evaluator
from dkde_node._density.kernels import Floats, Kernels, MergeCost
from dkde_node._density.reduction import reduce_kernels
from dkde_node._density.summarising import summarise_rows


def _rows(values: ArrayLike) -> Floats:
    rows = np.array(values, dtype=float, ndmin=1)
    return rows[:, None] if rows.ndim == 1 else rows


class Mixture:
    """An immutable mixture of Gaussian kernels with full covariances."""

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        count: float | None = None,
    ) -> None:
        masses, centres = np.array(weights, dtype=float), _rows(means)
        shape = (*centres.shape, centres.shape[1])
        spreads = np.array(covariances, dtype=float).reshape(shape)
        self._kernels = Kernels(masses / masses.sum(), centres, spreads)
        self._count = float(masses.sum() if count is None else count)

    @classmethod
    def from_samples(
        cls, samples: ArrayLike, max_kernels: int = 256, *, weights: ArrayLike | None = None
    ) -> Mixture:
        masses = None if weights is None else np.array(weights, dtype=float)
        kernels = summarise_rows(_rows(samples), masses, max_kernels)
        return cls(kernels.weights, kernels.means, kernels.covariances)

    @property
    def weights(self) -> Floats:
        return self._kernels.weights

    @property
    def means(self) -> Floats:
        return self._kernels.means

    @property
    def covariances(self) -> Floats:
        return self._kernels.covariances

    @property
    def count(self) -> float:
        return self._count

    def __len__(self) -> int:
        return len(self._kernels)

    def reduce(self, max_kernels: int, cost: MergeCost = "balanced") -> Mixture:
        kernels = reduce_kernels(self._kernels, max_kernels, cost)
        return Mixture(kernels.weights, kernels.means, kernels.covariances, self._count)

    def smooth(self, bandwidth: BandwidthRule | ArrayLike = "auto") -> Mixture:
        if isinstance(bandwidth, str):
            from dkde_node._density.bandwidth import choose_bandwidth

            matrix = choose_bandwidth(self._kernels, self._count, bandwidth).matrix
        else:
            matrix = np.array(bandwidth, dtype=float)
            if matrix.ndim < 2:
                matrix = np.eye(self._kernels.columns) * matrix**2
        return Mixture(self.weights, self.means, self.covariances + matrix, self._count)

    def logpdf(self, points: ArrayLike) -> Floats:
        return Evaluator(self._kernels).logpdf(_rows(points))

    def pdf(self, points: ArrayLike) -> Floats:
        return np.exp(self.logpdf(points))

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> Floats:
        rng = np.random.default_rng(seed)
        chosen = rng.choice(len(self), n, p=self.weights)
        noise = rng.standard_normal((n, self._kernels.columns, 1))
        return self.means[chosen] + (np.linalg.cholesky(self.covariances)[chosen] @ noise)[:, :, 0]
