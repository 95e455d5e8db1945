"""Tokens that are drawn in proportion to rows, to tell whether the rows have mixed.

The census weighs all nodes alike, so among many it would seldom see the one that holds most of the
rows. Here each node's token has a key that is the smaller the more it holds, and the smallest keys
are kept. A token's weight is the factor by which its node's rows are counted.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from dkde_node._protocol.rounds.stakes import draw, in_single_precision

ROW_TOKENS = 12


class RowToken(NamedTuple):
    key: float
    stake: float
    weight: float


RowTokens = tuple[RowToken, ...]


def key_of(node: int, number: int, stake: float) -> float:
    return in_single_precision(-math.log(draw(node, ~number)) / stake)


def halved(tokens: RowTokens) -> RowTokens:
    return tuple(RowToken(key, stake, weight / 2) for key, stake, weight in tokens)


def joined(tokens: Iterable[RowToken]) -> RowTokens:
    by_key: dict[float, RowToken] = {}
    for token in tokens:
        twin = by_key.get(token.key)
        by_key[token.key] = RowToken(*token[:2], token.weight + twin.weight) if twin else token
    return tuple(sorted(by_key.values())[:ROW_TOKENS])


def lacks(tokens: RowTokens, key: float) -> bool:
    """Whether a token with this key would have been kept, had any of it arrived."""
    would_stay = len(tokens) < ROW_TOKENS or key < tokens[-1].key
    return would_stay and all(token.key != key for token in tokens)


def miscounted(tokens: RowTokens, due_weight: float) -> float:
    """How far a count may be off. It is a bound while all tokens are kept, and else an estimate."""
    if not tokens:
        return 0.0
    errors = [abs(token.weight / due_weight - 1) for token in tokens]
    last_key = tokens[-1].key if len(tokens) == ROW_TOKENS else math.inf
    # A token stands for its own node, and for those like it that were not drawn.
    shares = [token.stake / -math.expm1(-token.stake * last_key) for token in tokens]
    weighed = sum(share * error for share, error in zip(shares, errors, strict=True))
    return min(weighed / min(sum(shares), 1.0), max(errors))
