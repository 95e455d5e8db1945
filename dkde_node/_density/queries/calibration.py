"""What each joint kernel looks like in one column, given that column's margin.

A joint kernel is a Gaussian, though its rows may be skewed, bounded or whole numbers. The margin
knows better, but only of all rows together. So its kernels, as *cells*, are shared out among the
joint kernels, and the shares are scaled in turn until both sides keep their weights (Sinkhorn)
and each joint kernel its mean and variance.
"""

import numpy as np

from dkde_node._density.bandwidth.values import SAME_VALUE
from dkde_node._density.density import to_own_units
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.queries.quantile_table import QuantileTable
from dkde_node._model.definition import Column

_TURNS = 30
_DAMPING = 0.1
_ROUNDING = 0.02  # of a cell's weight: less than this beside exact kernels is nothing
_FEWEST_CELLS = 1.5  # within a standard deviation to either side, or the Gaussian knows better
_REACH = 8.0
_FARTHEST = 12.0  # standard deviations, past which a kernel gets no share of a cell
_MOST_GROWTH = 2.0  # of a cell in one turn


class Calibration:
    def __init__(
        self, joint: Kernels, margin: Kernels, table: QuantileTable, column: Column
    ) -> None:
        """Both sets of kernels are of that one column."""
        from scipy.special import ndtr

        self.cells = cells = margin.taken(margin.means[:, 0].argsort())
        self.table, self._column = table, column
        centres, widths = cells.means[:, 0], _spreads(cells)
        both = widths[:-1] + widths[1:]
        way = np.where(both > 0, widths[:-1] / np.where(both > 0, both, 1), 0.5).clip(
            1e-6, 1 - 1e-6
        )
        cuts = centres[:-1] + way * np.diff(centres)
        self.levels = np.concatenate([[0], table.cdf(to_own_units(column, cuts)), [1]])
        means, spreads = joint.means[:, 0], _spreads(joint)
        whites = (cuts - means[:, None]) / np.where(spreads > 0, spreads, 1)[:, None]
        below = np.where(spreads[:, None] > 0, ndtr(whites), cuts >= means[:, None])
        shares = np.diff(below, axis=1, prepend=0, append=1)
        exact = (widths == 0) * cells.weights / cells.weight
        is_on_codes = shares @ (exact > (0 if exact.sum() > 0.5 else _ROUNDING)) > 0.5
        is_wide = np.count_nonzero(np.abs(whites) < 1, axis=1) >= _FEWEST_CELLS
        self.is_shaped = (spreads > 0) & (is_wide | is_on_codes)
        weights, wanted = joint.weights / joint.weight, np.diff(self.levels)
        left = wanted - weights[~self.is_shaped] @ shares[~self.is_shaped]
        left = np.where(left > _ROUNDING * wanted, left, 0) + 1e-12
        if self.is_shaped.any():
            own = self.is_shaped
            offsets = ((centres - means[own, None]) / spreads[own, None]).clip(-1e6, 1e6)
            squares = offsets**2 + (widths / spreads[own, None]).clip(max=1e6) ** 2
            # Rows far out in a tail go to the kernel that is nearest, in its own widths.
            start = shares[own] + 1e-4 * wanted / (1 + squares**3) * (offsets**2 < _FARTHEST**2)
            shares[own] = _balanced(start, weights[own], left, offsets, squares)
        # (joint kernels, cells + 1)
        self.reached = np.pad(shares.cumsum(axis=1).clip(0, 1), ((0, 0), (1, 0)))

    def whites_at(self, level: float) -> Floats:
        """Where the margin's level lies in each joint kernel, in its standard deviations."""
        at = int(np.clip(self.levels.searchsorted(level, "right"), 1, len(self.levels) - 1))
        way = (level - self.levels[at - 1]) / max(self.levels[at] - self.levels[at - 1], 1e-300)
        low, high = self.reached[:, at - 1], self.reached[:, at]
        return whites_of(low + min(way, 1.0) * (high - low))

    def values_at(self, owners: np.ndarray, chances: Floats) -> Floats:
        """The quantiles of those joint kernels, in own units."""
        steps = np.arange(len(self.reached))[:, None]
        levels = np.interp(
            2 * owners + chances,
            (2 * steps + self.reached).ravel(),
            np.tile(self.levels, len(steps)),
        )
        return self.table.quantile(levels)


def _balanced(
    shares: Floats, weights: Floats, wanted: Floats, offsets: Floats, squares: Floats
) -> Floats:
    """Each turn also tilts a kernel's shares toward its own mean and variance, by Newton's rule."""
    near, near_squares = offsets.clip(-_REACH, _REACH), squares.clip(max=_REACH**2)
    for _ in range(_TURNS):
        shares /= shares.sum(axis=1, keepdims=True)
        by_offset, by_square = shares * near, shares * near_squares
        mean, square = by_offset.sum(axis=1), by_square.sum(axis=1)
        a = np.einsum("kc,kc->k", by_offset, near) - mean**2 + _DAMPING
        b = np.einsum("kc,kc->k", by_offset, near_squares) - mean * square
        c = np.einsum("kc,kc->k", by_square, near_squares) - square**2 + 4 * _DAMPING
        steps = np.array([b * (square - 1) - c * mean, b * mean - a * (square - 1)]) / (
            a * c - b * b
        )
        slopes, bends = (steps / np.maximum(1, 4 * np.abs(steps).max(axis=0)))[:, :, None]
        shares *= np.exp(slopes * near + bends * near_squares)
        shares /= shares.sum(axis=1, keepdims=True)
        shares *= (wanted / np.maximum(weights @ shares, 1e-200)).clip(1e-3, _MOST_GROWTH)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def whites_of(chances: Floats) -> Floats:
    from scipy.special import ndtri

    return np.asarray(ndtri(chances).clip(-_REACH, _REACH))


def _spreads(kernels: Kernels) -> Floats:
    spreads = np.sqrt(np.maximum(kernels.covariances[:, 0, 0], 0))
    return np.where(spreads > SAME_VALUE * np.abs(kernels.means[:, 0]), spreads, 0)
