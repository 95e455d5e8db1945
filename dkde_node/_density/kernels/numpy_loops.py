"""The hot loops in plain numpy: the oracles of the compiled ones, and the fallback without them.

Each function has a twin of the same signature in `native/`. Like the twins, they work in place or
fill the caller's arrays, and return how many results they wrote.
"""

import heapq
import math

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.numpy_packing import pack_mixtures as pack_mixtures
from dkde_node._density.kernels.numpy_packing import unpack_mixtures as unpack_mixtures
from dkde_node._density.kernels.numpy_reducing import (
    KNEE,
    KernelArrays,
    Scale,
    compressed,
    knee_factor,
    quantile_offset,
    rank_span,
    scale_of,
    standardised,
)
from dkde_node._density.kernels.numpy_reducing import fuse_copies as fuse_copies
from dkde_node._density.kernels.numpy_reducing import merge_cheapest as merge_cheapest
from dkde_node._density.kernels.numpy_reducing import place as place
from dkde_node._density.kernels.sets import Counts, Floats

Indices = NDArray[np.intp]
AS_IT_IS = 0  # the limit of a series that is only to be copied
LANES = 32  # kernels in one block of an evaluation table

_SAMPLE = 128  # rows from which a column's scale is taken


def reduce_series(
    kernels: KernelArrays,
    offsets: Counts,
    limits: Counts,
    emphasis: Floats | None,
    measure: int,
    out: KernelArrays,
    out_offsets: Counts,
) -> int:
    """Fuse each series' copies, and merge it down to its limit, unless that is `AS_IT_IS`.

    The (n, d) `emphasis` multiplies each series' distances in each column.
    """
    written = out_offsets[0] = 0
    for at, limit in enumerate(limits.tolist()):
        weights, means, covariances = (a[offsets[at] : offsets[at + 1]].copy() for a in kernels)
        count = len(weights) if limit == AS_IT_IS else fuse_copies((weights, means, covariances))
        if AS_IT_IS < limit < count:
            distinct = weights[:count], means[:count], covariances[:count]
            positions = np.empty((means.shape[1], count))
            place(distinct[1], distinct[0], measure, positions)
            if emphasis is not None:
                positions *= emphasis[at, :, None]
            count = merge_cheapest(distinct, positions, limit, bool(measure))
        for target, source in zip(out, (weights, means, covariances), strict=True):
            target[written : written + count] = source[:count]
        written = out_offsets[at + 1] = written + count
    return written


def split_rows(rows: Floats, weights: Floats | None, out: KernelArrays) -> int:
    """Halve the dearest cell of rows until `out` is full or no cell has two different rows."""
    weights = np.ones(len(rows)) if weights is None else weights
    by_column = np.ascontiguousarray(rows.T)
    scales = [_sampled_scale(values, weights) for values in by_column]
    centres, spreads, _ = np.array(scales).T
    spreads[spreads == 0] = 1
    spreads *= knee_factor(len(by_column))
    stretch = rank_span(len(by_column)) / knee_factor(len(by_column)) / weights.sum()
    heap: list[tuple[float, int, Indices, Indices]] = []  # the dearest cell first, as two halves

    def push(members: Indices, start: int) -> None:
        values, weight = by_column.take(members, axis=1), weights[members].sum()
        lows, highs = ends = np.array([values.min(axis=1), values.max(axis=1)])
        starts, stops = compressed(standardised(ends, centres, spreads))
        widths = np.where(lows < highs, stops - starts, -1)
        c = widths.argmax()
        cut = centres[c] + spreads[c] * KNEE * math.sinh((starts[c] + stops[c]) / 2 / KNEE)
        if not lows[c] <= cut < highs[c]:  # lost to rounding
            cut = (lows[c] + highs[c]) / 2
        left = values[c] <= (lows[c] if cut == highs[c] else cut)
        width = widths[c] + stretch * weight
        if len(by_column) == 1:
            ranks = np.array([start + 0.5, start + len(members) - 0.5])
            width += np.ptp(quantile_offset(scales[0], ends[:, 0], ranks, len(rows) - ranks))
        cost = weight * width**6 if widths[c] >= 0 else -1
        heapq.heappush(heap, (-cost, start, members[left], members[~left]))

    push(np.arange(len(rows)), 0)
    while len(heap) < len(out[0]) and heap[0][0] <= 0:
        _, start, left, right = heapq.heappop(heap)
        push(left, start)
        push(right, start + len(left))
    for k, (_, _, *halves) in enumerate(heap):
        members = np.concatenate(halves)
        out[0][k], out[1][k], out[2][k] = _pooled(rows[members], weights[members])
    return len(heap)


def _sampled_scale(values: Floats, weights: Floats) -> Scale:
    sample = (np.arange(_SAMPLE) * 2654435761 % 2**32 * len(values)) >> 32
    scale = scale_of(values[sample], weights[sample])
    if scale.spread:
        return scale
    # Nearly all rows hold one value, so the spread comes from the first that do not.
    others = values[values != scale.centre][: _SAMPLE - 1]
    return scale_of(np.append(scale.centre, others), np.append(_SAMPLE, np.ones(len(others))))


def _pooled(rows: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
    """Moments about the heaviest row, so that equal values give themselves and a variance of 0."""
    origin, fractions = rows[weights.argmax()], weights / weights.sum()
    offsets = rows - origin
    shift = fractions @ offsets
    offsets -= shift
    covariance = (offsets.T * fractions) @ offsets
    return float(weights.sum()), origin + shift, (covariance + covariance.T) / 2


def log_density(table: Floats, points: Floats, out: Floats) -> int:
    """The log of the sum of the kernels in an `Evaluator`'s table, at each point."""
    columns = points.shape[1]
    fields = np.hstack(list(table))
    heights, means = fields[0], fields[1 : 1 + columns]
    whiteners = np.zeros((columns, columns, len(heights)))
    whiteners[np.tril_indices(columns)] = fields[1 + columns :]
    step = 1 + 65_536 // means.size
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for start in range(0, len(points), step):
            offsets = points[start : start + step, :, None] - means
            white = np.einsum("rck,nck->nrk", whiteners, offsets)
            terms = np.fmax(heights - (white * white).sum(axis=1) / 2, -np.inf)  # NaN: overflow
            largest = np.nan_to_num(terms.max(axis=1))
            total = np.exp(terms - largest[:, None]).sum(axis=1)
            out[start : start + step] = largest + np.log(total)
    return len(points)
