"""Between a column's own units and the space in which its kernels live.

Kernels of a log column hold natural logarithms; those of a periodic column lie in [0, period).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import Floats
from dkde_node._model.definition import Column


def faults(columns: Sequence[Column], rows: Floats) -> dict[str, NDArray[np.bool_]]:
    """For each reason to reject a row, the rows that it applies to. NaN stands for missing."""
    outside = (np.abs(rows) > limits.MAX_MAGNITUDE).any(axis=1)
    for values, column in zip(rows.T, columns, strict=True):
        if column.scale == "log":
            outside |= values <= 0
        if column.lower is not None:
            outside |= values < column.lower
        if column.upper is not None:
            outside |= values > column.upper
    return {
        "missing": np.asarray(np.isnan(rows).any(axis=1)),
        "non_finite": np.asarray(np.isinf(rows).any(axis=1)),
        "out_of_bounds": np.asarray(outside),
    }


def wrapped(columns: Sequence[Column], rows: Floats) -> Floats:
    """A copy of the rows, with each periodic value moved into [0, period)."""
    rows = rows.copy()
    for values, column in zip(rows.T, columns, strict=True):
        if column.period is not None:
            values %= column.period
            values[values == column.period] = 0  # a tiny negative value rounds up to the period
    return rows


def to_kernel_space(columns: Sequence[Column], rows: Floats) -> Floats:
    """Rows without faults, as kernels hold them."""
    rows = wrapped(columns, rows)
    for values, column in zip(rows.T, columns, strict=True):
        if column.scale == "log":
            np.log(values, out=values)
    return rows
