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

# Of each kind, outside the chains that still grow: those over a day old, and all.
MOST_LOOSE = 64, 192
_SAFE_AGE_S = 86_400  # longer than partitions last


def folded(blocks: Sequence[Block], now: float, period_s: float) -> Sequence[Block]:
    """The very same value if nothing folds."""
    chained = _along_chains(blocks, now, period_s)
    young = {block for block in chained if abs(now - block.made_at) < _CLOSED_ROUNDS * period_s}
    live = {block.link.chain for block in young if block.link}
    kept = [b for b in chained if b in young or (b.link and b.link.chain in live)]
    loose = [b for b in chained if not (b in young or (b.link and b.link.chain in live))]
    for is_retry in False, True:
        alike = [block for block in loose if block.is_retry == is_retry]
        old = [block for block in alike if now - block.made_at > _SAFE_AGE_S]
        rest = [block for block in alike if not now - block.made_at > _SAFE_AGE_S]
        kept += _fewer([*_fewer(old, MOST_LOOSE[0]), *rest], MOST_LOOSE[1])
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
    """The smallest neighbours in time fold first. The newest, which some node may lack, do not."""
    blocks = sorted(blocks, key=lambda block: (block.made_at, block.head.mark))
    while len(blocks) > most:
        older = blocks[: len(blocks) - most // 2]
        sizes = [one.cover.size + other.cover.size for one, other in pairwise(older)]
        at = sizes.index(min(sizes))
        blocks[at : at + 2] = [Block.union(blocks[at : at + 2])]
    return blocks
