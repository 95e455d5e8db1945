"""The weight of many series at or below some values, without a table for each."""

import numpy as np

from dkde_node._density.bandwidth.values import SAME_VALUE
from dkde_node._density.density import to_places
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.queries.quantile_table import normal_table
from dkde_node._model.definition import Column

_NUMBERS_AT_ONCE = 500_000


def kernel_levels(kernels: Kernels, index: int, places: Floats) -> Floats:
    """Each kernel's cdf at places in kernel space: (k, 1) for one each, or (n,) for all."""
    whites, levels = normal_table()
    means = kernels.means[:, index, None]
    spreads = np.sqrt(np.maximum(kernels.covariances[:, index, index, None], 0))
    blur = SAME_VALUE * np.abs(means)
    offsets = places - means
    found = (places >= means - blur).astype(np.float64)
    # Most kernels lie wholly on one side of a place, and need no table.
    near = np.flatnonzero(np.abs(offsets) < np.where(spreads > blur, whites[-1] * spreads, 0))
    at = (offsets.ravel()[near] / spreads[near // offsets.shape[1], 0] - whites[0]) / (
        whites[1] - whites[0]
    )
    below = np.minimum(at.astype(np.intp), len(whites) - 2)
    found.put(near, levels[below] + (at - below) * (levels[below + 1] - levels[below]))
    return found


def shares_below(summaries: Summaries, column: Column, index: int, values: Floats) -> Floats:
    """(series, values). As in a `QuantileTable`, a kernel is cut off at its series' extremes."""
    if summaries.margins:
        margin, found = summaries.marginal(index), np.full((len(summaries), len(values)), np.nan)
        if margin:
            found[summaries.places_of(margin)] = shares_below(margin, column, 0, values)
        return found
    kernels, sizes, starts = summaries.kernels, summaries.sizes, summaries.offsets[:-1]
    minimum, maximum = summaries.minimum[:, index, None], summaries.maximum[:, index, None]
    low, high = (
        kernel_levels(kernels, index, to_places(column, ends.repeat(sizes, axis=0)))
        for ends in (minimum, maximum)
    )
    low *= (
        kernels.covariances[:, index, index, None] > (SAME_VALUE * kernels.means[:, [index]]) ** 2
    )
    shares = np.empty((len(summaries), len(values)))
    step = max(1, _NUMBERS_AT_ONCE // max(len(kernels), 1))
    for at in range(0, len(values), step):
        inside = values[at : at + step].clip(minimum.min(), maximum.max())
        levels = kernel_levels(kernels, index, to_places(column, inside))
        cut = np.clip((levels - low) / np.maximum(high - low, 1e-200), 0, 1)
        shares[:, at : at + step] = np.add.reduceat(cut * kernels.weights[:, None], starts)
    shares = np.where(values >= maximum, 1.0, np.minimum(shares / summaries.counts[:, None], 1))
    return np.where(np.isnan(values), np.nan, np.where(values < minimum, 0.0, shares))
