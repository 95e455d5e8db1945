"""Axes on which a density can be drawn."""

import numpy as np

from dkde_node._density.bandwidth.values import weighted_quantile
from dkde_node._density.density import Density, own_bounds, to_own_units, to_places
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.queries.kde import Kde
from dkde_node._errors import InputError

_REACH = 3.5  # standard deviations about each kernel
_STRAYS = 0.005  # of the weight, at each end, may lie too far out to be shown


def frame_of(kde: Kde, indices: list[int]) -> Density:
    """What the axes should span. An adaptive density's halos reach far beyond what can be seen."""
    if kde.bandwidth.rule != "adaptive":
        return kde.density.marginal(indices)
    return Density(kde.data.widened(kde.bandwidth.matrix), kde.columns).marginal(indices)


def axis(
    density: Density, index: int, size: int, lower: float | None, upper: float | None
) -> Floats:
    """Even steps in kernel space, between the given ends or else over all but far strays."""
    column, span, kernels = density.columns[index], density.ranges[index], density.kernels
    means, reach = (
        span.fold(kernels.means[:, index]),
        _REACH * np.sqrt(kernels.covariances[:, index, index]),
    )
    lows, highs = means - reach, means + reach
    low = weighted_quantile(lows, kernels.weights, _STRAYS)
    high = weighted_quantile(highs, kernels.weights, 1 - _STRAYS)
    margin = (high - low) / 2
    ends = np.array([lows[lows >= low - margin].min(), highs[highs <= high + margin].max()])
    ends = np.array([span.low, span.high]) if span.wraps else ends
    ends = np.clip(to_own_units(column, ends), *own_bounds(column))
    first, last = (ends[0] if lower is None else lower), (ends[1] if upper is None else upper)
    if (lower, upper) != (None, None) and (first >= last or (column.scale == "log" and first <= 0)):
        raise InputError(
            f"the axis of {column.name!r} would run from {first:g} to {last:g}; give `lower` below "
            "`upper`, and above 0 on a log column"
        )
    start, stop = to_places(column, np.array([first, last]))
    places = np.linspace(start, stop, size)
    values = np.exp(places) if column.scale == "log" else places
    values[0], values[-1] = first, last
    return values
