"""The unit of a history: the rows of some batches, merged by stream and time slice.

A batch is offered *first* only once, and to one parent. So no two blocks of first offers can share
a batch, unless one was folded from the other. A batch whose fate its node cannot learn is offered
again as a *retry*. Retries are kept in blocks of their own, which give way to the first kind. While
they are few, they are not merged with each other either, so each gives way whole or not at all.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from dkde_node._protocol.history import parts as merging
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.streams import SharedStream, StreamKey

Disowned = Mapping[str, float]  # when each stream was deleted on a node, but not everywhere
Retentions = Mapping[str, float]  # each stream's `history_s`

LONGEST_CHAIN = 1 << 31


class Erasure(NamedTuple):
    """A stream's last deletion everywhere.

    A node that has yet to hear of it may merge later rows with earlier ones, and then loses both.
    It moves `until` past those rows, so that the nodes that kept them apart drop them too.
    """

    at: float
    until: float

    @classmethod
    def of(cls, at: float) -> Erasure:
        return cls(at, at)

    def voids(self, part: Part) -> bool:
        return part.era < self.at and part.taken_at <= self.until

    def joined(self, other: Erasure) -> Erasure:
        return Erasure(max(self.at, other.at), max(self.until, other.until))

    def over(self, parts: Iterable[Part]) -> Erasure:
        """Stretched until each of its stream's parts is wholly within it, or wholly outside."""
        erasure = self
        for part in sorted(parts, key=lambda part: part.taken_at):
            if erasure.voids(part) and part.last_taken_at > erasure.until:
                erasure = Erasure(self.at, part.last_taken_at)
        return erasure


Erasures = Mapping[str, Erasure]  # by stream
NO_ERASURE = Erasure.of(0.0)


class Link(NamedTuple):
    """A stretch of a chain. Only the holder of a chain's one token adds to it."""

    chain: int
    first: int
    size: int = 1

    @property
    def next(self) -> Link:
        return Link(self.chain, self.first + self.size)


class Head(NamedTuple):
    """Enough about a block to decide whether to fetch it."""

    cover: Cover
    is_retry: bool
    made_at: float  # of its newest round
    expires_at: float

    @property
    def mark(self) -> int:
        return self.cover.mark ^ self.is_retry


class Loss(NamedTuple):
    """A block that had to give way, though not all of its batches are in others yet."""

    cover: Cover
    start: float
    end: float
    expires_at: float

    @property
    def mark(self) -> int:
        return self.cover.mark ^ 2  # so that it is not the block's own


def still_needed(heads: Sequence[Head], now: float) -> Callable[[Head], bool]:
    """An empty block is, while an older one has rows: a chain cannot fold across a gap."""
    oldest_at = min((head.made_at for head in heads if now < head.expires_at), default=math.inf)
    return lambda head: head.made_at >= oldest_at


@dataclass(frozen=True, eq=False)
class Block:
    cover: Cover
    parts: tuple[Part, ...]
    made_at: float
    is_retry: bool = False
    link: Link | None = None

    @classmethod
    def union(cls, blocks: Sequence[Block], link: Link | None = None) -> Block:
        """Of blocks that share no batch."""
        return cls(
            Cover.union(block.cover for block in blocks),
            merging.merged(part for block in blocks for part in block.parts),
            max(block.made_at for block in blocks),
            any(block.is_retry for block in blocks),
            link,
        )

    @cached_property
    def head(self) -> Head:
        expires_at = max((part.expires_at for part in self.parts), default=0.0)
        return Head(self.cover, self.is_retry, self.made_at, expires_at)

    @cached_property
    def size_bytes(self) -> int:
        return len(self.cover.packed) + sum(part.size_bytes for part in self.parts)

    @cached_property
    def by_stream(self) -> Mapping[StreamKey, Sequence[Part]]:
        found: dict[StreamKey, list[Part]] = {}
        for part in self.parts:
            found.setdefault(part.stream.key, []).append(part)
        return found

    @cached_property
    def declarations(self) -> Collection[SharedStream]:
        return dict.fromkeys(part.stream for part in self.parts)

    @cached_property
    def counts(self) -> Counter[str]:
        found = Counter[str]()
        for part in self.parts:
            found[part.stream.name] += part.packed.count  # type: ignore[assignment]
        return found

    def as_retry(self) -> Block:
        return replace(self, is_retry=True, link=None)

    def without(self, erasures: Erasures) -> Block:
        if not erasures:
            return self
        kept = tuple(p for p in self.parts if not erasures.get(p.stream.name, NO_ERASURE).voids(p))
        return self if len(kept) == len(self.parts) else replace(self, parts=kept)

    def without_expired(self, now: float, keep_s: Retentions) -> Block:
        """Rows stay for longer where their stream is now defined so, and never for less."""
        if now < self._shrinks_at:
            return self
        parts = (
            replace(part, keep_s=longer) if longer > part.keep_s else part
            for part in self.parts
            for longer in [keep_s.get(part.stream.name, 0.0)]
        )
        return replace(self, parts=tuple(part for part in parts if now < part.expires_at))

    def widened(self, now: float) -> Block:
        if now < self._widens_at:
            return self
        return replace(self, parts=merging.merged(self.parts, now))

    @cached_property
    def kernel_marks(self) -> frozenset[int]:
        return frozenset(part.packed.mark for part in self.parts)

    @cached_property
    def _widens_at(self) -> float:
        return min((slot.widens_at for slot in {p.slot for p in self.parts}), default=math.inf)

    @cached_property
    def _shrinks_at(self) -> float:
        return min((part.expires_at for part in self.parts), default=math.inf)
