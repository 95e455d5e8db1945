"""Counting the nodes of a round, and telling whether it has mixed.

Each node brings a share of 1 and one token of weight 1 under a random id. Both are halved and added
like kernel weights, and only the tokens with the smallest ids are kept. Once a round has mixed,
every token's weight is the share divided by the number of nodes.
"""

from __future__ import annotations

import statistics

import msgspec

from dkde_node import _limits as limits

TOKENS = 16


class Census(msgspec.Struct, frozen=True):
    share: float
    absent: float  # the share of the nodes that only relay in this round
    tokens: tuple[tuple[int, float], ...]  # each one's id and weight

    def halved(self) -> Census:
        tokens = tuple((token, weight / 2) for token, weight in self.tokens)
        return Census(self.share / 2, self.absent / 2, tokens)

    def joined(self, other: Census) -> Census:
        weights = dict(self.tokens)
        for token, weight in other.tokens:
            weights[token] = weights.get(token, 0.0) + weight
        tokens = tuple(sorted(weights.items())[:TOKENS])
        return Census(self.share + other.share, self.absent + other.absent, tokens)

    @property
    def nodes(self) -> int:
        """How many nodes contributed: exact below `TOKENS`, an estimate from there on."""
        if len(self.tokens) < TOKENS:
            return len(self.tokens)
        typical = statistics.median(weight for _, weight in self.tokens)
        if self.share >= typical * limits.MAX_NODES:
            return limits.MAX_NODES
        return max(TOKENS, round(self.share / typical))

    @property
    def imbalance(self) -> float:
        """The total variation between the tokens' weights and equal ones: 0 once mixed."""
        total = sum(weight for _, weight in self.tokens)
        if total == 0:
            return 1.0
        return sum(abs(weight / total - 1 / len(self.tokens)) for _, weight in self.tokens) / 2

    @property
    def outnumbered(self) -> bool:
        """Whether about as many nodes sat the round out as took part, or more."""
        return self.absent > 0.9 * self.share
