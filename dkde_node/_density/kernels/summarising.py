"""Turn a batch of rows into a bounded set of kernels.

Merging row by row takes time in proportion to rows × kernels. Instead the rows are cut into twice
as many cells as kernels are wanted, which is quick, and only the cells are merged.
"""

import math
from itertools import pairwise

import numpy as np

from dkde_node._density.kernels.backend import loops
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
    # Or each block would cost a copy of all the rows.
    rows = np.require(rows, np.float64, ["C", "A"])
    weights = None if weights is None else np.require(weights, np.float64, ["C", "A"])
    if len(rows) <= _BLOCK_ROWS:
        few = _cells_by_stratum(rows, weights, limit, cost)
        if few.means is rows:  # the result must not share the caller's arrays
            few = Kernels(few.weights.copy(), rows.copy(), few.covariances)
        return reduce_kernels(few, limit, cost)
    parts: list[Kernels] = []
    blocks = math.ceil(len(rows) / _BLOCK_ROWS)
    for turn in range(blocks):
        masses = None if weights is None else _dealt(weights, turn, blocks)
        parts.append(_cells_by_stratum(_dealt(rows, turn, blocks), masses, limit, cost))
        parts = [reduce_kernels(Kernels.union(parts), limit, cost)]
    return parts[0]


def cells_for(limit: int) -> int:
    """No more rows than this are merged as they are."""
    return max(_CELLS_PER_KERNEL * limit, _FEWEST_CELLS)


def _dealt(rows: Floats, turn: int, blocks: int) -> Floats:
    """Deal short runs of rows out in turn, so that a block of sorted rows still spans them all."""
    runs, rest = divmod(len(rows), _RUN_ROWS)
    own = rows[: runs * _RUN_ROWS].reshape(runs, -1)[turn::blocks].reshape(-1, *rows.shape[1:])
    return np.concatenate([own, rows[-rest:]]) if rest and runs % blocks == turn else own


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
