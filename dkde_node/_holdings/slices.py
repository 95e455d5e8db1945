"""A stretch of time's rows, summarised, and how several such slices merge into one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from operator import is_
from threading import Lock
from typing import Generic, TypeVar

from dkde_node._density.kernels.sets import MergeCost
from dkde_node._density.kernels.summaries import NO_SUMMARIES, Summaries
from dkde_node._model.definition import Column
from dkde_node._protocol.fitting import Capacity
from dkde_node._protocol.settings import ProtocolSettings

_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True)
class Sizing:
    kernels: int
    cost: MergeCost
    capacity: Capacity = field(default_factory=Capacity)
    min_rows: int = 0  # that a kernel stands for

    @classmethod
    def of(cls, settings: ProtocolSettings) -> Sizing:
        min_rows = settings.min_rows or 0
        return cls(settings.stored_kernels, settings.merge_cost, settings.capacity, min_rows)

    def merged(self, parts: Sequence[Summaries], columns: Sequence[Column]) -> Summaries:
        """Label by label, the oldest part first."""
        most, cost = self.kernels, self.cost
        if _is_a_line(columns):
            return Summaries.union(parts).trimmed(most, cost, columns)
        whole = parts[0].trimmed(most, cost, columns) if parts else NO_SUMMARIES
        for part in parts[1:]:
            whole = whole.followed_by(part, most, cost, columns)
        return whole

    def grown(self, held: Summaries, new: Summaries, columns: Sequence[Column]) -> Summaries:
        """For a slice that will take more. A lone column's series merge only once they double."""
        if not _is_a_line(columns):
            return self.merged([held, new], columns)
        both = Summaries.union([held, new])
        return both.trimmed(self.kernels, self.cost, columns, slack=self.kernels - 1)


def _is_a_line(columns: Sequence[Column]) -> bool:
    """Then neither the order in which rows come nor their number makes a merge worse."""
    return len(columns) == 1 and columns[0].period is None


@dataclass(frozen=True, slots=True, eq=False)
class Slice:
    """Its times are on the node's own clock, and never overstate the rows' age."""

    number: int
    first_at: float
    last_at: float
    loaded: bool  # by `--load`, which replaces it at the next start
    summaries: Summaries
    keep_s: float = math.inf  # the window under which the rows were taken
    floor: float = 0.0  # and the `min_kernel_weight`
    # The Unix time of the last row, if the machine has been down since. Only the wall clock can
    # tell for how long, and it may be wrong.
    last_wall: float | None = None
    recorded: bool = False  # its rows go to the cluster through the history
    min_rows: int = 0  # it is made of atoms of so many rows

    @property
    def is_recordable(self) -> bool:
        return not (self.recorded or self.loaded or self.floor)

    @property
    def terms(self) -> tuple[object, ...]:
        return self.loaded, self.recorded, self.keep_s, self.floor, self.min_rows

    @property
    def count(self) -> float:
        return self.summaries.count

    def closed(self, sizing: Sizing, columns: Sequence[Column]) -> Slice:
        """As it is kept once it takes no more rows."""
        fewer = self.summaries.trimmed(sizing.kernels, sizing.cost, columns)
        return self if fewer is self.summaries else replace(self, summaries=fewer)

    def joined(self, later: Slice, sizing: Sizing, columns: Sequence[Column]) -> Slice:
        """One slice, under the safer terms of the two."""
        return Slice(
            self.number,
            min(self.first_at, later.first_at),
            max(self.last_at, later.last_at),
            later.loaded,
            sizing.grown(self.summaries, later.summaries, columns),
            max(self.keep_s, later.keep_s),
            max(self.floor, later.floor),
            later.last_wall,
            later.recorded,
            min(self.min_rows, later.min_rows),
        )


class Once(Generic[_Result]):
    """A result that is made once, on the first thread that needs it, and kept with its sources."""

    def __init__(
        self, slices: Sequence[Slice] = (), terms: object = None, result: _Result | None = None
    ) -> None:
        self._parts = [part.summaries for part in slices]
        self._terms = terms
        self._result = result
        self._lock = Lock()

    def is_of(self, slices: Sequence[Slice], terms: object = None) -> bool:
        parts = [part.summaries for part in slices]
        same = len(parts) == len(self._parts) and all(map(is_, parts, self._parts))
        return same and terms == self._terms

    def result(self, make: Callable[[list[Summaries]], _Result]) -> _Result:
        with self._lock:
            if self._result is None:
                self._result = make(self._parts)
            return self._result
