"""All that is kept of a set of rows: kernels, exact extremes and the effective sample size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dkde_node._density.columns.seams import turns, unrolled, whole_circle
from dkde_node._density.columns.units import to_kernel_space, wrapped
from dkde_node._density.kernels.reduction import reduce_across_seams, reduce_kernels
from dkde_node._density.kernels.sets import (
    BLANK_WEIGHT,
    SMALLEST_WEIGHT,
    Floats,
    Kernels,
    MergeCost,
)
from dkde_node._density.kernels.strata import strata_of
from dkde_node._density.kernels.summarising import summarise_rows
from dkde_node._model.definition import Column

TALLY = Column("gaps")  # whose only value is 0
_FEWEST_FOR_MARGINS = 16  # kernels
_ADVANCING = 0.7  # of distances in a column whose range is still growing
_ENOUGH_FOR_SEAMS = 16  # kernels, however many periodic columns there are


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """One or more rows of one stream and label. Summaries halve and add, as gossip needs."""

    kernels: Kernels  # in kernel space
    minimum: Floats  # (d,), in the columns' own units, so that it stays exact
    maximum: Floats
    squared_weight: float  # Σw² over the rows
    # For each column a summary of its own, or None if no row has a value there. Then one of
    # `TALLY`, which weighs the rows with gaps: `kernels` hold none of those. Or else nothing.
    margins: tuple[Summary | None, ...] = ()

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
        places = rows
        if any(column.period or column.scale == "log" for column in columns):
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
        joint = cls(kernels, by_column.min(axis=0), by_column.max(axis=0), squared)
        if len(rows) <= limit or not needs_margins(kernels, limit, cost):
            return joint
        alone = (by_column[:, at : at + 1] for at in range(len(columns)))
        pairs = zip(columns, alone, strict=True)
        margins = [cls.of_rows([column], own, weights, limit, cost) for column, own in pairs]
        return replace(joint, margins=(*margins, None))

    @classmethod
    def union(cls, parts: Sequence[Summary]) -> Summary:
        if len(parts) == 1:
            return parts[0]
        return cls(
            Kernels.union([part.kernels for part in parts]),
            np.minimum.reduce([part.minimum for part in parts]),
            np.maximum.reduce([part.maximum for part in parts]),
            sum(part.squared_weight for part in parts),
            _margins_of_all(parts) if any(part.margins for part in parts) else (),
        )

    def margin(self, index: int) -> Summary | None:
        """Of one column, or after the last of the rows with gaps."""
        if self.margins:
            return self.margins[index]
        if index == self.kernels.columns:
            return None
        extremes = self.minimum[[index]], self.maximum[[index]]
        return Summary(self.kernels.marginal([index]), *extremes, self.squared_weight)

    @property
    def gaps(self) -> float:
        """The weight of the rows that lack a value."""
        tally = self.margins[-1] if self.margins else None
        return tally.count if tally else 0.0

    @property
    def is_blank(self) -> bool:
        """Whether no row is complete."""
        return bool(self.gaps) and self.kernels.weight <= BLANK_WEIGHT

    @property
    def joint(self) -> Summary:
        """The complete rows alone, within the extremes of all."""
        if not self.margins:
            return self
        minimum, maximum = self.minimum.copy(), self.maximum.copy()
        for at, margin in enumerate(self.margins[:-1]):
            if margin is not None and self.gaps:
                minimum[at], maximum[at] = margin.minimum[0], margin.maximum[0]
        return Summary(self.kernels.without_blanks(), minimum, maximum, self.squared_weight)

    @property
    def count(self) -> float:
        """The total sample weight."""
        return self.kernels.weight + self.gaps

    @property
    def effective_size(self) -> float:
        """Kish's (Σw)²/Σw²: the number of rows when weights are equal. It sets the bandwidth."""
        weight = self.kernels.weight
        return max(1.0, weight * (weight / self.squared_weight))

    def scaled(self, factor: float) -> Summary:
        """As if each row stood `factor` times."""
        kernels = self.kernels.scaled(factor)
        squared_weight = max(self.squared_weight * factor, SMALLEST_WEIGHT)
        margins = tuple(margin and margin.scaled(factor) for margin in self.margins)
        return Summary(kernels, self.minimum, self.maximum, squared_weight, margins)

    def reduced(
        self, limit: int, cost: MergeCost = "balanced", columns: Sequence[Column] = ()
    ) -> Summary:
        joint = self.joint_reduced(limit, cost, columns)
        is_lossy = len(self.kernels) > limit and needs_margins(joint.kernels, limit, cost)
        if not (self.margins or is_lossy):
            return joint
        margins = (self.margin(at) for at in range(self.kernels.columns + 1))
        fewer = (m and m.reduced(limit, cost, columns[at : at + 1]) for at, m in enumerate(margins))
        return replace(joint, margins=tuple(fewer))

    def joint_reduced(self, limit: int, cost: MergeCost, columns: Sequence[Column]) -> Summary:
        """With no margins."""
        if len(self.kernels) > limit and _must_cross_seams(limit, columns):
            kernels = reduce_across_seams(self.kernels, limit, columns, cost)
            turned = unrolled(self.kernels, columns).means != self.kernels.means
            fewer = replace(self, kernels=kernels, margins=())
            return fewer.opened(turned.any(axis=0).tolist(), columns)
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
        """Both, with the joint kernels reduced. Rows that arrive sorted by a column will spread
        farther along it, so kernels are let grow in that direction rather than across it."""
        both = Summary.union([self, later])
        if len(both.kernels) <= limit:
            return both
        if _must_cross_seams(limit, columns):
            return both.joint_reduced(limit, cost, columns)
        emphasis = emphasis_of((self.minimum, self.maximum), (later.minimum, later.maximum))
        return replace(both, kernels=reduce_kernels(both.kernels, limit, cost, columns, emphasis))


def needs_margins(reduced: Kernels, limit: int, cost: MergeCost) -> bool:
    """Two continuous columns are told well enough by their joint kernels."""
    if reduced.columns == 1 or limit < _FEWEST_FOR_MARGINS or cost != "balanced":
        return False
    return reduced.columns > 2 or strata_of(reduced, limit) is not None


def _margins_of_all(parts: Sequence[Summary]) -> tuple[Summary | None, ...]:
    by_column = ([part.margin(at) for part in parts] for at in range(parts[0].kernels.columns + 1))
    present = ([margin for margin in own if margin is not None] for own in by_column)
    return tuple(Summary.union(own) if own else None for own in present)


def emphasis_of(earlier: tuple[Floats, Floats], later: tuple[Floats, Floats]) -> Floats:
    """What to multiply each column's distances by, given the minima and maxima of both sides."""
    return np.where((later[0] >= earlier[1]) | (later[1] <= earlier[0]), _ADVANCING, 1.0)


def _must_cross_seams(limit: int, columns: Sequence[Column]) -> bool:
    """Whether the kernels may be too few for each side of each seam to have its own."""
    return limit < _ENOUGH_FOR_SEAMS and limit < 1 << sum(bool(c.period) for c in columns)
