"""Merge kernels, the cheapest pair first, keeping weight, mean and covariance.

Copies of one kernel are fused first, which loses nothing. The rest get positions that do not depend
on the columns' units, and the cost of a pair comes from those. docs/reduction.md gives the reasons.
"""

from collections.abc import Iterator

import numpy as np

from dkde_node._density.backend import loops
from dkde_node._density.kernels import Kernels, MergeCost

_LEAST_GROUP = 1024  # kernels


def reduce_kernels(kernels: Kernels, limit: int, cost: MergeCost = "balanced") -> Kernels:
    """At most `limit` distinct kernels with the same total weight, mean and covariance.

    Merging k kernels compares about k² pairs. Far more than `limit` are therefore thinned in
    groups first, which makes the time proportional to k · limit.
    """
    size = max(_LEAST_GROUP, 4 * limit)
    while len(kernels) > 3 * size:
        kernels = Kernels.union([_merged(part, size // 4, cost) for part in _groups(kernels, size)])
    return _merged(kernels, limit, cost)


def _groups(kernels: Kernels, size: int) -> Iterator[Kernels]:
    for start in range(0, len(kernels), size):
        group = slice(start, start + size)
        yield Kernels(kernels.weights[group], kernels.means[group], kernels.covariances[group])


def _merged(kernels: Kernels, limit: int, cost: MergeCost) -> Kernels:
    weights = np.array(kernels.weights, dtype=np.float64)
    means = np.array(kernels.means, dtype=np.float64, order="C")
    covariances = np.array(kernels.covariances, dtype=np.float64, order="C")
    count = loops.fuse_copies((weights, means, covariances))
    if count > limit:
        balanced = cost == "balanced"
        weights, means, covariances = weights[:count], means[:count], covariances[:count]
        positions = np.empty((kernels.columns, count))
        loops.place(means, weights, balanced, positions)
        count = loops.merge_cheapest((weights, means, covariances), positions, limit, balanced)
    if count == len(kernels):
        return kernels
    # Copies, so that a result that is kept does not hold on to the larger arrays.
    return Kernels(weights[:count].copy(), means[:count].copy(), covariances[:count].copy())
