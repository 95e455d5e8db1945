"""A node's copy of the cluster's history, as one immutable value."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

import msgspec

from dkde_node import _limits as limits
from dkde_node._model.marks import mark_of
from dkde_node._model.oddity import Report
from dkde_node._protocol.history import folding
from dkde_node._protocol.history.blocks import (
    NO_ERASURE,
    Block,
    Erasures,
    Loss,
    Retentions,
    still_needed,
)
from dkde_node._protocol.history.callers import Caller, Callers
from dkde_node._protocol.history.choosing import best_of
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.history.reports import kept_of
from dkde_node._protocol.streams import SharedStreams, StreamKey


class Arrival(NamedTuple):
    """What a node has made or fetched, for its history."""

    blocks: Sequence[Block] = ()
    erasures: Erasures = MappingProxyType({})
    reports: Sequence[Report] = ()
    losses: Sequence[Loss] = ()
    callers: Sequence[Caller] = ()


@dataclass(frozen=True, eq=False)
class History:
    blocks: tuple[Block, ...] = ()  # no two share a batch
    erasures: Erasures = field(default_factory=dict)
    reports: tuple[Report, ...] = ()
    losses: tuple[Loss, ...] = ()
    callers: Callers = field(default_factory=Callers)

    @cached_property
    def cover(self) -> Cover:
        return Cover.union(block.cover for block in self.blocks)

    @cached_property
    def settled(self) -> Cover:
        """The batches that are in blocks of first offers, and so will stay."""
        return Cover.union(block.cover for block in self.blocks if not block.is_retry)

    @cached_property
    def digest(self) -> int:
        """The same on two nodes that hold the same, however each has folded it. 0 for nothing."""
        if not (self.blocks or self.erasures or self.reports or self.losses or self.callers.by_id):
            return 0
        marks = [self.cover.mark, self.settled.mark, *(report.mark for report in self.reports)]
        marks += [*(loss.mark for loss in self.losses), *self.callers.by_mark]
        return mark_of(msgspec.msgpack.encode([marks, sorted(self.erasures.items())]))

    @cached_property
    def size_bytes(self) -> int:
        return sum(block.size_bytes for block in self.blocks)

    @cached_property
    def by_stream(self) -> Mapping[StreamKey, Sequence[Part]]:
        found: defaultdict[StreamKey, list[Part]] = defaultdict(list)
        for block in self.blocks:
            for key, parts in block.by_stream.items():
                found[key] += parts
        return dict(found)

    @cached_property
    def streams(self) -> SharedStreams:
        """Their newest definitions."""
        declared = {
            (s.name, s.definition, s.revision): s for b in self.blocks for s in b.declarations
        }
        return SharedStreams.union([SharedStreams([stream]) for stream in declared.values()])

    @cached_property
    def counts(self) -> Mapping[str, float]:
        return dict(sum((block.counts for block in self.blocks), Counter[str]()))

    def erased_at(self, name: str) -> float:
        """When the stream was last deleted everywhere, or 0."""
        return self.erasures.get(name, NO_ERASURE).at

    def plus(self, arrival: Arrival, now: float) -> History:
        """The very same value if it brings nothing new."""
        history = self._with_callers(self.callers.plus(arrival.callers, now))
        is_all = arrival.callers and not any(arrival._replace(callers=()))
        return history if is_all else history._plus_rows(arrival, now)

    def _with_callers(self, callers: Callers) -> History:
        """It happens with every call of a gateway, so all that follows from the blocks is kept."""
        if callers is self.callers:
            return self
        new = replace(self, callers=callers)
        vars(new).update({k: v for k, v in vars(self).items() if k not in ("callers", "digest")})
        return new

    def _plus_rows(self, arrival: Arrival, now: float) -> History:
        erasures = _latest(self.erasures, arrival.erasures)
        known = {b.head.mark: b for b in (*arrival.blocks, *self.blocks)}
        if self._is_apart_from(arrival.blocks):
            chosen = [*self.blocks, *arrival.blocks]
        else:
            own, offered = ([b.head for b in side] for side in (self.blocks, arrival.blocks))
            chosen = [known[head.mark] for head in best_of(own, offered)]
        gone = [_loss_of(block) for block in self.blocks if block.parts and block not in chosen]
        gone += [loss for loss in arrival.losses if now < loss.expires_at]
        erasures = _latest(erasures, _stretched(erasures, [*{*chosen} - {*self.blocks}]))
        if erasures is not self.erasures:  # only then can the blocks that it had be affected
            erasures = _latest(erasures, _stretched(erasures, chosen))
        voided = erasures if erasures is not self.erasures else {}
        blocks = tuple(b.without(voided if b in self.blocks else erasures) for b in chosen)
        reports = (r for r in (*self.reports, *arrival.reports) if _outlives(r, erasures))
        return self._with(blocks, erasures, kept_of(reports, now), (*self.losses, *gone))

    def aged(
        self, now: float, widen_at: float, delete_at: float, period_s: float, keep_s: Retentions
    ) -> History:
        """Folded, with wider slices for old rows, and without the oldest."""
        blocks = folding.folded(self.blocks, now, period_s)
        aged = [block.without_expired(delete_at, keep_s).widened(widen_at) for block in blocks]
        is_needed = still_needed([block.head for block in aged], delete_at)
        kept = tuple(block for block in aged if is_needed(block.head))
        losses = tuple(loss for loss in self.losses if delete_at < loss.expires_at)
        is_due = any(now >= report.expires_at for report in self.reports)
        reports = kept_of(self.reports, now) if is_due else self.reports
        return self._with_callers(self.callers.aged(delete_at))._with(
            kept, self.erasures, reports, losses
        )

    def _is_apart_from(self, blocks: Sequence[Block]) -> bool:
        covers = [self.cover, *(block.cover for block in blocks)]
        return Cover.union(covers).size == sum(cover.size for cover in covers)

    def _with(
        self,
        blocks: tuple[Block, ...],
        erasures: Erasures,
        reports: tuple[Report, ...],
        losses: tuple[Loss, ...],
    ) -> History:
        new = History(blocks, erasures, reports, _still_open(losses, blocks), self.callers)
        facts = [(one.erasures, one.reports, one.losses) for one in (self, new)]
        return self if {*blocks} == {*self.blocks} and facts[0] == facts[1] else new


def _latest(own: Erasures, heard: Erasures) -> Erasures:
    both = {**own, **{name: new.joined(own.get(name, new)) for name, new in heard.items()}}
    if both == own:
        return own
    kept = dict(sorted(both.items(), key=lambda item: item[::-1])[-limits.MAX_ERASURES :])
    return own if kept == own else kept


def _stretched(erasures: Erasures, blocks: Sequence[Block]) -> Erasures:
    found: defaultdict[str, list[Part]] = defaultdict(list)
    for block in blocks if erasures else ():
        for (name, _), parts in block.by_stream.items():
            if name in erasures:
                found[name] += parts
    return {name: erasures[name].over(parts) for name, parts in found.items()}


def _still_open(losses: Sequence[Loss], blocks: Sequence[Block]) -> tuple[Loss, ...]:
    """The same on every node, in whatever order they came."""
    if not losses:
        return ()
    held = Cover.union(block.cover for block in blocks)
    by_mark = {loss.mark: loss for loss in reversed(losses) if not held.holds(loss.cover)}
    ranked = sorted(by_mark.values(), key=lambda loss: (loss.expires_at, loss.mark))
    return tuple(ranked[-limits.MAX_LOSSES :])


def _outlives(report: Report, erasures: Erasures) -> bool:
    return report.since >= erasures.get(report.stream, NO_ERASURE).at


def _loss_of(block: Block) -> Loss:
    start, end = min(p.slot.start for p in block.parts), max(p.slot.end for p in block.parts)
    return Loss(block.cover, start, end, block.head.expires_at)
