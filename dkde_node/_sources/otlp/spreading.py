"""Points as rows. A bucket becomes a few rows, spread over its width, which share its count.

The rows of a bucket are evenly spaced, from a random start. So those of many exports fill it
evenly, and do not pile up at a few values.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.sets import Floats
from dkde_node._model.batch import Batch
from dkde_node._model.readings import Buckets
from dkde_node._sources.otlp.export import NS_PER_S, Histogram, Tags, Value

_SPACING = 0.005  # of a bucket's rows, relative to their value
_MOST_ROWS = 64  # of a bucket
_COARSE_WIDTH = 0.1  # relative; exponential buckets of scale 3 are just under it
_COARSE_SHARE = 0.005  # of the values; fewer cannot move p99 far
_LONG_S = 300  # the values of a longer outage are spread over it
_SAME_VALUE = 1e-9  # relative


class Rows(NamedTuple):
    kinds: Sequence[Tags]  # of each point
    owners: NDArray[np.intp]  # each row's point
    values: Floats
    times: Floats
    counts: Floats | None = None
    is_coarse: bool = False

    def batch(self, tags: Sequence[str], part: slice) -> Batch:
        by_tag = zip(*map(self.kinds.__getitem__, self.owners[part].tolist()), strict=True)
        named = {name: list(own) for name, own in zip(tags, by_tag, strict=True) if any(own)}
        counts = None if self.counts is None else self.counts[part]
        return Batch(self.values[part, None], None, None, named, self.times[part], counts)


def rows_of_values(points: Sequence[Value]) -> Rows:
    kinds, times, values = zip(*points, strict=True)
    return Rows(kinds, np.arange(len(points)), np.array(values, dtype=float), np.array(times))


def rows_of_histograms(points: Sequence[Histogram], most: int, rng: np.random.Generator) -> Rows:
    """About `most` rows at most, but at least one for each bucket."""
    tables = [_narrowed(point.buckets) for point in points]
    owners = np.arange(len(points)).repeat(list(map(len, tables)))
    lows, highs, counts = np.concatenate(tables).T
    is_open = np.isinf(lows) | np.isinf(highs)
    with np.errstate(all="ignore"):  # an edge that is too large makes a row that is rejected
        lows, highs = _closed(lows, highs)
        widths = np.nan_to_num((highs - lows) / np.maximum(np.abs(lows), np.abs(highs)))
        sizes = np.clip(np.ceil(widths / _SPACING), 1, np.minimum(counts, _MOST_ROWS))
        sizes = np.maximum(sizes * min(most / sizes.sum(), 1), 1).astype(np.intp)
        of = np.arange(len(sizes)).repeat(sizes)  # each row's bucket
        turns = np.arange(len(of)) - (sizes.cumsum() - sizes)[of]
        ends = counts.astype(np.int64)[of] * [turns, turns + 1] // sizes[of]
        before, after = ends.astype(float)  # how many of the bucket's values the rows stand for
        shares = (before + rng.random(len(sizes))[of] * (after - before)) / counts[of]
        values = highs[of] - shares * (highs - lows)[of]
    is_coarse = counts[is_open | (widths > _COARSE_WIDTH)].sum() > _COARSE_SHARE * counts.sum()
    owners, kinds = owners[of], [point.tags for point in points]
    lasts, lengths = np.array([_interval(point) for point in points])[owners].T
    times = lasts - lengths * rng.random(len(lasts))
    return Rows(kinds, owners, values, times, after - before, bool(is_coarse))


def _interval(point: Histogram) -> tuple[float, float]:
    """The time of its rows, and how far back they reach."""
    length_s = (point.time_ns - point.start_ns) / NS_PER_S
    is_outage = point.identity is not None and length_s > _LONG_S
    return point.time_ns / NS_PER_S, length_s if is_outage else 0.0


def _closed(lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """As in Prometheus: the lowest bucket begins at 0 if it can, and the highest has no width."""
    above = np.nextafter(lows, np.inf)
    return (
        np.where(lows == -np.inf, np.minimum(highs, 0), np.where(highs == np.inf, above, lows)),
        np.where(highs == np.inf, above, highs),
    )


def _narrowed(buckets: Buckets) -> Floats:
    """Its table, with all that its sum and its extremes tell. A known value is a bucket."""
    table, (least, most), count = buckets.table.copy(), buckets.extremes, buckets.weight
    if not (least <= _above(table[0, 1]) and -most <= _above(-table[-1, 0]) and least <= most):
        return table  # the extremes contradict the buckets
    table[:, :2] = table[:, :2].clip(least, most)
    is_boundless = len(table) == 1 and np.isinf(table[0, :2]).all()
    if buckets.total is not None and (count == 1 or is_boundless):
        mean = np.clip(buckets.total / count, *table[0, :2])
        return np.array([[mean, mean, count] if count == 1 else [mean, np.inf, count]])
    known = []
    for row, value, is_reached in zip((0, -1), (least, most), buckets.reached, strict=True):
        if is_reached and table[row, 2] and table[row, 0] <= value <= table[row, 1]:
            table[row, 2] -= 1
            known.append([[value, value, 1.0]])
    return np.concatenate([table[table[:, 2] > 0], *known])


def _above(edge: float) -> float:
    return edge * (1 + _SAME_VALUE * (1 if edge > 0 else -1))
