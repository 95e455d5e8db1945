"""Turn a batch of rows into a bounded set of kernels.

Merging row by row takes time in proportion to rows × kernels. Instead the rows are cut into twice
as many cells as kernels are wanted, which is quick, and only the cells are merged.
"""

import numpy as np

from dkde_node._density.backend import loops
from dkde_node._density.kernels import Floats, Kernels, MergeCost
from dkde_node._density.reduction import reduce_kernels

_BLOCK_ROWS = 1 << 16  # cut at one time, which bounds the working memory
_CELLS_PER_KERNEL = 2  # more take longer to merge, and are no more accurate
_FEWEST_CELLS = 256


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
    rows = np.require(rows, np.float64, "CA")
    if weights is not None:
        weights = np.require(weights, np.float64, "CA")
    count, columns = rows.shape
    cells = max(_CELLS_PER_KERNEL * limit, _FEWEST_CELLS)
    if count <= cells:
        return Kernels.at_rows(rows, weights)
    out = np.empty(cells), np.empty((cells, columns)), np.empty((cells, columns, columns))
    made = loops.split_rows(rows, weights, out)
    return Kernels(out[0][:made], out[1][:made], out[2][:made])
