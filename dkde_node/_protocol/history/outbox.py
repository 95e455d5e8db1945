"""A node's batches, and those that gateways bring, until the history holds them for good."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dkde_node import _limits as limits
from dkde_node._protocol.history import parts as merging
from dkde_node._protocol.history.blocks import Block
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.history import History
from dkde_node._protocol.history.parts import Part

_MOST_UNMERGED = 32  # parts of the open batch, beyond one for each stream and slot
_MOST_RETAINED = 1000  # batches that only a retry covers


@dataclass(frozen=True, eq=False)
class Outbox:
    origin: int = 0  # drawn for each run of a process, so that no batch's id is used twice
    batches: int = 0  # that this origin has opened
    open: Block | None = None  # takes rows, and is not offered
    sealed: tuple[Block, ...] = ()  # the oldest first; they take no more rows
    entrusted: frozenset[int] = frozenset()  # marks of gateways' batches that it may offer first

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.sealed if self.open is None else (*self.sealed, self.open)

    @cached_property
    def marks(self) -> frozenset[int]:
        return frozenset(batch.cover.mark for batch in self.sealed)

    def may_offer_first(self, batch: Block) -> bool:
        """Any other may have been offered before, by an earlier run or by another hub."""
        return self.origin in batch.cover.runs or batch.cover.mark in self.entrusted

    def hosting(self, batch: Block, may_offer_first: bool) -> Outbox:
        if not batch.parts:
            return self
        entrusted = self.entrusted & self.marks | ({batch.cover.mark} if may_offer_first else set())
        return replace(self, sealed=(*self.sealed, batch), entrusted=entrusted)

    def reopened(self, origin: int) -> Outbox:
        return Outbox(origin, 0, None, self.blocks)

    def plus(self, parts: Sequence[Part], now: float) -> Outbox:
        if not parts:
            return self
        was = self.open or Block(Cover.of(self.origin, self.batches), (), now)
        held = (*was.parts, *parts)
        if len(held) > _MOST_UNMERGED + len(
            {(part.stream.key, part.era, part.slot) for part in held}
        ):
            held = merging.pooled(held)
        batches = self.batches + (self.open is None)
        return replace(self, batches=batches, open=replace(was, parts=held, made_at=now))

    def closed(self) -> Outbox:
        if self.open is None:
            return self
        last = replace(self.open, parts=merging.pooled(self.open.parts))
        return replace(self, open=None, sealed=(*self.sealed, last))

    def changed(self, change: Callable[[Block], Block]) -> Outbox:
        """For rows that go, by age or by a deletion. The very same value if none does."""
        sealed = tuple(block for block in map(change, self.sealed) if block.parts)
        last = self.open and change(self.open)
        is_same = sealed == self.sealed and last is self.open
        return (
            self
            if is_same
            else replace(self, open=last if last and last.parts else None, sealed=sealed)
        )

    def beside(self, history: History) -> Outbox:
        """Without what is settled. What a retry covers stays while there is room."""
        kept: list[Block] = []
        room_bytes, room = limits.MAX_RETAINED_BYTES, _MOST_RETAINED
        for block in reversed(self.sealed):
            if history.settled.holds(block.cover):
                continue
            if history.cover.holds(block.cover):
                room_bytes, room = room_bytes - block.size_bytes, room - 1
                if min(room_bytes, room) < 0:
                    continue
            kept.append(block)
        return self if len(kept) == len(self.sealed) else replace(self, sealed=tuple(kept[::-1]))
