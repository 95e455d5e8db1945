"""All that is kept of a set of rows: kernels, exact extremes and the effective sample size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dkde_node._density.columns.seams import turns, unrolled, whole_circle
from dkde_node._density.columns.units import to_kernel_space, wrapped
from dkde_node._density.kernels.reduction import reduce_across_seams, reduce_kernels
from dkde_node._density.kernels.sets import SMALLEST_WEIGHT, Floats, Kernels, MergeCost
from dkde_node._density.kernels.summarising import summarise_rows
from dkde_node._model.definition import Column

_ADVANCING = 0.7  # of distances in a column whose range is still growing
_ENOUGH_FOR_SEAMS = 16  # kernels, however many periodic columns there are


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """One or more rows of one stream and label. Summaries halve and add, as gossip needs."""

    kernels: Kernels  # in kernel space
    minimum: Floats  # (d,), in the columns' own units, so that it stays exact
    maximum: Floats
    squared_weight: float  # Σw² over the rows

    @classmethod
    def of_rows(
        cls,
        columns: Sequence[Column],
        rows: Floats,
        weights: Floats | None,
        limit: int,
        cost: MergeCost = "balanced",
    ) -> Summary:
        """Summarise rows that have no faults, given in the columns' own units."""
        if _must_cross_seams(limit, columns):
            finer = cls.of_rows(columns, rows, weights, _ENOUGH_FOR_SEAMS, cost)
            return finer.reduced(limit, cost, columns)
        rows = wrapped(columns, rows)
        places = to_kernel_space(columns, rows)
        turned = turns(places, weights, columns)
        if turned is None:
            kernels = summarise_rows(places, weights, limit, cost)
        else:  # each side of 0 is cut into cells by its own spread
            sides = (turned != 0) @ (1 << np.arange(len(columns)))
            order = sides.argsort(kind="stable")
            parts = [
                summarise_rows(places[own], None if weights is None else weights[own], limit, cost)
                for own in np.split(order, np.flatnonzero(np.diff(sides[order])) + 1)
            ]
            kernels = reduce_kernels(Kernels.union(parts), limit, cost, columns)
        squared = float(len(rows) if weights is None else weights @ weights)
        by_column = np.asfortranarray(rows)  # whose extremes numpy finds ten times as fast
        return cls(kernels, by_column.min(axis=0), by_column.max(axis=0), squared)

    @classmethod
    def union(cls, parts: Sequence[Summary]) -> Summary:
        if len(parts) == 1:
            return parts[0]
        return cls(
            Kernels.union([part.kernels for part in parts]),
            np.minimum.reduce([part.minimum for part in parts]),
            np.maximum.reduce([part.maximum for part in parts]),
            sum(part.squared_weight for part in parts),
        )

    @property
    def count(self) -> float:
        """The total sample weight."""
        return self.kernels.weight

    @property
    def effective_size(self) -> float:
        """Kish's (Σw)²/Σw²: the number of rows when weights are equal. It sets the bandwidth."""
        return max(1.0, self.count * (self.count / self.squared_weight))

    def scaled(self, factor: float) -> Summary:
        """As if each row stood `factor` times."""
        kernels = self.kernels.scaled(factor)
        squared_weight = max(self.squared_weight * factor, SMALLEST_WEIGHT)
        return Summary(kernels, self.minimum, self.maximum, squared_weight)

    def reduced(
        self, limit: int, cost: MergeCost = "balanced", columns: Sequence[Column] = ()
    ) -> Summary:
        if len(self.kernels) > limit and _must_cross_seams(limit, columns):
            kernels = reduce_across_seams(self.kernels, limit, columns, cost)
            turned = unrolled(self.kernels, columns).means != self.kernels.means
            return replace(self, kernels=kernels).opened(turned.any(axis=0).tolist(), columns)
        kernels = reduce_kernels(self.kernels, limit, cost, columns)
        return Summary(kernels, self.minimum, self.maximum, self.squared_weight)

    def opened(self, crossed: Sequence[bool], columns: Sequence[Column]) -> Summary:
        """With the whole circle as the extremes of each column whose seam a kernel has crossed."""
        minimum, maximum = self.minimum.copy(), self.maximum.copy()
        for at, column in enumerate(columns):
            if column.period and crossed[at]:
                minimum[at], maximum[at] = whole_circle(column.period)
        return replace(self, minimum=minimum, maximum=maximum)

    def is_open(self, index: int, column: Column) -> bool:
        """Whether kernels may lie across the seam of this column."""
        extremes = self.minimum[index], self.maximum[index]
        return column.period is not None and extremes == whole_circle(column.period)

    def followed_by(
        self, later: Summary, limit: int, cost: MergeCost, columns: Sequence[Column]
    ) -> Summary:
        """Both, reduced. Rows that arrive sorted by a column will spread farther along it, so
        kernels are let grow in that direction rather than across it."""
        both = Summary.union([self, later])
        if len(both.kernels) <= limit:
            return both
        if _must_cross_seams(limit, columns):
            return both.reduced(limit, cost, columns)
        emphasis = emphasis_of((self.minimum, self.maximum), (later.minimum, later.maximum))
        return replace(both, kernels=reduce_kernels(both.kernels, limit, cost, columns, emphasis))


def emphasis_of(earlier: tuple[Floats, Floats], later: tuple[Floats, Floats]) -> Floats:
    """What to multiply each column's distances by, given the minima and maxima of both sides."""
    return np.where((later[0] >= earlier[1]) | (later[1] <= earlier[0]), _ADVANCING, 1.0)


def _must_cross_seams(limit: int, columns: Sequence[Column]) -> bool:
    """Whether the kernels may be too few for each side of each seam to have its own."""
    return limit < _ENOUGH_FOR_SEAMS and limit < 1 << sum(bool(c.period) for c in columns)
