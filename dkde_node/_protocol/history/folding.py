"""Old blocks fold into one, so that a history holds dozens and not thousands.

Merged kernels cannot be taken apart. So if two nodes folded one block with different others, one of
their folds would have to go. Along a chain that cannot happen: only aligned halves fold, and two
such folds are nested or apart. Other blocks fold only when there are too many.
"""

from collections.abc import Sequence
from itertools import pairwise

from dkde_node._protocol.history.blocks import Block, Link

_SETTLING_ROUNDS = 4  # and as many as it holds, so that a node that lags can fetch small blocks
_CLOSED_ROUNDS = 12  # after which a chain is taken to have ended

MOST_RETRIES = 16  # their nodes still hold their rows, so folding them risks little
MOST_LOOSE = 64, 256  # that are over an hour old; and of any age
_SAFE_AGE_S = 3600


def folded(blocks: Sequence[Block], now: float, period_s: float) -> Sequence[Block]:
    """The very same value if nothing folds."""
    chained = _along_chains(blocks, now, period_s)
    live = {
        block.link.chain
        for block in chained
        if block.link and abs(now - block.made_at) < _CLOSED_ROUNDS * period_s
    }
    kept = [block for block in chained if block.link and block.link.chain in live]
    ended = [block for block in chained if not (block.link and block.link.chain in live)]
    firsts = [block for block in ended if not block.is_retry]
    old = [block for block in firsts if now - block.made_at > _SAFE_AGE_S]
    firsts = [*_fewer(old, MOST_LOOSE[0]), *(block for block in firsts if block not in old)]
    kept += _fewer(firsts, MOST_LOOSE[1]) + _fewer([b for b in ended if b.is_retry], MOST_RETRIES)
    return blocks if len(kept) == len(blocks) else kept


def _along_chains(blocks: Sequence[Block], now: float, period_s: float) -> list[Block]:
    by_link = {block.link: block for block in blocks if block.link}
    rest = [block for block in blocks if not block.link or by_link[block.link] is not block]
    waiting = sorted(by_link, key=lambda link: link.size)
    for link in waiting:
        chain, first, size = link
        halves = [Link(chain, first - first % (2 * size) + at, size) for at in (0, size)]
        if all(half in by_link for half in halves):
            age_s = abs(now - by_link[halves[1]].made_at)
            if age_s >= (_SETTLING_ROUNDS + size) * period_s:
                whole = Link(chain, halves[0].first, 2 * size)
                rest += [by_link[whole]] if whole in by_link else []
                by_link[whole] = Block.union([by_link.pop(half) for half in halves], whole)
                waiting.append(whole)
    return [*rest, *by_link.values()]


def _fewer(blocks: list[Block], most: int) -> list[Block]:
    """The smallest neighbours in time fold first, which puts the least at risk."""
    blocks = sorted(blocks, key=lambda block: (block.made_at, block.head.mark))
    while len(blocks) > most:
        sizes = [one.cover.size + other.cover.size for one, other in pairwise(blocks)]
        at = sizes.index(min(sizes))
        blocks[at : at + 2] = [Block.union(blocks[at : at + 2])]
    return blocks
