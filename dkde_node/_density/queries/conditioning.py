"""The kernels of the other columns, where some columns have given values."""

from collections.abc import Mapping, Sequence

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.columns.folding import Range, images_along, narrowed
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._errors import InputError

_NEGLIGIBLE = 1e-30  # of the heaviest weight
_LEAST_SHARE = 1e-15  # of a variance, that conditioning leaves of it. Less is rounding.


def conditioned(kernels: Kernels, ranges: Sequence[Range], given: Mapping[int, float]) -> Kernels:
    """Weights sum to 1. The given columns have positive variances, and values in kernel space."""
    most = max(len(kernels), limits.MAX_KERNELS)
    kernels = narrowed(kernels, ranges)
    for index in sorted(given, reverse=True):  # so that the indices still to come stay valid
        span = ranges[index]
        value = given[index] % span.high if span.wraps else given[index]
        kernels = _sliced(images_along(kernels, index, span), index, value, most)
    return kernels


def traced(
    kernels: Kernels, ranges: Sequence[Range], given: Mapping[int, float]
) -> tuple[Kernels, np.ndarray]:
    """`conditioned`, and which kernel each comes from. That number rides along as a column."""
    numbered = Kernels(
        kernels.weights,
        np.column_stack([kernels.means, np.arange(len(kernels))]),
        np.pad(kernels.covariances, ((0, 0), (0, 1), (0, 1))),
    )
    found = conditioned(numbered, [*ranges, Range()], given)
    return found.marginal(range(found.columns - 1)), found.means[:, -1].astype(int)


def explained(bandwidth: Floats, given: Sequence[int]) -> Floats:
    """The part of a bandwidth that goes with the given columns. Conditioning removes all of it."""
    rest = bandwidth
    for index in given:
        slope = rest[index] / np.sqrt(
            max(rest[index, index], _LEAST_SHARE * bandwidth[index, index])
        )
        rest = rest - np.outer(slope, slope)
    return bandwidth - rest


def _sliced(kernels: Kernels, index: int, value: float, most: int) -> Kernels:
    spreads = np.sqrt(kernels.covariances[:, index, index])
    with np.errstate(over="ignore", divide="ignore"):
        whites = (value - kernels.means[:, index]) / spreads
        logs = np.log(kernels.weights) - np.log(spreads) - whites**2 / 2
    if not np.isfinite(logs.max()):
        raise InputError("the density at the given values is 0; give values nearer to the data")
    weights = np.exp(logs - logs.max())
    kept = np.sort(np.argsort(-weights, kind="stable")[: min(most, (weights > _NEGLIGIBLE).sum())])
    others = [at for at in range(kernels.columns) if at != index]
    rest = kernels.marginal(others)
    slopes = kernels.covariances[kept, index][:, others] / spreads[kept, None]
    covariances = rest.covariances[kept] - slopes[:, :, None] * slopes[:, None, :]
    diagonal = np.arange(len(others))
    covariances[:, diagonal, diagonal] = np.maximum(
        covariances[:, diagonal, diagonal],
        _LEAST_SHARE * rest.covariances[kept][:, diagonal, diagonal],
    )
    means = rest.means[kept] + slopes * whites[kept, None]
    return Kernels(weights[kept] / weights[kept].sum(), means, covariances)
