"""The order of one column's values: quantiles, and which values are the same."""

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.sets import Floats

# Values this close, relative to their size, differ by the rounding of a merge at most.
SAME_VALUE = 1e-14


def weighted_quantile(values: Floats, weights: Floats, levels: Floats | float) -> Floats:
    """Always one of the values, so never a place in the gap before an outlier."""
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    # Equal weights often reach a level exactly, and the rounding of their sum must not decide.
    return np.asarray(values[order[np.searchsorted(reached, levels * reached[-1] * (1 - 1e-9))]])


def places_of(values: Floats) -> NDArray[np.intp]:
    """Number the distinct values from 0 upwards, and give each entry the number of its value."""
    order = np.argsort(values)
    ranked = values[order]
    places = np.zeros(len(values), dtype=np.intp)
    places[order[1:]] = np.cumsum(np.diff(ranked) > SAME_VALUE * np.abs(ranked[1:]))
    return places
