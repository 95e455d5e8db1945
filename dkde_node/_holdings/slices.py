"""A stretch of time's rows, summarised, and how several such slices merge into one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import is_
from threading import Lock

from dkde_node._density.kernels.sets import MergeCost
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column
from dkde_node._model.names import Label
from dkde_node._protocol.fitting import Capacity
from dkde_node._protocol.settings import ProtocolSettings

Summaries = Mapping[Label, Summary]


@dataclass(frozen=True, slots=True)
class Sizing:
    kernels: int
    cost: MergeCost
    capacity: Capacity = field(default_factory=Capacity)

    @classmethod
    def of(cls, settings: ProtocolSettings) -> Sizing:
        return cls(settings.stored_kernels, settings.merge_cost, settings.capacity)

    def merged(self, parts: Iterable[Summaries], columns: Sequence[Column]) -> Summaries:
        """Label by label, the oldest part first."""
        most, cost = self.kernels, self.cost
        whole: dict[Label, Summary] = {}
        for part in parts:
            for label, summary in part.items():
                if label in whole:
                    whole[label] = whole[label].followed_by(summary, most, cost, columns)
                else:
                    fits = len(summary.kernels) <= most
                    whole[label] = summary if fits else summary.reduced(most, cost, columns)
        return whole


@dataclass(frozen=True, eq=False)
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

    @cached_property
    def count(self) -> float:
        return sum(summary.count for summary in self.summaries.values())

    def joined(self, later: Slice, sizing: Sizing, columns: Sequence[Column]) -> Slice:
        """One slice, under the safer terms of the two."""
        return replace(
            later,
            number=self.number,
            first_at=self.first_at,
            summaries=sizing.merged([self.summaries, later.summaries], columns),
            keep_s=max(self.keep_s, later.keep_s),
            floor=max(self.floor, later.floor),
        )


class Merger:
    """Merges some slices once, on the first thread that needs the result."""

    def __init__(self, slices: Sequence[Slice] = (), result: Summaries | None = None) -> None:
        self._parts = [part.summaries for part in slices]
        self._result = result
        self._lock = Lock()

    def is_of(self, slices: Sequence[Slice]) -> bool:
        parts = [part.summaries for part in slices]
        return len(parts) == len(self._parts) and all(map(is_, parts, self._parts))

    def result(self, sizing: Sizing, columns: Sequence[Column]) -> Summaries:
        with self._lock:
            if self._result is None:
                self._result = sizing.merged(self._parts, columns)
            return self._result
