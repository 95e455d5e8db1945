"""All the series of a stream as one, which is what a query without a label describes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.backend import loops
from dkde_node._density.kernels.numpy_reducing import BALANCED
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import TALLY, Summary
from dkde_node._model.definition import Column

_KERNELS = 256  # all labels together keep at least this many
_CELLS_PER_KERNEL = 2
_FEW = 1024  # kernels, which are merged pair by pair from the start
_WIDTH_STEPS = 8


def pooled(summaries: Summaries, columns: Sequence[Column]) -> Summary:
    """The order of the labels does not matter. In one column, k kernels take O(k log k) time."""
    if len(summaries) == 1:
        return summaries[summaries.labels[0]]
    order = sorted(range(len(summaries)), key=lambda at: summaries.labels[at] or "")
    whole, limit = summaries.taken(order).pooled(), max(_KERNELS, summaries.largest)
    return _reduced(whole, limit, columns)


def _reduced(whole: Summary, limit: int, columns: Sequence[Column]) -> Summary:
    cells = _CELLS_PER_KERNEL * limit
    if whole.margins:
        pairs = zip(whole.margins, [*columns, TALLY], strict=True)
        whole = replace(whole, margins=tuple(m and _reduced(m, limit, [c]) for m, c in pairs))
    if len(columns) == 1 and not columns[0].period and len(whole.kernels) > max(_FEW, cells):
        whole = replace(whole, kernels=_in_cells(whole.kernels, cells))
    return whole.reduced(limit, columns=columns)


def _in_cells(kernels: Kernels, cells: int) -> Kernels:
    """Neighbours merged into about that many kernels, in the positions that reduction uses."""
    order = kernels.means[:, 0].argsort()
    weights, means = kernels.weights[order], kernels.means[order, 0]
    positions = np.empty((1, len(order)))
    loops.place(means[:, None], weights, BALANCED, positions)
    starts = _cuts(np.abs(np.diff(positions[0])), cells)
    sizes, totals = np.diff(starts, append=len(order)), np.add.reduceat(weights, starts)
    shares = weights / totals.repeat(sizes)
    # From each cell's first mean, so that a repeated value stays exact.
    offsets = means - means[starts].repeat(sizes)
    shifts = np.add.reduceat(shares * offsets, starts)
    squares = kernels.covariances[order, 0, 0] + (offsets - shifts.repeat(sizes)) ** 2
    variances = np.add.reduceat(shares * squares, starts)
    return Kernels(totals, (means[starts] + shifts)[:, None], variances[:, None, None])


def _cuts(gaps: Floats, cells: int) -> NDArray[np.intp]:
    """Where cells of one width start. A wider gap takes one cell, however far an outlier is."""
    cut = gaps > 0
    if np.count_nonzero(cut) >= cells:
        width = np.inf
        for _ in range(_WIDTH_STEPS):
            width = np.minimum(gaps, width).sum() / cells
        passed = np.floor(np.minimum(gaps / width, 1).cumsum())
        cut = (np.diff(passed, prepend=0) > 0) | (gaps >= width)
    return np.append(0, np.flatnonzero(cut) + 1)
