"""Merge kernels, the cheapest pair first, keeping weight, mean and covariance."""

import numpy as np

from dkde_node._density.backend import loops
from dkde_node._density.kernels import Floats, Kernels, MergeCost


def reduce_kernels(kernels: Kernels, limit: int, cost: MergeCost = "balanced") -> Kernels:
    """At most `limit` kernels with the same total weight, mean and covariance."""
    weights, means, covariances = (
        np.array(array, dtype=np.float64, order="C")
        for array in (kernels.weights, kernels.means, kernels.covariances)
    )
    count = loops.fuse_copies((weights, means, covariances))
    if count == len(kernels) <= limit:
        return kernels
    if count > limit:
        distinct = weights[:count], means[:count], covariances[:count]
        positions = _positions(weights[:count], means[:count])
        count = loops.merge_cheapest(distinct, positions, limit, cost == "balanced")
    return Kernels(weights[:count].copy(), means[:count].copy(), covariances[:count].copy())


def _positions(weights: Floats, means: Floats) -> Floats:
    positions = means.T.copy()
    for values in positions:
        order = values.argsort()
        ranks = weights[order].cumsum()
        low, centre, high = values[order[ranks.searchsorted(ranks[-1] * np.array([0.1, 0.5, 0.9]))]]
        values[:] = np.arcsinh((values - centre) / (high - low or np.ptp(values) or 1))
    return positions
