"""Both kinds of histogram as one table of edges and counts, and the difference of two."""

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._model.readings import Buckets
from dkde_node._sources.otlp.export import PointError

_SAME_EDGE = 1e-12  # relative; another build of numpy may round a power otherwise
_SCALES = 1_000  # past this, either way, edges no longer change


def explicit(bounds: Floats, counts: Floats) -> Floats:
    if len(counts) != len(bounds) + 1:
        raise PointError("a histogram must have one more count than it has bounds")
    if np.isnan(bounds).any() or not (bounds[1:] > bounds[:-1]).all():
        raise PointError("a histogram's bounds must rise")
    edges = np.concatenate([[-np.inf], bounds, [np.inf]])
    table: Floats = np.column_stack([edges[:-1], edges[1:], counts])[counts > 0]
    return table


def exponential(
    scale: int,
    negative: tuple[int, Floats],
    zero: tuple[float, int],
    positive: tuple[int, Floats],
) -> Floats:
    """Each side is an offset and its counts, and `zero` is a threshold and its count."""
    threshold, zeros = zero
    if not threshold >= 0:
        raise PointError("a histogram's zero threshold must not be negative")
    below = _side(scale, *negative)[::-1, [1, 0, 2]] * [-1, -1, 1]
    middle = [[-threshold, threshold, zeros]] if zeros else np.empty((0, 3))
    return np.concatenate([below, middle, _side(scale, *positive)])


def _side(scale: int, offset: int, counts: Floats) -> Floats:
    [places] = counts.nonzero()
    table, step = np.empty((len(places), 3)), 2.0 ** -min(max(scale, -_SCALES), _SCALES)
    with np.errstate(over="ignore", under="ignore"):
        table[:, :2] = np.exp2((places[:, None] + [offset, offset + 1]) * step)
    table[:, 2] = counts[places]
    return table


def less(new: Buckets, old: Buckets) -> Buckets | None:
    """The values that have come since the old one, or None if some have gone.

    Buckets that overlap are joined first, so bounds, scales and zero thresholds may differ.
    """
    if not len(old.table):
        return new
    both = np.concatenate([new.table, old.table * [1, 1, -1]])
    lows, highs, counts = both[np.lexsort((both[:, 1], both[:, 0]))].T
    reach = np.maximum.accumulate(highs)
    is_apart = lows[1:] * (1 + _SAME_EDGE * np.sign(lows[1:])) >= reach[:-1]
    is_apart &= (lows[1:] != lows[:-1]) | (highs[1:] != highs[:-1])
    starts = np.flatnonzero(np.concatenate([[True], is_apart]))
    joined = lows[starts], np.maximum.reduceat(highs, starts), np.add.reduceat(counts, starts)
    if (joined[2] < 0).any():
        return None
    total = None if new.total is None or old.total is None else new.total - old.total
    is_least = new.reached[0] and old.reached[0] and new.extremes[0] < old.extremes[0]
    is_most = new.reached[1] and old.reached[1] and new.extremes[1] > old.extremes[1]
    table = np.column_stack(joined)[joined[2] > 0]
    return Buckets(table, total, new.extremes, (is_least, is_most))
