"""One stream's time slices, as queries pick and join them."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from dkde_node._api.answers.memory import Memory
from dkde_node._api.answers.subject import QueriedStream, Span, Where, matches
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._errors import InputError
from dkde_node._model.definition import Definition
from dkde_node._model.series import SeriesKey
from dkde_node._protocol.history.packed import Grouping, Packed, by_series, joined
from dkde_node._protocol.history.parts import kernels_for

_KERNELS = 256  # of a series, over any span
_KEPT_STREAMS = 6
_SLICES_IN_A_SUM = 6


class Slices:
    """Stretches of time that do not overlap, each with its parts. It never changes."""

    def __init__(
        self,
        name: str,
        definition: Definition,
        parts: Iterable[tuple[float, float, Packed]],
        memory: Memory,
    ) -> None:
        self.name, self.definition, self.memory = name, definition, memory
        self.starts: list[float] = []
        self.ends: list[float] = []
        self.packs: list[list[Packed]] = []
        for start, end, packed in sorted(parts, key=lambda part: (part[0], -part[1], part[2].mark)):
            if not self.ends or start >= self.ends[-1]:
                self.starts.append(start)
                self.ends.append(end)
                self.packs.append([])
            self.ends[-1] = max(self.ends[-1], end)
            self.packs[-1].append(packed)
        self.queried: dict[tuple[range, Where], QueriedStream] = {}

    def within(self, span: Span) -> range:
        return range(bisect_right(self.ends, span.start), bisect_left(self.starts, span.end))

    def stream(self, places: range, where: Where) -> QueriedStream:
        found = self.queried.get((places, where))
        if found is None:
            is_part = bool(where or self.packs)
            found = QueriedStream(
                self.name, self.definition, lambda: self._joined(places, where), is_part
            )
            self.queried = dict([*self.queried.items(), ((places, where), found)][-_KEPT_STREAMS:])
        return found

    def _joined(self, places: range, where: Where) -> Summaries:
        def chosen(key: SeriesKey) -> str | None:
            return by_series(key) if matches(key, where) else None

        items = ((packed, "") for packed in self._summed(places, may_add=not where))
        return joined(items, chosen, self.definition.columns, _KERNELS)

    def _summed(self, places: range, may_add: bool) -> Iterator[Packed]:
        """Aligned runs of slices are added up once, since the next round has most of them too."""

        def run_of(at: int) -> tuple[float, float]:
            width = round(self.ends[at] - self.starts[at], 3) or 1.0
            return width, self.starts[at] // (_SLICES_IN_A_SUM * width)

        for _, run in groupby(places, run_of):
            own = list(run)
            packs = [packed for at in own for packed in self.packs[at]]
            key = tuple(packed.mark for packed in packs), self.definition.columns
            found = self.memory.get(key)
            is_closed = own[0] > places[0] and own[-1] < places[-1]
            if found is None and may_add and is_closed and len(packs) > 2:
                items = [(packed, "") for packed in packs]
                kernels = kernels_for(max(len(packed.keys) for packed in packs))
                whole = joined(items, by_series, self.definition.columns, kernels)
                found = Packed.of(whole, self.definition)
                self.memory.put(key, found, found.size_bytes)
            yield from packs if found is None else [found]


class Past:
    """The slices as they stand at one moment."""

    def __init__(self, slices: Slices, now: float, reach_s: float) -> None:
        self.memory = slices.memory
        self._slices, self._now, self._reach_s = slices, now, reach_s

    def span(self, last: float | None, ago: float) -> Span:
        """Widened to whole slices."""
        slices = self._slices
        if ago >= self._reach_s:
            raise InputError(
                f"`ago` is {ago:g} s, but this scope of stream {slices.name!r} reaches back only "
                f"{self._reach_s:g} s"
            )
        length_s = last or slices.definition.window_s or self._reach_s
        start, end = self._now - min(ago + length_s, self._reach_s), self._now - ago
        at = bisect_left(slices.starts, end) - 1
        return Span(
            self._down(start), min(max(end, slices.ends[at]), self._now) if at >= 0 else end
        )

    def steps(self, span: Span, step_s: float) -> list[Span]:
        """At whole multiples of the step. One that would cut a slice moves back to its start."""
        turns = range(math.floor(span.start / step_s) + 1, math.ceil(span.end / step_s))
        edges = {span.start, span.end, *(self._down(round(turn * step_s, 3)) for turn in turns)}
        return [
            Span(*pair)
            for pair in pairwise(sorted(e for e in edges if span.start <= e <= span.end))
        ]

    def stream(self, span: Span, where: Where) -> QueriedStream:
        return self._slices.stream(self._slices.within(span), where)

    def keys(self, span: Span) -> Iterable[SeriesKey]:
        return set().union(*{id(packed.keys): packed.keys for packed in self._packs(span)}.values())

    def count(self, span: Span) -> float:
        return sum(packed.count for packed in self._packs(span))

    def marks(self, span: Span) -> tuple[int, ...]:
        return tuple([packed.mark for packed in self._packs(span)])

    def by_span(self, spans: Sequence[Span], group_of: Grouping) -> Summaries:
        items = (
            (packed, f"{at} ") for at, span in enumerate(spans) for packed in self._packs(span)
        )
        return joined(items, group_of, self._slices.definition.columns, _KERNELS)

    def _packs(self, span: Span) -> list[Packed]:
        return [packed for at in self._slices.within(span) for packed in self._slices.packs[at]]

    def _down(self, time: float) -> float:
        at = bisect_right(self._slices.starts, time) - 1
        return self._slices.starts[at] if at >= 0 and time < self._slices.ends[at] else time
