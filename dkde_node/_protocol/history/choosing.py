"""Of two nodes' blocks, the ones to keep. No two of them share a batch, so no row counts twice."""

from collections.abc import Iterable, Sequence

from dkde_node._protocol.history.blocks import Head
from dkde_node._protocol.history.cover import Claims, Cover


def best_of(own: Sequence[Head], offered: Sequence[Head]) -> Sequence[Head]:
    """`own` itself, unless another choice is better.

    Choices are ranked alike on every node, so two nodes that keep comparing end with the same.
    """
    marks = {head.mark for head in own}
    new = [head for head in offered if head.mark not in marks]
    if not new:
        return own
    largest_first = sorted([*own, *new], key=lambda head: -head.cover.size)
    orders = largest_first, [*new, *own], [*own, *new]
    return max([own, *map(_disjoint, orders)], key=_worth)


def _disjoint(heads: Iterable[Head]) -> list[Head]:
    claims = Claims()
    return [head for head in sorted(heads, key=lambda h: h.is_retry) if claims.claim(head.cover)]


def _worth(heads: Sequence[Head]) -> tuple[int, ...]:
    firsts = Cover.union(head.cover for head in heads if not head.is_retry)
    whole = Cover.union(head.cover for head in heads)
    return firsts.size, whole.size, firsts.mark, whole.mark
