"""Turn a batch of rows into a bounded set of kernels.

Merging row by row takes time in proportion to rows × kernels. Instead the rows are cut into twice
as many cells as kernels are wanted, which is quick, and only the cells are merged.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from dkde_node._density.kernels.backend import loops
from dkde_node._density.kernels.numpy_loops import Indices
from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Floats, Kernels, MergeCost
from dkde_node._density.kernels.strata import strata_of_rows

_BLOCK_ROWS = 1 << 16  # cut at one time, which bounds the working memory
_RUN_ROWS = 64
_CELLS_PER_KERNEL = 2  # more take longer to merge, and are no more accurate
_FEWEST_CELLS = 256
_FEWEST_IN_A_STRATUM = 4


def summarise_rows(
    rows: Floats, weights: Floats | None, limit: int, cost: MergeCost = "balanced"
) -> Kernels:
    """At most `limit` kernels with the weight, mean and covariance of the finite (n, d) rows."""
    # `take` would copy all the rows for each block, were they not contiguous and aligned.
    rows = np.require(rows, np.float64, ["C", "A"])
    weights = None if weights is None else np.require(weights, np.float64, ["C", "A"])
    if len(rows) <= _BLOCK_ROWS:
        few = _cells_by_stratum(rows, weights, limit, cost)
        if few.means is rows:  # the result must not share the caller's arrays
            few = Kernels(few.weights.copy(), rows.copy(), few.covariances)
        return reduce_kernels(few, limit, cost)
    parts: list[Kernels] = []
    for block in _blocks(len(rows)):
        masses = None if weights is None else weights.take(block)
        parts.append(_cells_by_stratum(rows.take(block, axis=0), masses, limit, cost))
        parts = [reduce_kernels(Kernels.union(parts), limit, cost)]
    return parts[0]


def cells_for(limit: int) -> int:
    """No more rows than this are merged as they are."""
    return max(_CELLS_PER_KERNEL * limit, _FEWEST_CELLS)


def _blocks(count: int) -> Iterator[Indices]:
    """Deal short runs of rows out in turn, so that a block of sorted rows still spans them all."""
    stride = math.ceil(count / _BLOCK_ROWS) * _RUN_ROWS
    for start in range(0, stride, _RUN_ROWS):
        block = np.add.outer(np.arange(start, count, stride), np.arange(_RUN_ROWS)).ravel()
        yield block[: block.searchsorted(count)]


def _cells_by_stratum(rows: Floats, weights: Floats | None, limit: int, cost: MergeCost) -> Kernels:
    """Each stratum gets cells by the root of its weight."""
    cells = cells_for(limit)
    found = (
        strata_of_rows(rows, weights, limit) if len(rows) > cells and cost == "balanced" else None
    )
    if found is None:
        return _cells(rows, weights, cells)
    strata = found.places
    roots = np.sqrt(np.bincount(strata, weights))
    shares = np.maximum(cells * roots / roots.sum(), _FEWEST_IN_A_STRATUM).astype(int).tolist()
    order, ends = strata.astype(np.int16).argsort(kind="stable"), np.bincount(strata).cumsum()
    rows, weights = rows.take(order, axis=0), None if weights is None else weights.take(order)
    parts = [
        _cells(rows[start:end], None if weights is None else weights[start:end], share)
        for (start, end), share in zip(pairwise([0, *ends.tolist()]), shares, strict=True)
    ]
    return Kernels.union(parts)


def _cells(rows: Floats, weights: Floats | None, cells: int) -> Kernels:
    count, columns = rows.shape
    if count <= cells:
        return Kernels.at_rows(rows, weights)
    out = np.empty(cells), np.empty((cells, columns)), np.empty((cells, columns, columns))
    made = loops.split_rows(rows, weights, out)
    return Kernels(out[0][:made], out[1][:made], out[2][:made])
