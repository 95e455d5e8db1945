"""Blur a summary before it leaves the node: no light kernel and no exact extreme.

This is not a privacy guarantee. The moments stay exact, and two summaries can be subtracted.
A periodic column is merged round its circle, so its moments are those of the unrolled circle.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.columns.seams import rolled_back, unrolled, whole_circle
from dkde_node._density.density import own_bounds, to_own_units
from dkde_node._density.kernels.gaps import blank
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summary import TALLY, Summary
from dkde_node._model.definition import Column

# This many standard deviations about each kernel stand in for the extremes. One odd row among n
# equal ones lies at √(n − 1), so the square must not be whole.
_ENVELOPE = 3.1


def coarsen(summary: Summary, columns: Sequence[Column], min_weight: float) -> Summary | None:
    """The summary with no kernel under `min_weight`; None if it is lighter as a whole."""
    if min_weight <= 0:
        return summary
    if summary.gaps:
        return _with_gaps(summary, columns, min_weight)
    if summary.count < min_weight * (1 - 1e-12):
        return None
    kernels, crossed = summary.kernels, [summary.is_open(*column) for column in enumerate(columns)]
    if kernels.weights.min() < min_weight:
        flat = unrolled(kernels, columns)
        groups = _heavy_groups(flat, min_weight)
        for at in np.flatnonzero((turned := flat.means != kernels.means).any(axis=0)):
            crossed[at] |= bool(np.isin(groups[turned[:, at]], groups[~turned[:, at]]).any())
        pooled = Kernels.union([_pooled(flat, groups == group) for group in np.unique(groups)])
        kernels = rolled_back(pooled, flat, kernels, columns)
    coarse = Summary(kernels, *envelope(kernels, columns), summary.squared_weight)
    return coarse.opened(crossed, columns)


def envelope(kernels: Kernels, columns: Sequence[Column]) -> tuple[Floats, Floats]:
    """What stands in for the minimum and the maximum, in the columns' own units."""
    reach = _ENVELOPE * np.sqrt(kernels.covariances.diagonal(axis1=1, axis2=2))
    ends = np.array([(kernels.means - reach).min(axis=0), (kernels.means + reach).max(axis=0)])
    minimum, maximum = np.array(list(map(_allowed, columns, ends.T))).T
    return minimum, maximum


def _with_gaps(summary: Summary, columns: Sequence[Column], min_weight: float) -> Summary | None:
    """A margin less the joint kernels gives the rows with gaps, so those must weigh enough too."""
    joint = coarsen(summary.joint, columns, min_weight)
    margins = []
    for at, (margin, column) in enumerate(zip(summary.margins, [*columns, TALLY], strict=True)):
        beyond = margin.count - summary.kernels.weight * (column is not TALLY) if margin else 0.0
        if margin and joint and beyond < min_weight * (1 - 1e-9):
            margins.append(joint.margin(at))
        else:
            margins.append(margin and coarsen(margin, [column], min_weight))
    if margins[-1] is None or not any(margins[:-1]):
        return joint
    return replace(joint or blank(columns), margins=tuple(margins))


def _allowed(column: Column, places: Floats) -> Floats:
    low, high = whole_circle(column.period) if column.period else own_bounds(column)
    values = np.clip(to_own_units(column, places), low, high)
    return np.clip(values, -limits.MAX_MAGNITUDE, limits.MAX_MAGNITUDE)


def _heavy_groups(kernels: Kernels, min_weight: float) -> NDArray[np.intp]:
    """Join the lightest group of kernels to its cheapest neighbour, by Ward's cost, until done."""
    weights, groups = kernels.weights.copy(), np.arange(len(kernels))
    offsets = kernels.means - np.median(kernels.means, axis=0)
    spreads = np.quantile(np.abs(offsets), 0.75, axis=0)
    spreads = np.where(spreads > 0, spreads, np.abs(offsets).max(axis=0))
    places = np.clip(offsets / np.maximum(spreads, 1e-200), -1e100, 1e100)
    for _ in range(len(kernels) - 1):
        light = weights.argmin()
        if weights[light] >= min_weight * (1 - 1e-12):
            break
        costs = ((places - places[light]) ** 2).sum(axis=1) / (1 + weights[light] / weights)
        costs[np.isinf(weights)] = costs[light] = np.inf
        host = costs.argmin()
        weights[host] += weights[light]
        places[host] += weights[light] / weights[host] * (places[light] - places[host])
        weights[light] = np.inf  # marks it as gone
        groups[groups == light] = host
    return groups


def _pooled(kernels: Kernels, members: NDArray[np.bool_]) -> Kernels:
    part = Kernels(kernels.weights[members], kernels.means[members], kernels.covariances[members])
    mean, covariance = part.moments()
    return Kernels(np.array([part.weight]), mean[None], (covariance + covariance.T)[None] / 2)
