"""Scores on some of the columns: for a point with gaps, and to say which column makes one odd."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.density import Density, own_bounds
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.queries.tail import Tail
from dkde_node._errors import LimitError

Kept = tuple[int, ...]  # the places of some columns


class Scores(NamedTuple):
    tails: Floats
    logs: Floats  # of the density


class Reasons(NamedTuple):
    culprits: NDArray[np.intp]  # each point's column; -1 for a point that has no score
    tails: Floats  # (points, columns): without that column; NaN where the point lacks it


class Subsets:
    """A density's marginals. NaN in a point is a gap, and that column is integrated out."""

    def __init__(
        self, density: Density, tail_of: Callable[[Kept, Density], Tail], tails: dict[Kept, Tail]
    ) -> None:
        """`tails` keeps what `tail_of` gave, for the next time."""
        self._density, self._tail_of, self._tails = density, tail_of, tails

    def scores(self, points: Floats) -> Scores:
        _check_sets(_codes(points))
        found = Scores(*np.full((2, len(points)), np.nan))
        for kept, rows in _by_gaps(points):
            found.tails[rows], found.logs[rows] = self._scores(kept, points[rows])
        return found

    def reasons(self, points: Floats) -> Reasons:
        """Leave out one column at a time. The culprit is the one that raises the tail most."""
        width, codes = points.shape[1], _codes(points)
        codes[np.isinf(points).any(axis=1)] = 0
        has = (codes[:, None] >> np.arange(width) & 1).astype(bool)
        others = np.where(has, codes[:, None] & ~(1 << np.arange(width)), 0)
        _check_sets(others)
        tails, logs = np.where(has, 1.0, np.nan), np.zeros(points.shape)
        for kept, cells in _by_code(others.ravel(), width):
            rows, columns = np.divmod(cells, width)
            tails[rows, columns], logs[rows, columns] = self._scores(kept, points[rows])
        low, high = np.array([own_bounds(column) for column in self._density.columns]).T
        outside = (points < low) | (points > high)
        # Tails tie at 0 and at their floor, where two columns are far out.
        culprits = np.lexsort((logs, np.nan_to_num(tails), outside, has), axis=1)[:, -1]
        return Reasons(np.where(codes > 0, culprits, -1), tails)

    def _scores(self, kept: Kept, points: Floats) -> Scores:
        density = _marginal(self._density, kept)
        tail = self._tails.get(kept)
        if tail is None:
            if len(self._tails) >= limits.MAX_COLUMN_SETS:
                self._tails.clear()
            tail = self._tails[kept] = self._tail_of(kept, density)
        logs = density.logpdf(points[:, kept])
        return Scores(tail.score(logs), logs)


def logpdf_with_gaps(density: Density, points: Floats) -> Floats:
    logs = np.full(len(points), np.nan)
    for kept, rows in _by_gaps(points):
        logs[rows] = _marginal(density, kept).logpdf(points[rows][:, kept])
    return logs


def column_sets(points: Floats) -> int:
    """How many different sets of columns the points have."""
    return len(np.unique(_codes(points)))


def _marginal(density: Density, kept: Kept) -> Density:
    return density if len(kept) == len(density.columns) else density.marginal(kept)


def _codes(points: Floats) -> NDArray[np.int64]:
    """A bit for each column that a point has."""
    return np.asarray(~np.isnan(points) @ (1 << np.arange(points.shape[1])))


def _by_gaps(points: Floats) -> Iterator[tuple[Kept, NDArray[np.intp]]]:
    return _by_code(_codes(points), points.shape[1])


def _by_code(codes: NDArray[np.int64], width: int) -> Iterator[tuple[Kept, NDArray[np.intp]]]:
    order = codes.argsort(kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(places) and (code := int(codes[places[0]])):
            yield tuple(at for at in range(width) if code >> at & 1), places


def _check_sets(codes: NDArray[np.int64]) -> None:
    if (count := len(np.unique(codes))) > limits.MAX_COLUMN_SETS:
        raise LimitError(
            f"the points' gaps make {count:,} different sets of columns to score on, and the "
            f"limit is {limits.MAX_COLUMN_SETS}; send fewer points at a time"
        )
