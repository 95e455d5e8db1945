"""Turn a batch of rows into a bounded set of kernels.

Merging row by row takes time in proportion to rows × kernels. Instead the rows are cut into a few
times more cells than kernels are wanted, which is quick, and only the cells are merged.
"""

import numpy as np

from dkde_node._density.backend import loops
from dkde_node._density.kernels import Floats, Kernels, MergeCost
from dkde_node._density.reduction import reduce_kernels

_BLOCK_ROWS = 1 << 18  # cut at one time, which bounds the working memory
_FEWEST_CELLS, _MOST_CELLS = 2, 8  # for each kernel wanted
_ROWS_PER_CELL = 16


def summarise_rows(
    rows: Floats, weights: Floats | None, limit: int, cost: MergeCost = "balanced"
) -> Kernels:
    """At most `limit` kernels with the weight, mean and covariance of the finite (n, d) rows."""
    parts: list[Kernels] = []
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        parts.append(_cells(rows[block], None if weights is None else weights[block], limit))
        parts = [reduce_kernels(Kernels.union(parts), limit, cost)]
    return parts[0]


def _cells(rows: Floats, weights: Floats | None, limit: int) -> Kernels:
    rows = np.ascontiguousarray(rows, dtype=np.float64)
    if weights is not None:
        weights = np.ascontiguousarray(weights, dtype=np.float64)
    count, columns = rows.shape
    cells = min(max(_FEWEST_CELLS * limit, count // _ROWS_PER_CELL), _MOST_CELLS * limit)
    if count <= cells:
        return Kernels.at_rows(rows, weights)
    out = np.empty(cells), np.empty((cells, columns)), np.empty((cells, columns, columns))
    made = loops.split_rows(rows, weights, out)
    return Kernels(out[0][:made], out[1][:made], out[2][:made])
