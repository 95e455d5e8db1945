"""Periodic columns whose data straddles 0, such as a wind from the north.

That point is the column's *seam*. As stored, such a column seems as wide as its period, and would
get too few kernels beside other columns. So its spread is measured round the circle.

While kernels are many, none lies across the seam, and quantiles can be counted from there exactly.
A few kernels cannot keep the sides apart. They are merged on the unrolled circle and rolled back,
and what then reaches past the seam belongs to its other side.
"""

import math
from collections.abc import Sequence

import numpy as np

from dkde_node._density.columns.units import wrapped
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._model.definition import Column

_WORTHWHILE = 0.5  # of the variance as stored
_ROWS_REACH = 2.0  # standard deviations; evenly spread rows end at √3

# Where the rows lie on the unrolled circle, as from −40 to 45. Infinite if they may lie anywhere.
Arc = tuple[float, float]


def turns(values: Floats, weights: Floats | None, columns: Sequence[Column]) -> Floats | None:
    """What to add to (n, d) values in kernel space to lay them side by side; None if nothing."""
    if len(columns) < 2:  # a lone column gets all the kernels anyway
        return None
    found = None
    for at, column in enumerate(columns):
        if column.period is None:
            continue
        own = values[:, at] / column.period
        pull = np.average(np.exp(2j * np.pi * own), weights=weights)
        past = own > np.angle(-pull) / (2 * np.pi) % 1
        if _variance(own - past, weights) < _WORTHWHILE * _variance(own, weights):
            found = np.zeros_like(values) if found is None else found
            found[past, at] = -column.period
    return found


def unrolled(kernels: Kernels, columns: Sequence[Column]) -> Kernels:
    """Cut each periodic column's circle where the data is thinnest, and lay it flat."""
    if not any(column.period for column in columns):
        return kernels
    means = kernels.means.copy()
    for values, column in zip(means.T, columns, strict=True):
        if column.period is not None:
            values %= column.period
            ranked = np.sort(values)
            cuts = ranked + np.diff(ranked, append=ranked[0] + column.period) / 2
            angles = 2 * np.pi / column.period * (cuts[:, None] - values)
            crowding = np.exp(8 * np.cos(angles)) @ kernels.weights
            values[values > cuts[crowding.argmin()]] -= column.period
    return Kernels(kernels.weights, means, kernels.covariances)


def rolled_back(
    merged: Kernels, flat: Kernels, stored: Kernels, columns: Sequence[Column]
) -> Kernels:
    """Kernels that were made from `flat`, which is `stored` unrolled, with means in [0, period)."""
    if flat is stored:
        return merged
    means = wrapped(columns, merged.means)
    for at, column in enumerate(columns):
        if column.period is not None:  # a turn there and back would round an exact row
            exact = dict(zip(flat.means[:, at].tolist(), stored.means[:, at].tolist(), strict=True))
            means[:, at] = list(map(exact.get, merged.means[:, at].tolist(), means[:, at]))
    return Kernels(merged.weights, means, merged.covariances)


def whole_circle(period: float) -> tuple[float, float]:
    """The extremes of a summary whose kernels may lie across the seam: they cut nothing off."""
    return 0.0, math.nextafter(period, 0)


def arc_across(kernels: Kernels, column: Column) -> Arc | None:
    """The arc of one-column kernels, if it passes through the seam."""
    means = unrolled(kernels, [column]).means[:, 0]
    if (means == kernels.means[:, 0]).all():
        return None
    reach = _ROWS_REACH * np.sqrt(kernels.covariances[:, 0, 0])
    return float((means - reach).min()), float((means + reach).max())


def _variance(values: Floats, weights: Floats | None) -> float:
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))
