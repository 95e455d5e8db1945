"""The hot loops in plain numpy: the oracles of the compiled ones, and the fallback without them.

Each function has a twin of the same signature in `native/`. Like the twins, they work in place or
fill the caller's arrays, and return how many results they wrote.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.sets import Floats

Indices = NDArray[np.intp]
KernelArrays = tuple[Floats, Floats, Floats]  # writable weights, means and covariances
LANES = 32  # kernels in one block of an evaluation table

_KNEE = 3.0  # in spreads: nearer positions are about linear, farther ones logarithmic
_FARTHEST = 1e150  # in spreads: its square is still finite
_SMALLEST = 1e-6  # in spreads: smaller values are as good as 0
_QUARTILE_RANGE = 1.35  # of the standard normal
_SAMPLE = 128  # rows from which a column's scale is taken


class _Scale(NamedTuple):
    centre: float
    spread: float
    positive: bool  # the lower quartile is not below 0


def fuse_copies(kernels: KernelArrays) -> int:
    """Move the distinct kernels to the front, each with the weight of all its copies."""
    weights, means, covariances = kernels
    shapes = np.hstack([means, covariances.reshape(len(means), means.shape[1] ** 2)]) + 0.0
    firsts: dict[bytes, int] = {}
    for i, shape in enumerate(shapes):
        first = firsts.setdefault(shape.tobytes(), i)
        if first != i:
            weights[first] += weights[i]
    return _keep(kernels, list(firsts.values()))


def place(means: Floats, weights: Floats, balanced: bool, out: Floats) -> int:
    """The (d, k) positions of kernels: in robust units; if `balanced`, compressed and ranked."""
    for values, positions in zip(means.T, out, strict=True):
        scale = _scale(values, weights)
        positions[:] = _standardised(values, scale.centre, scale.spread or 1.0)
        if balanced:
            distinct, levels = np.unique(values, return_inverse=True)
            masses = np.bincount(levels, weights)
            passed = masses.cumsum()
            below = np.append(0, passed[:-1]) + masses / 2
            offsets = _rank_span(len(out)) * below / passed[-1]
            if len(out) == 1:
                offsets += _quantile_offset(
                    scale, distinct, below, passed[-1] - passed + masses / 2
                )
            positions[:] = _compressed(positions) + offsets[levels]
    return len(means)


def _scale(values: Floats, weights: Floats) -> _Scale:
    """The median, and a spread from the quartiles of the weight that is not on the median."""
    order = values.argsort(kind="stable")
    values, below = values[order], weights[order].cumsum()
    centre = values[below.searchsorted(below[-1] / 2)]
    elsewhere = values != centre
    if not elsewhere.any():
        return _Scale(centre, 0.0, centre >= 0)
    below = weights[order][elsewhere].cumsum()
    low, high = values[elsewhere][below.searchsorted([below[-1] * 0.25, below[-1] * 0.75])]
    low, high = min(low, centre), max(high, centre)
    return _Scale(centre, (high - low) / _QUARTILE_RANGE, low >= 0)


def _standardised(values: Floats, centre: Floats | float, spread: Floats | float) -> Floats:
    with np.errstate(over="ignore"):
        return np.clip((values - centre) / spread, -_FARTHEST, _FARTHEST)


def _compressed(positions: Floats) -> Floats:
    return _KNEE * np.arcsinh(positions / _KNEE)


def _rank_span(columns: int) -> float:
    return 5.0 if columns == 1 else 1.0


def _quantile_offset(scale: _Scale, values: Floats, below: Floats, above: Floats) -> Floats:
    sizes = _standardised(np.maximum(values, 0), 0, scale.spread or 1.0)
    odds: Floats = 1.5 * np.log(below / above)
    return odds + np.log(sizes + _SMALLEST) if scale.positive else odds


def merge_cheapest(kernels: KernelArrays, positions: Floats, limit: int, weighted: bool) -> int:
    """Merge the cheapest pair until `limit` kernels are left, and move those to the front.

    With δ between the (d, k) positions, a pair costs w₁w₂/(w₁+w₂)·‖δ‖⁶ if `weighted`, else ‖δ‖².
    Each kernel remembers its cheapest partner, and looks again when either of them has merged.
    """
    weights, count = kernels[0], len(kernels[0])
    positions = positions.copy()
    gone = np.zeros(count, dtype=bool)
    least, partners = np.empty(count), np.empty(count, dtype=np.intp)

    def look(i: int) -> None:
        costs = ((positions - positions[:, i, None]) ** 2).sum(axis=0)
        if weighted:
            costs = costs * costs * costs / (1 / weights + 1 / weights[i])
        costs[gone] = costs[i] = np.inf
        partners[i] = costs.argmin()
        least[i] = costs[partners[i]]

    for i in range(count):
        look(i)
    for _ in range(count - limit):
        i = int(least.argmin())
        heavy, light = sorted((i, int(partners[i])), key=lambda k: (-weights[k], k))
        share = _absorb(kernels, heavy, light)
        positions[:, heavy] += share * (positions[:, light] - positions[:, heavy])
        gone[light], least[light], partners[heavy] = True, np.inf, light
        for i in np.flatnonzero(((partners == heavy) | (partners == light)) & ~gone).tolist():
            look(i)
    return _keep(kernels, np.flatnonzero(~gone).tolist())


def _absorb(kernels: KernelArrays, heavy: int, light: int) -> float:
    """Centred moments, as a step from the heavier kernel: what the two share stays exact."""
    weights, means, covariances = kernels
    weights[heavy] += weights[light]
    share = float(weights[light] / weights[heavy])
    offset = means[light] - means[heavy]
    change = covariances[light] - covariances[heavy]
    covariances[heavy] += share * (change + (1 - share) * np.outer(offset, offset))
    means[heavy] += share * offset
    return share


def _keep(kernels: KernelArrays, kept: list[int]) -> int:
    for array in kernels:
        array[: len(kept)] = array[kept]
    return len(kept)


def split_rows(rows: Floats, weights: Floats | None, out: KernelArrays) -> int:
    """Halve the dearest cell of rows until `out` is full or no cell has two different rows."""
    weights = np.ones(len(rows)) if weights is None else weights
    by_column = np.ascontiguousarray(rows.T)
    scales = [_sampled_scale(values, weights) for values in by_column]
    centres, spreads, _ = np.array(scales).T
    spreads[spreads == 0] = 1
    stretch = _rank_span(len(by_column)) / weights.sum()
    heap: list[tuple[float, int, Indices, Indices]] = []  # the dearest cell first, as two halves

    def push(members: Indices, start: int) -> None:
        values, weight = by_column.take(members, axis=1), weights[members].sum()
        lows, highs = ends = np.array([values.min(axis=1), values.max(axis=1)])
        starts, stops = _compressed(_standardised(ends, centres, spreads))
        widths = np.where(lows < highs, stops - starts, -1)
        c = widths.argmax()
        cut = centres[c] + spreads[c] * _KNEE * math.sinh((starts[c] + stops[c]) / 2 / _KNEE)
        if not lows[c] <= cut < highs[c]:  # lost to rounding
            cut = (lows[c] + highs[c]) / 2
        left = values[c] <= (lows[c] if cut == highs[c] else cut)
        width = widths[c] + stretch * weight
        if len(by_column) == 1:
            ranks = np.array([start + 0.5, start + len(members) - 0.5])
            width += np.ptp(_quantile_offset(scales[0], ends[:, 0], ranks, len(rows) - ranks))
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


def _sampled_scale(values: Floats, weights: Floats) -> _Scale:
    sample = (np.arange(_SAMPLE) * 2654435761 % 2**32 * len(values)) >> 32
    scale = _scale(values[sample], weights[sample])
    if scale.spread:
        return scale
    # Nearly all rows hold one value, so the spread comes from the first that do not.
    others = values[values != scale.centre][: _SAMPLE - 1]
    return _scale(np.append(scale.centre, others), np.append(_SAMPLE, np.ones(len(others))))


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
