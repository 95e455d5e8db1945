"""A summary with a bandwidth rule: everything that queries derive from them, each made once.

There are two sides. `data` is unsmoothed, and gives quantiles. `smoothed` gives the density.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.bandwidth.adaptive import Adapted, adapt
from dkde_node._density.bandwidth.choosing import Bandwidth, choose_bandwidth
from dkde_node._density.columns.folding import Range
from dkde_node._density.columns.seams import Arc, arc_across
from dkde_node._density.density import LARGEST_LOG, Density, own_bounds, to_places
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries.box import box_probability, folded_probability, wrapped_probability
from dkde_node._density.queries.calibration import Calibration
from dkde_node._density.queries.conditioning import conditioned
from dkde_node._density.queries.like_the_data import (
    corrected_box,
    rows_like,
)
from dkde_node._density.queries.quantile_table import QuantileTable
from dkde_node._density.queries.smooth_cdf import SmoothCdf
from dkde_node._density.queries.subsets import Kept, Subsets
from dkde_node._density.queries.tail import Tail
from dkde_node._density.sparse.of_mixture import SparseModel
from dkde_node._errors import InputError, LimitError, NoDataError
from dkde_node._model.definition import BandwidthRule, Column

Rule = BandwidthRule | float | tuple[float, ...]

_ENDLESS = Range()


class Kde:
    def __init__(
        self, summary: Summary, columns: Sequence[Column], rule: Rule, count: float | None = None
    ) -> None:
        if isinstance(rule, tuple):
            choose_bandwidth(summary.kernels, 1, rule)  # refuses a wrong number of values
        self.whole = summary  # with its margins
        self.summary, self.columns, self.rule = summary.joint, tuple(columns), rule
        self.warnings: tuple[str, ...] = ()  # for every answer
        self.is_picked = False  # whether its rows are those on a given value
        self._calibrations: dict[int, Calibration] = {}
        self.count = summary.count if count is None else count
        self.names = [column.name for column in columns]
        self.tables: dict[int, QuantileTable] = {}
        self._smooth_cdfs: dict[int, SmoothCdf] = {}
        self._subset_tails: dict[Kept, Tail] = {}

    @cached_property
    def bandwidth(self) -> Bandwidth:
        return choose_bandwidth(self._complete, self._rows, self.rule, self.columns)

    @cached_property
    def adapted(self) -> Adapted | None:
        """The smoothed side, if each kernel has a bandwidth of its own."""
        if self.rule != "adaptive":
            return None
        return adapt(self.summary.kernels, self._rows, self.bandwidth, self.columns)

    @property
    def widths(self) -> Floats:
        """The bandwidth as one standard deviation for each column."""
        return self.adapted.widths if self.adapted else np.sqrt(np.diag(self.bandwidth.matrix))

    @property
    def data(self) -> Kernels:
        return self._complete

    @property
    def _complete(self) -> Kernels:
        if self.whole.is_blank:
            raise NoDataError(
                "no row has a value in every column, so there is no joint density; ask for the "
                "quantiles or the cdf of one column"
            )
        return self.summary.kernels

    def margin(self, index: int) -> Summary:
        """All the values of one column."""
        found = self.whole.margin(index)
        if found is None:
            raise NoDataError(f"no row has a value in column {self.names[index]!r}")
        return found

    @property
    def caveats(self) -> tuple[str, ...]:
        """For an answer that rests on the joint kernels."""
        if not (gaps := self.whole.gaps):
            return self.warnings
        text = (
            f"{gaps:,.0f} of {self.whole.count:,.0f} rows have gaps. They count in each column's "
            "own figures, but densities, boxes and conditions use only the complete rows"
        )
        return *self.warnings, text

    def count_in(self, index: int) -> float:
        return self.margin(index).count if self.whole.gaps else self.count

    def calibration(self, index: int) -> Calibration | None:
        if not self._has_margins or self.columns[index].period:
            return None
        if index not in self._calibrations:
            sides = self.data.marginal([index]), self.margin(index).kernels
            self._calibrations[index] = Calibration(*sides, self.table(index), self.columns[index])
        return self._calibrations[index]

    @property
    def _has_margins(self) -> bool:
        return bool(self.whole.margins)

    def rows_like_the_data(self, count: int, rng: np.random.Generator) -> Floats:
        if len(self.columns) == 1:
            kernels = self.data
            if kernels.covariances.any():
                return self.table(0).quantile(rng.random(count))[:, None]
        summary = replace(self.summary, kernels=self.data)
        return rows_like(summary, self.columns, self.calibration, count, rng)

    @cached_property
    def ranges(self) -> list[Range]:
        return list(map(Range.of, self.columns))

    @cached_property
    def smoothed(self) -> Kernels:
        return self.adapted.kernels if self.adapted else self.data.widened(self.bandwidth.matrix)

    @cached_property
    def density(self) -> Density:
        return Density(self.smoothed, self.columns)

    @property
    def has_density(self) -> bool:
        """Whether `density` has been made already."""
        return "density" in self.__dict__

    @cached_property
    def tail(self) -> Tail:
        return self._new_tail(tuple(range(len(self.columns))), self.density)

    @property
    def subsets(self) -> Subsets:
        return Subsets(self.density, self._tail_in, self._subset_tails)

    @property
    def support(self) -> float | None:
        """About how many rows a condition leaves; None without one."""
        return self.summary.effective_size if self.is_picked else None

    @property
    def unreduced(self) -> Kde:
        """What this would be without `kernels`."""
        return self

    @cached_property
    def mean(self) -> list[float]:
        """In own units. It is exact on a plain column, and circular on a periodic one."""
        if self.whole.gaps:
            alone = zip(self.whole.margins, self.columns, strict=False)
            return [
                Kde(own, [column], "auto").mean[0] if own else math.nan for own, column in alone
            ]
        data = self.data
        weights, means = data.weights / data.weight, data.moments()[0]
        for at, column in enumerate(self.columns):
            centres, variances = data.means[:, at], data.covariances[:, at, at]
            if column.period:
                turn = 2 * math.pi / column.period
                pull = weights @ np.exp(1j * turn * centres - turn**2 * variances / 2)
                means[at] = round(float(np.angle(pull)) / (2 * math.pi), 14) % 1 * column.period
                continue
            if column.scale == "log":
                means[at] = weights @ np.exp(np.minimum(centres + variances / 2, LARGEST_LOG))
            means[at] = np.clip(means[at], self.summary.minimum[at], self.summary.maximum[at])
        return list(map(float, means))

    def export(self) -> tuple[Kernels, Floats]:
        """Kernels, and the matrix that widens them into the density."""
        if self.adapted:
            return self.smoothed, np.zeros_like(self.bandwidth.matrix)
        return self.data, self.bandwidth.matrix

    def fit(self, smooth: bool) -> SparseModel | None:
        """The sparse model that stands in for the density, or for the data, if one does."""
        return None

    def index(self, name: str | None) -> int:
        """The place of a column, whose name may be left out if it is the only one."""
        if name in self.names:
            return self.names.index(name)
        if name is None and len(self.names) == 1:
            return 0
        cause = "`column` is missing" if name is None else f"unknown column {name[:80]!r}"
        raise InputError(f"{cause}; choose from {', '.join(map(repr, self.names))}")

    def table(self, index: int) -> QuantileTable:
        found = self.tables.get(index)  # another thread may empty `tables` at any time
        if found is None and self._has_margins:
            alone = Kde(self.margin(index), [self.columns[index]], "auto")
            found = self.tables[index] = alone.table(0)
        if found is None:
            extremes = self.summary.minimum[index], self.summary.maximum[index]
            found = self.tables[index] = QuantileTable(
                self.data.marginal([index]),
                self.columns[index],
                extremes,
                self._rows,
                self.arc(index),
            )
        return found

    def arc(self, index: int) -> Arc | None:
        """Where a periodic column's rows lie, if a kernel of `data` may lie across its seam."""
        return (-math.inf, math.inf) if self.summary.is_open(index, self.columns[index]) else None

    def arc_when_moved(self, index: int) -> Arc | None:
        """Likewise for kernels that merging or a condition has made from those."""
        column = self.columns[index]
        if column.period is None:
            return None
        return self.arc(index) or arc_across(self.data.marginal([index]), column)

    def alone(self, index: int) -> Kde:
        """Of one column's own rows, which are more than the complete ones if there are gaps."""
        rule = self.rule[index % len(self.rule)] if isinstance(self.rule, tuple) else self.rule
        return Kde(self.margin(index), [self.columns[index]], rule)

    def distribution(self, index: int, smooth: bool) -> QuantileTable | SmoothCdf:
        if not smooth:
            return self.table(index)
        if index not in self._smooth_cdfs and self.whole.gaps and self._has_margins:
            self._smooth_cdfs[index] = SmoothCdf(self.alone(index).smoothed, self.columns[index])
        if index not in self._smooth_cdfs:
            kernels = self.smoothed.marginal([index]) if self.columns[1:] else self.smoothed
            self._smooth_cdfs[index] = SmoothCdf(kernels, self.columns[index])
        return self._smooth_cdfs[index]

    def probability(self, lower: Floats, upper: Floats, smooth: bool) -> float:
        """Of a closed box in own units. A periodic column's arc may pass through 0."""
        pieces = list(map(_intervals, self.columns, lower, upper))
        if sum(len(piece) > 1 for piece in pieces) > limits.MAX_WRAPPED_ARCS:
            raise LimitError(
                f"the box passes through 0 in more than {limits.MAX_WRAPPED_ARCS} periodic "
                "columns; ask for it in parts"
            )
        boxes = (np.array(box).T for box in product(*pieces))
        return min(1.0, sum(self._box_within_ends(box[0], box[1], smooth) for box in boxes))

    def box(self, lower: Floats, upper: Floats, smooth: bool) -> float:
        """The kernels' weight in a closed box, with no regard to the extremes."""
        cut = np.flatnonzero((lower > -np.inf) | (upper < np.inf)).tolist()
        if not cut:
            return 1.0
        if len(cut) == 1 and not smooth:
            return self.table(cut[0]).between(lower[cut[0]], upper[cut[0]])
        low, high = lower[cut], upper[cut]
        for place, at in enumerate(cut):
            if self.columns[at].scale == "log":
                low[place], high[place] = to_places(
                    self.columns[at], np.array([lower[at], upper[at]])
                )
        if smooth and any(self.ranges[at] != _ENDLESS for at in cut):
            return folded_probability(self.density.marginal(cut), low, high)
        kernels = (self.smoothed if smooth else self.data).marginal(cut)
        kernels = Kernels(kernels.weights / kernels.weight, kernels.means, kernels.covariances)
        if any(arcs := [self.arc(at) for at in cut]):
            spans = [
                self.ranges[at] if arc else _ENDLESS for at, arc in zip(cut, arcs, strict=True)
            ]
            return wrapped_probability(kernels, spans, low, high)
        if not smooth and any(found := list(map(self.calibration, cut))):
            return corrected_box(kernels, found, (lower[cut], upper[cut]), (low, high))
        return box_probability(kernels, low, high)

    def smoothed_at(self, places: Mapping[int, float]) -> Kernels:
        """The smoothed kernels of the other columns, where some are at these places."""
        return conditioned(self.smoothed, self.ranges, places)

    @property
    def _rows(self) -> float:
        return self.summary.effective_size

    def _tail_in(self, kept: Kept, density: Density) -> Tail:
        """Like `tail`, for the density's marginal in some columns."""
        return self.tail if len(kept) == len(self.columns) else self._new_tail(kept, density)

    def _new_tail(self, kept: Kept, density: Density) -> Tail:
        matrix = self.bandwidth.matrix[np.ix_(kept, kept)]
        added = self.adapted.marginal(kept) if self.adapted else matrix
        return Tail.of_data(density, self.data.marginal(kept), self._rows, added)

    def _box_within_ends(self, lower: Floats, upper: Floats, smooth: bool) -> float:
        least, most = self.summary.minimum, self.summary.maximum
        if smooth:
            least, most = np.array([own_bounds(column) for column in self.columns]).T
        if (lower > most).any() or (upper < least).any():
            return 0.0
        lower, upper = (
            np.where(lower > least, lower, -np.inf),
            np.where(upper < most, upper, np.inf),
        )
        if smooth and (lower == upper).any():
            return 0.0
        return self.box(lower, upper, smooth)


def _intervals(column: Column, lower: float, upper: float) -> list[tuple[float, float]]:
    period = column.period
    if period is None:
        if lower > upper:
            raise InputError(f"`lower` is above `upper` in column {column.name!r}; swap them")
        return [(lower, upper)]
    lower, upper = (0 if math.isinf(lower) else lower), (period if math.isinf(upper) else upper)
    if upper - lower >= period:
        return [(-math.inf, math.inf)]
    lower, upper = lower % period, upper % period
    return [(lower, upper)] if lower <= upper else [(lower, math.inf), (-math.inf, upper)]
