"""Counting the nodes of a round, and telling whether it has mixed.

Each node brings a share of 1 and one token of weight 1 under a random id. Both are halved and added
like kernel weights, and only the tokens with the smallest ids are kept. Once a round has mixed,
every token's weight is the share divided by the number of nodes.
"""

from __future__ import annotations

import statistics

import msgspec

from dkde_node import _limits as limits
from dkde_node._protocol.gossip import sample
from dkde_node._protocol.gossip.sample import RowTokens
from dkde_node._protocol.rounds.stakes import imbalance_of

TOKENS = 16


class Census(msgspec.Struct, frozen=True):
    share: float
    absent: float  # the share of the nodes that only relay in this round
    tokens: tuple[tuple[int, float], ...]  # each one's id and weight
    row_tokens: RowTokens | None = None  # None once mass has passed through wire version 1

    def halved(self) -> Census:
        tokens = tuple((token, weight / 2) for token, weight in self.tokens)
        row_tokens = self.row_tokens and sample.halved(self.row_tokens)
        return Census(self.share / 2, self.absent / 2, tokens, row_tokens)

    def joined(self, other: Census) -> Census:
        weights = dict(self.tokens)
        for token, weight in other.tokens:
            weights[token] = weights.get(token, 0.0) + weight
        tokens = tuple(sorted(weights.items())[:TOKENS])
        row_tokens = None
        if self.row_tokens is not None and other.row_tokens is not None:
            row_tokens = sample.joined(self.row_tokens + other.row_tokens)
        return Census(self.share + other.share, self.absent + other.absent, tokens, row_tokens)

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
        """How unevenly the nodes have mixed, or their rows if that is worse: 0 to 1."""
        total = sum(weight for _, weight in self.tokens)
        due_weight = self.share / self.nodes if total else 0.0
        if due_weight == 0:
            return 1.0
        of_nodes = sum(abs(weight / total - 1 / len(self.tokens)) for _, weight in self.tokens) / 2
        if self.row_tokens is None:  # then any node may be the one that holds all the rows
            off = max(abs(weight / due_weight - 1) for _, weight in self.tokens)
        else:
            off = sample.miscounted(self.row_tokens, due_weight)
        return max(of_nodes, imbalance_of(off))

    @property
    def outnumbered(self) -> bool:
        """Whether about as many nodes sat the round out as took part, or more."""
        return self.absent > 0.9 * self.share
