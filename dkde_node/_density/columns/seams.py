"""Periodic columns whose data straddles 0, such as a wind from the north.

As stored, such a column seems as wide as its period, and would get too few kernels beside other
columns. So its spread is measured round the circle. Kernels still do not merge across 0.
"""

from collections.abc import Sequence

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._model.definition import Column

_WORTHWHILE = 0.5  # of the variance as stored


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


def _variance(values: Floats, weights: Floats | None) -> float:
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))
