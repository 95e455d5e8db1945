"""One stream's data on this node: a few time slices of summaries, never the rows.

A slice takes rows for a tenth of the window, and leaves the answers a whole window after its last
row. So a row counts for 1 to 1.1 windows, and memory does not grow with the rows seen.

Rows keep the terms under which they were taken. A peer's shorter window, or a wall clock that has
run ahead, takes them out of the answers, but they are deleted only when the node has itself seen
their own window pass. Nor does a peer lower their floor. Only `defining.define` sets new terms.

Under `--min-rows`, a slice that was filled without it, or under a lower one, is kept and not shown.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

from dkde_node import _limits as limits
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._holdings.releasing import released
from dkde_node._holdings.site.backlog import Backlog
from dkde_node._holdings.slices import Once, Sizing, Slice
from dkde_node._model.definition import Definition
from dkde_node._model.names import Label
from dkde_node._model.series import SeriesKey, label_of
from dkde_node._protocol.streams import SharedStream

_MOST_SLICES = 2 * limits.WINDOW_SLICES  # reached only after the window was changed


@dataclass(frozen=True, eq=False)
class LocalStream:
    name: str
    definition: Definition
    sizing: Sizing
    revision: int = 0  # 0 until somebody defines the stream; then the highest one spreads
    explicit: bool = False  # defined on this node, so no peer's definition replaces it
    created_at: float = -math.inf
    handed_floor: float = 0.0  # of rows that were just dropped, for those that replace them
    slices: tuple[Slice, ...] = ()  # all that are held, the oldest first
    as_of: float = -math.inf  # the time for which `current` holds
    wall_offset_s: float = 0.0  # the wall clock less the node's own
    # Of the current slices but the last, so that new rows cost one merge and not ten.
    earlier: Once[Summaries] = field(default_factory=Once)
    # It outlasts any change that leaves the rows and the definition alone. A round tells by its
    # identity that the stream has no news.
    release: Once[SharedStream] = field(default_factory=Once)
    beside_history: Once[SharedStream] = field(default_factory=Once)  # likewise
    backlogs: Mapping[bool, Backlog] = field(default_factory=dict)  # by whether they were loaded

    def __post_init__(self) -> None:
        if self.definition.site_min_rows:  # a peer's mark is not this node's
            object.__setattr__(self, "definition", self.definition.marked(None))
        current = self.current
        if not self.earlier.is_of(current[:-1]):
            object.__setattr__(self, "earlier", Once(current[:-1]))
        terms = self.name, self.definition, self.revision, [part.floor for part in current]
        if not self.release.is_of(current, terms):
            object.__setattr__(self, "release", Once(current, terms))
        if self.definition.keeps_history:
            rest = [part for part in current if not part.recorded]
            terms = *terms[:3], [part.floor for part in rest]
            if not self.beside_history.is_of(rest, terms):
                object.__setattr__(self, "beside_history", Once(rest, terms))

    @property
    def window_s(self) -> float:
        return self.definition.span_s

    @property
    def defined_floor(self) -> float:
        return self.definition.min_kernel_weight or 0.0

    @property
    def floor(self) -> float:
        return max([self.defined_floor, *(part.floor for part in self.current)])

    @cached_property
    def current(self) -> tuple[Slice, ...]:
        """The slices that are in the window."""
        return tuple(filter(self._is_current, self.slices))

    @cached_property
    def series(self) -> frozenset[SeriesKey]:
        return frozenset().union(*(part.summaries.labels for part in self.current))

    @cached_property
    def labels(self) -> frozenset[Label]:
        return frozenset(map(label_of, self.series)) if self.definition.tags else self.series

    @property
    def count(self) -> float:
        return sum(part.count for part in self.current)

    @cached_property
    def held_count(self) -> float:
        waiting = (own.waiting for own in self.backlogs.values() if own.waiting)
        return sum(part.count for part in self.slices) + sum(
            float(rows.weights @ rows.counts) for rows in waiting
        )

    @property
    def waiting_count(self) -> float:
        """The rows that are too few to leave."""
        return sum(backlog.count for backlog in self.backlogs.values())

    @property
    def unproven_count(self) -> float:
        """The weight that was taken without this `--min-rows`."""
        return sum(part.count for part in self.slices if not self.may_show(part))

    def may_show(self, part: Slice) -> bool:
        return part.min_rows >= self.sizing.min_rows

    @property
    def is_secret(self) -> bool:
        """Whether its name alone would tell a peer that there are a few rows."""
        return bool(self.sizing.min_rows or self.backlogs) and not (self.explicit or self.current)

    @property
    def outlasting_count(self) -> float:
        """The weight that is held only because it was taken under a longer window."""
        kept = (part for part in self.slices if part.keep_s > self.window_s)
        return sum(part.count for part in kept if self.may_show(part) and part not in self.current)

    @property
    def doubted_count(self) -> float:
        """The weight that only the wall clock calls too old."""
        young = (part for part in self.slices if self.as_of < part.last_at + self.window_s)
        return sum(part.count for part in young if self.may_show(part) and part not in self.current)

    def prepare(self) -> Summaries:
        """Do the slow part of `summaries`, for a caller that has the time."""
        return self.earlier.result(self._merged)

    @cached_property
    def summaries(self) -> Summaries:
        return self._merged([self.prepare(), *(part.summaries for part in self.current[-1:])])

    def _merged(self, parts: Sequence[Summaries]) -> Summaries:
        return self.sizing.merged(parts, self.definition.columns)

    @property
    def shared(self) -> SharedStream:
        capacity = self.sizing.capacity
        return self.release.result(lambda _: released(self.declaration, self._tiers(), capacity))

    @property
    def unrecorded(self) -> SharedStream:
        """What a gathered round carries, besides the history."""
        if not self.definition.keeps_history:
            return self.shared

        def of(parts: list[Summaries]) -> SharedStream:
            floor = max((part.floor for part in self.current if not part.recorded), default=0.0)
            return released(self.declaration, [(floor, self._merged(parts))], self.sizing.capacity)

        return self.beside_history.result(of)

    def _tiers(self) -> Iterator[tuple[float, Summaries]]:
        yield self.floor, self.summaries
        floors = {max(part.floor, self.defined_floor) for part in self.current}
        for floor in sorted(floors, reverse=True)[1:]:
            yield floor, self._merged([p.summaries for p in self.current if p.floor <= floor])

    @property
    def declaration(self) -> SharedStream:
        least = max([self.sizing.min_rows, *(part.min_rows for part in self.current)])
        return SharedStream(self.name, self.definition.marked(least), self.revision, {})

    # Time

    @cached_property
    def changes_at(self) -> float:
        """When the next slice leaves the window, or is deleted."""
        moments = [*map(self._leaves_at, self.current), *map(self._deleted_at, self.slices)]
        return min(moments, default=math.inf)

    def at(self, now: float) -> LocalStream:
        """It merges nothing, and all callers get the same value, which then merges only once."""
        return self if now < self.changes_at else self._after_change.at(now)

    @cached_property
    def _after_change(self) -> LocalStream:
        kept = tuple(part for part in self.slices if self.changes_at < self._deleted_at(part))
        return replace(self, slices=kept, as_of=max(self.as_of, self.changes_at))

    def _is_current(self, part: Slice) -> bool:
        return self.as_of < self._leaves_at(part) and self.may_show(part)

    def _leaves_at(self, part: Slice) -> float:
        by_wall = math.inf if part.last_wall is None else part.last_wall - self.wall_offset_s
        return min(part.last_at, by_wall) + self.window_s

    def _deleted_at(self, part: Slice) -> float:
        return part.last_at + max(part.keep_s, self.window_s)

    # Changes

    def with_slices(self, slices: Iterable[Slice]) -> LocalStream:
        return replace(self, slices=tuple(slices))

    def without_loaded(self) -> LocalStream:
        backlogs: dict[bool, Backlog] = {
            loaded: own for loaded, own in self.backlogs.items() if not loaded
        }
        backlogs |= self._replaced(True, [own for loaded, own in self.backlogs.items() if loaded])
        return self._to_replace([part for part in self.slices if part.loaded], backlogs)

    def emptied(self) -> LocalStream:
        return self._to_replace(self.slices, self._replaced(False, [*self.backlogs.values()]))

    def _replaced(self, loaded: bool, gone: Sequence[Backlog]) -> dict[bool, Backlog]:
        gone = [own for own in gone if own.columns == self.definition.columns]
        return {loaded: Backlog.to_replace(gone)} if gone and self.sizing.min_rows else {}

    def _to_replace(self, gone: Sequence[Slice], backlogs: Mapping[bool, Backlog]) -> LocalStream:
        """What comes in their place is likely to be much the same rows, so the floor stays."""
        floor = max([self.handed_floor, *(part.floor for part in gone)])
        kept = tuple(part for part in self.slices if part not in gone)
        return replace(self, slices=kept, handed_floor=floor, backlogs=backlogs)

    def under_its_floor(self) -> LocalStream:
        """The definition's floor becomes a term of the rows, which no peer can lower again."""
        least = self.defined_floor
        return self.with_slices(replace(part, floor=max(part.floor, least)) for part in self.slices)

    @property
    def new_floor(self) -> float:
        """Of the rows that come now."""
        return max(self.defined_floor, self.handed_floor)

    def plus(
        self,
        summaries: Summaries,
        sizing: Sizing,
        now: float,
        *,
        loaded: bool = False,
        recorded: bool = False,
        times: tuple[float, float] | None = None,
        least_terms: tuple[float, float] = (0.0, 0.0),  # a window and a floor
    ) -> LocalStream:
        """`times` are those of the first and the last row, if they have their own."""
        first_at, last_at = times or (now, now)
        if last_at + self.window_s <= now:  # they are for the history alone
            return self
        number = max((part.number for part in self.slices), default=-1) + 1
        keep_s, floor = max(self.window_s, least_terms[0]), max(self.new_floor, least_terms[1])
        terms, columns = (keep_s, floor, None, recorded, sizing.min_rows), self.definition.columns
        new = Slice(number, first_at, last_at, loaded, summaries, *terms)
        if self.slices and self._takes_more(last := self.slices[-1], new):
            grown = last.joined(new, sizing, columns)
            return replace(self, sizing=sizing, slices=(*self.slices[:-1], grown))
        if times and self.slices and first_at < self.slices[-1].last_at:
            return replace(self, sizing=sizing)._with_earlier(new)
        closed = [*self.slices[:-1], *(last.closed(sizing, columns) for last in self.slices[-1:])]
        earlier = Once([part for part in closed if self._is_current(part)], result=self.summaries)
        return replace(self, sizing=sizing, slices=self._few((*closed, new)), earlier=earlier)

    def _takes_more(self, last: Slice, new: Slice) -> bool:
        span_s = self.window_s / limits.WINDOW_SLICES
        width_s = max(last.last_at, new.last_at) - min(last.first_at, new.first_at)
        is_recent = last.last_wall is None and width_s < span_s
        return last.terms == new.terms and (is_recent or math.isinf(span_s))

    def _with_earlier(self, new: Slice) -> LocalStream:
        """Late rows join the slice that ends in the same tenth of a window."""
        span_s, how = self.window_s / limits.WINDOW_SLICES, (self.sizing, self.definition.columns)
        slices = list(self.slices)
        for part in self.slices:
            is_beside = part.last_wall is None and part.last_at // span_s == new.last_at // span_s
            if is_beside and part.terms == new.terms:
                slices.remove(part)
                new = part.joined(new, *how).closed(*how)
                break
        return self.with_slices(self._few(sorted([*slices, new], key=lambda part: part.last_at)))

    def _few(self, slices: Sequence[Slice]) -> tuple[Slice, ...]:
        """Past the limit, the oldest two that came the same way become one."""
        if len(slices) <= _MOST_SLICES:
            return tuple(slices)
        ways = {part: (*part.terms[:2], self.may_show(part)) for part in slices}
        old, later = next(
            pair for pair in combinations(slices, 2) if ways[pair[0]] == ways[pair[1]]
        )
        how = self.sizing, self.definition.columns
        joined = old.joined(later, *how).closed(*how)
        return tuple(joined if part is later else part for part in slices if part is not old)
