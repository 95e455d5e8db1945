"""One stream's data on this node: a few time slices of summaries, never the rows.

A slice takes rows for a tenth of the window, and goes a whole window after its last row. So a row
stays for 1 to 1.1 windows, and memory does not grow with the rows seen.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from dkde_node import _limits as limits
from dkde_node._density.kernels.coarsening import coarsen
from dkde_node._density.kernels.sets import MergeCost
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Definition
from dkde_node._model.names import Label
from dkde_node._protocol.streams import SharedStream

Summaries = Mapping[Label, Summary]

_MOST_SLICES = 2 * limits.WINDOW_SLICES  # reached only after the window was lengthened


@dataclass(frozen=True, slots=True)
class Sizing:
    kernels: int
    cost: MergeCost


@dataclass(frozen=True, slots=True, eq=False)
class Slice:
    number: int
    first_at: float
    last_at: float
    loaded: bool  # by `--load`, which replaces it at the next start
    summaries: Summaries


@dataclass(frozen=True, eq=False)
class LocalStream:
    name: str
    definition: Definition
    sizing: Sizing
    revision: int = 0  # 0 until somebody defines the stream; then the highest one spreads
    explicit: bool = False  # defined on this node, so no peer's definition replaces it
    created_at: float = -math.inf
    slices: tuple[Slice, ...] = ()
    # All slices but the last, merged ahead of time, so that a round starts without delay.
    earlier: Summaries = field(default_factory=dict)

    @cached_property
    def summaries(self) -> Summaries:
        return self._merged([self.earlier, *(s.summaries for s in self.slices[-1:])])

    @cached_property
    def shared(self) -> SharedStream:
        """As the stream may leave the node, by gossip or in an answer."""
        summaries, least = self.summaries, self.definition.min_kernel_weight
        if least:
            columns = self.definition.columns
            coarse = {label: coarsen(s, columns, least) for label, s in summaries.items()}
            summaries = {label: s for label, s in coarse.items() if s is not None}
        return SharedStream(self.name, self.definition, self.revision, summaries)

    @property
    def declaration(self) -> SharedStream:
        return SharedStream(self.name, self.definition, self.revision, {})

    @cached_property
    def labels(self) -> frozenset[Label]:
        return frozenset(self.earlier).union(*(s.summaries for s in self.slices[-1:]))

    @property
    def count(self) -> float:
        return sum(summary.count for s in self.slices for summary in s.summaries.values())

    @cached_property
    def expires_at(self) -> float:
        """When the next slice goes."""
        oldest = min((s.last_at for s in self.slices), default=math.inf)
        return oldest + (self.definition.window_s or math.inf)

    def at(self, now: float) -> LocalStream:
        """Without the slices that have left the window."""
        if now < self.expires_at:
            return self
        window_s = self.definition.window_s or math.inf
        return self.with_slices(s for s in self.slices if now < s.last_at + window_s)

    def with_slices(self, slices: Iterable[Slice]) -> LocalStream:
        kept = tuple(slices)
        return replace(self, slices=kept, earlier=self._merged(s.summaries for s in kept[:-1]))

    def without_loaded(self) -> LocalStream:
        return self.with_slices(part for part in self.slices if not part.loaded)

    def plus(self, summaries: Summaries, now: float, *, loaded: bool = False) -> LocalStream:
        last = self.slices[-1] if self.slices else None
        if last is not None and self._takes_more(last, now, loaded):
            merged = self._merged([last.summaries, summaries])
            grown = replace(last, last_at=now, summaries=merged)
            return replace(self, slices=(*self.slices[:-1], grown))
        new = Slice(last.number + 1 if last else 0, now, now, loaded, summaries)
        return replace(self, slices=(*self.slices, new), earlier=self.summaries)

    def _takes_more(self, last: Slice, now: float, loaded: bool) -> bool:
        span_s = (self.definition.window_s or math.inf) / limits.WINDOW_SLICES
        still_open = now < last.first_at + span_s or len(self.slices) >= _MOST_SLICES
        return last.loaded == loaded and still_open

    def _merged(self, parts: Iterable[Summaries]) -> Summaries:
        most, cost, columns = self.sizing.kernels, self.sizing.cost, self.definition.columns
        whole: dict[Label, Summary] = {}
        for part in parts:
            for label, summary in part.items():
                if label in whole:
                    whole[label] = whole[label].followed_by(summary, most, cost, columns)
                else:
                    fits = len(summary.kernels) <= most
                    whole[label] = summary if fits else summary.reduced(most, cost, columns)
        return whole
