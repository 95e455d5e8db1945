"""What each joint kernel looks like in one column, given that column's margin.

A joint kernel is a Gaussian, though its rows may be skewed, bounded or whole numbers. The margin
knows better, but only of all rows together. So its kernels, as *cells*, are shared out among the
joint kernels, and the shares are scaled in turn until both sides keep their weights (Sinkhorn).
"""

import numpy as np

from dkde_node._density.bandwidth.values import SAME_VALUE
from dkde_node._density.density import to_own_units
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.queries.quantile_table import QuantileTable
from dkde_node._model.definition import Column

_TURNS = 40
_ROUNDING = 0.02  # of a cell's weight: less than this beside exact kernels is nothing
_FEWEST_CELLS = 1.5  # within a standard deviation to either side, or the Gaussian knows better
_REACH = 8.0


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
        is_on_codes = shares @ (widths == 0) > 0.5
        is_wide = np.count_nonzero(np.abs(whites) < 1, axis=1) >= _FEWEST_CELLS
        self.is_shaped = (spreads > 0) & (is_wide | is_on_codes)
        weights, wanted = joint.weights / joint.weight, np.diff(self.levels)
        left = wanted - weights[~self.is_shaped] @ shares[~self.is_shaped]
        left = np.where(left > _ROUNDING * wanted, left, 0) + 1e-12
        own = shares[self.is_shaped]
        # Rows far out in a tail go to the kernel that is nearest, in its own widths.
        distances = np.abs(centres - means[self.is_shaped, None]) / spreads[self.is_shaped, None]
        own += 1e-4 * wanted / (1 + np.minimum(distances, 1e20) ** 6)
        for _ in range(_TURNS if len(own) else 0):
            own *= left / np.maximum(weights[self.is_shaped] @ own, 1e-300)
            own /= own.sum(axis=1, keepdims=True)
        shares[self.is_shaped] = own
        self.shares = shares  # (joint kernels, cells)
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


def whites_of(chances: Floats) -> Floats:
    from scipy.special import ndtri

    return np.asarray(ndtri(chances).clip(-_REACH, _REACH))


def _spreads(kernels: Kernels) -> Floats:
    spreads = np.sqrt(np.maximum(kernels.covariances[:, 0, 0], 0))
    return np.where(spreads > SAME_VALUE * np.abs(kernels.means[:, 0]), spreads, 0)
