"""What a parcel carries for the history."""

from __future__ import annotations

from collections.abc import Sequence
from types import MappingProxyType

from dkde_node import _limits as limits
from dkde_node._protocol.history.blocks import Block, Disowned, Link
from dkde_node._protocol.history.cover import Claims


class Offer:
    __slots__ = "blocks", "disowned", "token"

    def __init__(
        self,
        blocks: tuple[Block, ...] = (),
        token: Link | None = None,
        disowned: Disowned = MappingProxyType({}),
    ) -> None:
        self.blocks = blocks  # at most one of first offers, and then a few retries
        self.token = token  # the right to add this link to its chain
        self.disowned = disowned  # the streams that every node in the parcel has deleted, and when

    @classmethod
    def union(cls, offers: Sequence[Offer]) -> Offer:
        """Of nodes that differ."""
        if all(offer is NO_OFFER for offer in offers):
            return NO_OFFER
        names = set(offers[0].disowned).intersection(*(offer.disowned for offer in offers))
        whole = cls(disowned={n: max(offer.disowned[n] for offer in offers) for n in sorted(names)})
        tokens = [offer.token for offer in offers if offer.token]
        return whole.plus([block for offer in offers for block in offer.blocks], tokens)

    def plus(self, blocks: Sequence[Block], tokens: Sequence[Link]) -> Offer:
        """Only the longest chain goes on."""
        firsts: list[Block] = []
        retries: list[Block] = []
        claims = Claims()
        for block in sorted([*self.blocks, *blocks], key=lambda b: (b.is_retry, -b.cover.size)):
            if claims.claim(block.cover):
                (retries if block.is_retry else firsts).append(block)
        if len(retries) > limits.MAX_RETRIES_IN_A_MESSAGE:
            retries = [Block.union(retries)]
        every = [*tokens, self.token] if self.token else tokens
        token = max(every, key=lambda link: (link.first, link.chain), default=None)
        merged = [Block.union(firsts)] if firsts else []
        return Offer((*merged, *retries), token, self.disowned)

    def as_spare(self) -> Offer:
        """It may be on its way by another parent too."""
        return Offer(tuple(block.as_retry() for block in self.blocks), None, self.disowned)


NO_OFFER = Offer()
