"""A node's batches on their way into blocks: up a round's tree, or else in a block of its own."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from dkde_node import _limits as limits
from dkde_node._protocol.history.blocks import LONGEST_CHAIN, Block, Erasure, Link
from dkde_node._protocol.history.history import Arrival
from dkde_node._protocol.history.offer import Offer
from dkde_node._protocol.history.shelf import Shelf

_MESSAGE_BYTES = limits.MAX_MESSAGE_BYTES - limits.MIB  # the rest is for the list of nodes
_PATIENCE_ROUNDS = 2.5  # for the block of an offered batch to come
_COMPANY_S = 86_400  # after which a cluster is taken to have really shrunk


class Offerer:
    def __init__(self, shelf: Shelf, rng: Random) -> None:
        self.may_retry = False  # not before the node has had the chance to learn what others hold
        self.company, self._company_at = 1, 0.0  # the most nodes that it has lately been among
        self.has_seeds = False
        self._shelf, self._rng = shelf, rng
        self._token: Link | None = None  # of the chain that goes from root to root
        self._own_token: Link | None = None  # of the blocks that this node makes alone
        # By the mark of a batch: when it was last offered, and how often.
        self._offered: dict[int, tuple[float, int]] = {}

    def blank(self) -> Offer:
        return Offer(disowned=dict(sorted(self._shelf.disowned.items())[: limits.MAX_STREAMS]))

    def adding_own(self, offer: Offer, now: float, period_s: float, time: float) -> Offer:
        due = self._due(now, period_s)
        # A retry that has failed once may fail for the same reason again.
        self._keep([block for block, tries in due if tries > 1], time)
        tokens, self._token = [self._token] if self._token else [], None
        return offer.plus([block for block, tries in due if tries <= 1], tokens)

    def fitting(self, offer: Offer, beside_bytes: int, time: float) -> Offer:
        """What a message has no room for becomes a block here, and spreads from node to node."""
        if fits(offer.blocks, beside_bytes):
            return offer
        self._keep(offer.blocks, time)
        return Offer((), offer.token, offer.disowned)

    def note_company(self, nodes: int, now: float) -> None:
        if nodes >= self.company or now > self._company_at + _COMPANY_S:
            self.company, self._company_at = nodes, now

    def conclude(self, offer: Offer, everyone: int, time: float) -> tuple[Block, ...]:
        """As the root of a round, which counts `everyone` nodes, or 0 if some are missing.

        A stream goes once every node has deleted it. The smaller side of a partition cannot tell,
        and nor can a node that has yet to reach its seeds.
        """
        token, blocks = offer.token or self._new_chain(), []
        for block in offer.plus((), ()).blocks:
            blocks.append(replace(block, made_at=time, link=None if block.is_retry else token))
            token = token if block.is_retry else token.next
        self._token = token if 0 < token.first < LONGEST_CHAIN else None
        can_tell = 3 * everyone > 2 * max(self.company, 1 + self.has_seeds)
        erasures = {name: Erasure.of(at) for name, at in offer.disowned.items() if can_tell}
        if blocks or erasures:
            self._shelf.take(Arrival(blocks, erasures))
        return tuple(blocks)

    def keep_own(self, now: float, period_s: float, time: float) -> None:
        """Where no tree takes them: in a gossiped round, or with no patience as the node leaves."""
        self._keep([block for block, _ in self._due(now, period_s)], time)

    def _due(self, now: float, period_s: float) -> list[tuple[Block, int]]:
        """The batches to offer now, and how often each has been. They count as offered."""
        outbox, history = self._shelf.outbox, self._shelf.history
        may_retry = self.may_retry and not (period_s and self._shelf.is_busy)
        due, offered = [], {}
        for batch in outbox.sealed:
            unoffered = -1e300, int(not outbox.may_offer_first(batch))
            last_at, tries = self._offered.get(batch.cover.mark, unoffered)
            is_overdue = may_retry and now >= last_at + _PATIENCE_ROUNDS * period_s
            if not tries or (is_overdue and not history.cover.holds(batch.cover)):
                due.append((batch.as_retry() if tries else batch, tries))
                last_at, tries = now, tries + 1
            offered[batch.cover.mark] = last_at, tries
        self._offered = offered
        return due

    def _keep(self, blocks: Sequence[Block], time: float) -> None:
        made = [replace(block, made_at=time) for block in blocks if block.is_retry]
        if firsts := [block for block in blocks if not block.is_retry]:
            link = self._own_token or self._new_chain()
            made.append(replace(Block.union(firsts, link), made_at=time))
            self._own_token = link.next
        if made:
            self._shelf.take(Arrival(made))

    def _new_chain(self) -> Link:
        return Link(self._rng.getrandbits(63), 0)


def fits(blocks: Sequence[Block], beside_bytes: int) -> bool:
    """Whether a message holds them beside streams of about that size."""
    parts = [part for block in blocks for part in block.parts]
    is_light = sum(part.unpacked_bytes for part in parts) <= limits.MAX_UNPACKED_KERNEL_BYTES
    is_small = sum(block.size_bytes for block in blocks) <= _MESSAGE_BYTES - 2 * beside_bytes
    is_small &= sum(len(block.cover.packed) for block in blocks) <= limits.MAX_COVER_BYTES
    return not blocks or (is_light and is_small and len(parts) <= limits.MAX_PARTS_IN_A_MESSAGE)
