"""A `Kde` of the other columns, where some have given values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from dkde_node._density.bandwidth.choosing import Bandwidth
from dkde_node._density.columns.seams import Arc
from dkde_node._density.density import Density, own_bounds, to_places
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries.calibration import Calibration
from dkde_node._density.queries.conditioning import explained, traced
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.like_the_data import (
    is_repeated,
    reaching,
    repeated_places,
    reshaped,
    rows_on,
    shared_part,
)
from dkde_node._density.queries.quantile_table import QuantileTable
from dkde_node._density.queries.subsets import Kept
from dkde_node._density.queries.support import support_at
from dkde_node._density.queries.tail import Tail
from dkde_node._density.sparse.of_mixture import SparseModel
from dkde_node._errors import InputError

_MOSTLY_SHARED = 0.2


def given(whole: Kde, values: Mapping[str, float]) -> Kde:
    """A repeated value picks just its rows. Any other needs the bandwidth."""
    for name, value in values.items() if len(values) < len(whole.columns) else ():
        if (picked := _on_value(whole, whole.index(name), value)) is not None:
            rest = {other: own for other, own in values.items() if other != name}
            return given(picked, rest) if rest else picked
    return _Conditional(whole, values)


def _on_value(whole: Kde, at: int, value: float) -> Kde | None:
    column = whole.columns[at]
    place = float(to_places(column, np.array(value % column.period if column.period else value)))
    if whole.data is not whole.summary.kernels or not is_repeated(whole.margin(at), place):
        return None
    if (rows := rows_on(whole.summary, whole.columns, whole.calibration, at, place)) is None:
        return None
    rule = whole.rule
    rule = rule[:at] + rule[at + 1 :] if isinstance(rule, tuple) and rule[1:] else rule
    picked = Kde(rows, whole.columns[:at] + whole.columns[at + 1 :], rule, whole.count)
    picked.warnings, picked.is_picked = whole.caveats, True
    if shared_part(whole.data, whole.margin(at), at, place) > _MOSTLY_SHARED:
        picked.warnings += (
            "the stream has too many combinations of codes to keep the rows with "
            f"{column.name}={value:g} apart, so this is approximate, the more so the rarer "
            "they are; make that column a tag or the label",
        )
    return picked


class _Conditional(Kde):
    """The columns that are not given. Even the data side needs smoothing in those that are."""

    def __init__(self, whole: Kde, values: Mapping[str, float]) -> None:
        self._whole, self._values = whole, values
        self._places: dict[int, float] = {}
        for name, value in values.items():
            at = whole.index(name)
            low, high = own_bounds(whole.columns[at])
            if not low <= value <= high:
                raise InputError(f"given.{name}={value:g} is outside the bounds of that column")
            self._places[at] = float(to_places(whole.columns[at], np.array(value)))
        rest = [at for at in range(len(whole.columns)) if at not in self._places]
        if not rest:
            raise InputError("every column is given; leave at least one to ask about")
        matrix, summary = whole.bandwidth.matrix, whole.summary
        # The bandwidth tilts each kernel along the columns' trend, but a flag of 0 must stay 0.
        self._rest, self._repeated = rest, [repeated_places(whole.margin(at)) for at in rest]
        tilts = np.ones_like(whole.data.means)
        for at, places in zip(rest, self._repeated, strict=True):
            tilts[reaching(whole.data, at, places), at] = 0
        added = explained(matrix, list(self._places)) * tilts[:, :, None] * tilts[:, None, :]
        data, self._owners = traced(whole.data.widened(added), whole.ranges, self._places)
        # Rounding leaves a trace of the bandwidth on exact rows.
        spread = data.covariances.diagonal(axis1=1, axis2=2) > 1e-12 * np.diag(matrix)[rest]
        data = replace(data, covariances=data.covariances * spread[:, :, None] * spread[:, None, :])
        extremes = summary.minimum[rest], summary.maximum[rest]
        sliced = Summary(data.scaled(summary.count), *extremes, summary.squared_weight)
        super().__init__(sliced, [whole.columns[at] for at in rest], "auto", whole.count)
        self.warnings = whole.caveats
        floored = tuple(rest.index(at) for at in whole.bandwidth.floored if at in rest)
        self.bandwidth = Bandwidth(matrix[np.ix_(rest, rest)], whole.bandwidth.rule, floored)

    @property
    def widths(self) -> Floats:
        return np.delete(self._whole.widths, list(self._places))

    @cached_property
    def smoothed(self) -> Kernels:
        return self._whole.smoothed_at(self._places)

    def _new_tail(self, kept: Kept, density: Density) -> Tail:
        return Tail.of_density(density)

    @cached_property
    def support(self) -> float:
        whole = self._whole.unreduced
        rows = whole.summary.effective_size
        return support_at(whole.data, whole.bandwidth.matrix, rows, whole.ranges, self._places)

    @property
    def unreduced(self) -> Kde:
        whole = self._whole.unreduced
        return self if whole is self._whole else given(whole, self._values)

    def export(self) -> tuple[Kernels, Floats]:
        return self.smoothed, np.zeros_like(self.bandwidth.matrix)

    def arc(self, index: int) -> Arc | None:
        return self._whole.arc_when_moved(self._whole.index(self.names[index]))

    def fit(self, smooth: bool) -> SparseModel | None:
        return self._whole.fit(smooth)

    def table(self, index: int) -> QuantileTable:
        if not len(repeated := self._repeated[index]):
            return super().table(index)
        if (found := self.tables.get(index)) is None:
            extremes = self.summary.minimum[index], self.summary.maximum[index]
            found = self.tables[index] = QuantileTable(
                self._column(index), self.columns[index], extremes, 1, self.arc(index), repeated
            )
        return found

    def calibration(self, index: int) -> Calibration | None:
        if index not in self._calibrations and self._calibration_before(index):
            sides = self.data.marginal([index]), self._column(index)
            self._calibrations[index] = Calibration(*sides, self.table(index), self.columns[index])
        return self._calibrations.get(index)

    def _calibration_before(self, index: int) -> Calibration | None:
        """The whole's, for a column with repeated values: a joint kernel may span several."""
        whole = self._whole
        is_needed = len(self._repeated[index]) and whole.data is whole.summary.kernels
        return whole.calibration(self._rest[index]) if is_needed else None

    def _column(self, index: int) -> Kernels:
        own = self.data.marginal([index])
        if (found := self._calibration_before(index)) is None:
            return own
        return reshaped(own, self._owners, self._whole.data.marginal([self._rest[index]]), found)

    @property
    def _rows(self) -> float:
        return 1.0  # the weights now tell nearness, so a heavy kernel is no repeated value
