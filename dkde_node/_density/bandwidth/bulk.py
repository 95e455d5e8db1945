"""The bulk of the data: its size and shape, with no say for spikes and wild readings.

A covariance is half the mean of δδᵀ over all pairs of rows. Leaving out the pairs that lie far
apart gives one that neither a wild reading nor the gap between distant clusters can inflate.
Each column is measured in its own robust scale, so what follows cannot depend on units or offset.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dkde_node._density.bandwidth.floors import rounding_floor
from dkde_node._density.bandwidth.pairs import squared_distances, sum_of_outer_differences
from dkde_node._density.bandwidth.spikes import without_spikes
from dkde_node._density.bandwidth.values import weighted_quantile
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._model.definition import Column

# Pairs fade out at this many times the distance between two typical rows.
PAIR_REACH = 5.0
# Kernels this many scales from the centre are left out: they would cost the rest their digits.
FARTHEST = 1e4


@dataclass(frozen=True)
class Bulk:
    """The kernels that a bandwidth is chosen for. All but `kernels` is in kernel space."""

    kernels: Kernels  # in units of (x − centre) / scales
    size: float
    centre: Floats
    scales: Floats
    floors: Floats  # the least standard deviation for each column, as it is rounded or constant

    def covariance(self) -> Floats:
        """The covariance by near pairs."""
        means, covariances = self.kernels.means, self.kernels.covariances
        extents = np.trace(covariances, axis1=1, axis2=2)
        apart = squared_distances(means, means) + np.add.outer(extents, extents)
        apart /= 2 * self.kernels.columns * PAIR_REACH**2
        fractions = self.kernels.weights / self.kernels.weight
        pairs = np.exp(-(np.minimum(apart, 15) ** 2)) * np.outer(fractions, fractions)
        within = np.tensordot(pairs.sum(axis=1), covariances, axes=1)
        between = sum_of_outer_differences(pairs, means, means) / 2
        standard = (within + between) / pairs.sum() * unbiased(self.size)
        return np.asarray(standard * np.outer(self.scales, self.scales))


def bulk_of(kernels: Kernels, size: float, columns: Sequence[Column]) -> Bulk:
    rows_per_weight = size / kernels.weight
    kernels = without_spikes(kernels, size)
    size = max(1, rows_per_weight * kernels.weight)
    centre, scales, floors = np.empty((3, kernels.columns))
    for index, column in enumerate(columns):
        alone = kernels.marginal([index])
        centre[index] = weighted_quantile(alone.means[:, 0], alone.weights, 0.5)
        floors[index] = rounding_floor(alone, size, column)
        scales[index] = max(_local_scale(alone, size), floors[index])

    variances = np.diagonal(kernels.covariances, axis1=1, axis2=2)
    reach = (np.abs(kernels.means - centre) + np.sqrt(np.abs(variances))) / scales
    near = reach.max(axis=1) < FARTHEST
    if not near.any():  # distant clusters, and each column's median lies in another one
        centre = kernels.means[kernels.weights.argmax()]
        near[kernels.weights.argmax()] = True
    standard = Kernels(
        kernels.weights[near],
        (kernels.means[near] - centre) / scales,
        kernels.covariances[near] / np.outer(scales, scales),
    )
    return Bulk(standard, max(1, rows_per_weight * standard.weight), centre, scales, floors)


def unbiased(size: float) -> float:
    """Bessel's n/(n − 1), held finite as the effective size nears 1."""
    return size / max(size - 1, 0.1)


def _local_scale(kernels: Kernels, size: float) -> float:
    """A rough standard deviation of a one-column mixture, from how far apart its quantiles lie."""
    share = float(np.clip(2 / np.sqrt(size), 0.03, 0.5))
    starts = (np.arange(31) + 0.5) / 31 * (1 - share)
    levels = np.stack([starts, starts + share])
    low, high = weighted_quantile(kernels.means[:, 0], kernels.weights, levels)
    between = np.sort(high - low)[15] / (3.2 * share)  # 1/3.2 is the normal density at a quartile
    within = weighted_quantile(kernels.covariances[:, 0, 0], kernels.weights, 0.5)
    return float(np.sqrt(between**2 + max(float(within), 0)))
