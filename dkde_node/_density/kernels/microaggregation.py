"""Cut rows into cells of neighbours, none of which stands for fewer than so many rows.

A cell's size is Kish's (Σw)²/Σw², so ten rows of which one weighs a million are one row. Any union
of cells that are large enough is large enough too.
"""

import heapq
from itertools import count

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.sets import Floats

Places = NDArray[np.intp]

_ROUNDING = 1 - 1e-9
_SAMPLE = 4096  # of the rows, to find a column's spread


def are_enough(
    mass: Floats | float, squared: Floats | float, least: Floats | float
) -> NDArray[np.bool_]:
    """Whether rows with this Σw and this Σw² stand for `least` rows."""
    return np.asarray((mass * mass >= _ROUNDING * least * squared) & (mass > 0))


def light_enough(masses: Floats, squares: Floats, leasts: Floats) -> Places:
    """The most rows that make one cell, each under its own least size. The heaviest stay out."""
    if are_enough(masses.sum(), squares.sum(), leasts.max()):
        return np.arange(len(masses))
    order = (squares / masses).argsort(kind="stable")
    sums = masses[order].cumsum(), squares[order].cumsum(), np.maximum.accumulate(leasts[order])
    ends = np.flatnonzero(are_enough(*sums))
    return np.sort(order[: ends[-1] + 1]) if len(ends) else ends


def cells_of(
    rows: Floats, masses: Floats, squares: Floats, least: float, most: int
) -> list[Places]:
    """At most `most` cells, of rows that are enough as a whole. The widest is cut first."""
    if (masses * masses / squares).sum() < 2 * _ROUNDING * least:
        return [np.arange(len(rows))]
    places = np.array([placed(values) for values in rows.T])
    turns = count()
    done: list[Places] = []
    heap = [(0.0, next(turns), np.arange(len(rows)), places.var(axis=1))]
    while heap and len(done) + len(heap) < most:
        *_, cell, spreads = heapq.heappop(heap)
        halves = _halves(places[spreads.argmax()], cell, masses, squares, least)
        if not halves:
            done.append(cell)
        for half in halves:
            own = places.take(half, axis=1)
            own -= own.mean(axis=1, keepdims=True)
            spreads = (own * own).sum(axis=1)
            heapq.heappush(heap, (-float(spreads.max()), next(turns), half, spreads))
    return [*done, *(cell for _, _, cell, _ in heap)]


def placed(values: Floats) -> Floats:
    """In spreads from the median, and by their logarithm far out."""
    sample = np.sort(values[:: 1 + len(values) // _SAMPLE])
    low, middle, high = (sample[len(sample) * tenths // 10] for tenths in (1, 5, 9))
    spread = (high - low) / 2.56 or float(np.abs(values - middle).mean())
    return np.asarray(np.arcsinh((values - middle) / max(spread, 1e-200)))


def _halves(
    places: Floats, cell: Places, masses: Floats, squares: Floats, least: float
) -> tuple[Places, ...]:
    """By the cut that leaves the least variance, among those that leave enough on each side."""
    cell = cell[places[cell].argsort()]
    values, mass, squared = places[cell], masses[cell], squares[cell]
    # Each side is summed from its own end, since a heavy row would swamp a difference.
    below, above = mass.cumsum()[:-1], mass[::-1].cumsum()[-2::-1]
    allowed = are_enough(below, squared.cumsum()[:-1], least)
    allowed &= are_enough(above, squared[::-1].cumsum()[-2::-1], least)
    if values[0] == values[-1] or not allowed.any():
        return ()
    pulls = (mass * (values - mass @ values / mass.sum())).cumsum()[:-1]
    gains = np.where(allowed, pulls / below * pulls / above, -1)
    cut = int(gains.argmax()) + 1
    return cell[:cut], cell[cut:]
