"""Let neighbouring cells trade rows, until their Gaussians give each column's quantiles.

In several columns a cell is wide, and a skewed column's rows lie unevenly in it. A Gaussian misses
that in the same way in every cell, which moves the quantiles. A few trades make the errors cancel.
"""

import numpy as np

from dkde_node._density.kernels.microaggregation import Places, are_enough, placed
from dkde_node._density.kernels.sets import Floats

_LEVELS = np.array([0.01, 0.025, *np.arange(0.05, 0.96, 0.05), 0.975, 0.99])
_FEWEST_CELLS = 6
_MOST_TURNS = 40
_PAIRS = 48  # of cells, in a turn
_NEIGHBOURS = 4
_OFFERS = 8  # of each pair


def traded(
    cells: list[Places], rows: Floats, masses: Floats, squares: Floats, least: float
) -> list[Places]:
    """As many cells, of as many rows each, and each still enough."""
    if rows.shape[1] == 1 or len(cells) < _FEWEST_CELLS:
        return cells
    order, sizes = np.concatenate(cells), np.array([len(cell) for cell in cells])
    unit = squares.sum() / masses.sum()  # the weight of one row
    market = _Market(rows[order], masses[order] / unit, squares[order] / unit**2, sizes, least)
    for _ in range(min(_MOST_TURNS, len(cells))):
        market.trade()
    order, starts = order[market.seats], sizes.cumsum() - sizes
    # Its running sums lose their digits beside a row that is far heavier than the rest.
    sums = np.add.reduceat(masses[order], starts), np.add.reduceat(squares[order], starts)
    return np.split(order, starts[1:]) if are_enough(*sums, least).all() else cells


class _Market:
    def __init__(
        self, rows: Floats, masses: Floats, squares: Floats, sizes: Places, least: float
    ) -> None:
        self.seats = np.arange(len(rows))  # the rows, cell by cell
        self._sizes, self._starts, self._least = sizes, sizes.cumsum() - sizes, least
        self._rng = np.random.default_rng(0)
        self._places = np.column_stack([placed(values) for values in rows.T])
        offsets = rows - np.median(rows, axis=0)
        self._values = offsets / np.maximum(np.abs(offsets).max(axis=0), 1e-200)
        self._masses, self._squares = masses, squares
        self._sums = np.add.reduceat(self._sums_of(self.seats), self._starts)
        self._centres = np.add.reduceat(self._places, self._starts) / sizes[:, None]
        ends = (how.reduceat(rows, self._starts) for how in (np.minimum, np.maximum))
        self._is_exact = np.equal(*ends)  # as a flag is, which must stay so
        # No level has fewer rows beyond it than a cell holds.
        levels = _LEVELS[np.minimum(_LEVELS, 1 - _LEVELS) * masses.sum() >= least]
        self._emphasis = 0.5 / np.sqrt(levels * (1 - levels))
        found = [_cuts(values, masses, levels) for values in self._values.T]
        self._cuts, below = (np.array(own) for own in zip(*found, strict=True))
        self._errors = self._below(self._sums).sum(axis=0) - below * self._emphasis

    def trade(self) -> None:
        """Each of some pairs makes the best of a few random trades, if that helps."""
        rng, sizes = self._rng, self._sizes
        ones = rng.permutation(len(sizes))[:_PAIRS]
        distances = ((self._centres[ones, None] - self._centres) ** 2).sum(axis=2)
        distances[np.arange(len(ones)), ones] = np.inf
        nearest = distances.argpartition(_NEIGHBOURS)[:, :_NEIGHBOURS]
        pairs = np.array(
            [ones, nearest[np.arange(len(ones)), rng.integers(_NEIGHBOURS, size=len(ones))]]
        )
        seats = self._starts[pairs, None] + rng.integers(
            sizes[pairs, None], size=(*pairs.shape, _OFFERS)
        )
        rows = self.seats[seats]
        given = self._sums_of(rows)
        sums = self._sums[pairs, None] - given + given[::-1]
        shifts = (self._below(sums) - self._below(self._sums[pairs, None])).sum(axis=0)
        apart = (self._centres[pairs[0]] - self._centres[pairs[1]])[:, None]
        # What the cells widen by counts beside the squared errors.
        prices = ((self._places[rows[0]] - self._places[rows[1]]) * apart).sum(axis=2)
        prices[~are_enough(sums[..., 0], sums[..., 1], self._least).all(axis=0)] = np.inf
        is_exact = (self._is_exact[pairs[0]] | self._is_exact[pairs[1]])[:, None]
        prices[(is_exact & (self._values[rows[0]] != self._values[rows[1]])).any(axis=2)] = np.inf
        costs = (shifts * (2 * self._errors + shifts)).sum(axis=(2, 3)) + prices
        busy: set[int] = set()
        for at in costs.min(axis=1).argsort().tolist():
            best, cells = int(costs[at].argmin()), pairs[:, at].tolist()
            shift = shifts[at, best]
            cost = (shift * (2 * self._errors + shift)).sum() + prices[at, best]
            if cost < 0 and busy.isdisjoint(cells):
                busy.update(cells)
                self._errors += shift
                self._sums[cells] = sums[:, at, best]
                self.seats[seats[:, at, best]] = rows[::-1, at, best]

    def _sums_of(self, rows: Places) -> Floats:
        """Of each row: w and w², and then wx and wx² in each column."""
        masses, values = self._masses[rows, None], self._values[rows]
        parts = masses, self._squares[rows, None], masses * values, masses * values * values
        return np.concatenate(parts, axis=-1)

    def _below(self, sums: Floats) -> Floats:
        """The weight that each cell's Gaussian has below each cut of each column."""
        masses = np.maximum(sums[..., :1], 1e-200)
        means, squares = np.split(sums[..., 2:] / masses, 2, axis=-1)
        spreads = np.sqrt(np.maximum(squares - means * means, 1e-30))
        whites = ((self._cuts - means[..., None]) / spreads[..., None]).clip(-6, 6)
        shares = 0.5 + 0.5 * np.tanh(whites * (0.7979 + 0.0357 * whites * whites))  # Φ to 2e-4
        return np.asarray(masses[..., None] * shares * self._emphasis)


def _cuts(values: Floats, masses: Floats, levels: Floats) -> tuple[Floats, Floats]:
    """Near each level and between two values, with the weight below each."""
    distinct, which = np.unique(values, return_inverse=True)
    below = np.bincount(which, masses).cumsum()
    at = below.searchsorted(levels * below[-1])
    return (distinct[at] + np.append(distinct, 2.0)[at + 1]) / 2, below[at]
