"""History from before `--min-rows`, or from a lower one, is set aside until that is lowered again.

A block does not say whose rows it holds, so all of them are. What the peers have comes back.
"""

from dataclasses import replace

from dkde_node._holdings.holdings import Holdings, Withheld
from dkde_node._protocol.history.history import Arrival


def opened(holdings: Holdings, min_rows: int, time: float) -> Holdings:
    """As the node starts."""
    history, outbox, aside = holdings.history, holdings.outbox, list(holdings.withheld)
    if holdings.min_rows < min_rows:
        for is_own, blocks in ((False, history.blocks), (True, outbox.sealed)):
            aside += [Withheld(holdings.min_rows, is_own, b) for b in blocks if b.parts]
        history = replace(history, blocks=(), reports=(), losses=())
        outbox = replace(outbox, sealed=())
    for one in aside:
        if one.min_rows >= min_rows and one.is_own:
            outbox = replace(outbox, sealed=(*outbox.sealed, one.block.without(history.erasures)))
        elif one.min_rows >= min_rows:
            history = history.plus(Arrival([one.block]), time)
    kept = tuple(one for one in aside if one.min_rows < min_rows)
    return replace(holdings, history=history, outbox=outbox, withheld=kept, min_rows=min_rows)


def aged(holdings: Holdings, delete_at: float) -> Holdings:
    """Without what has expired, or has been deleted everywhere."""
    erasures = holdings.history.erasures
    kept = tuple(
        one._replace(block=block)
        for one in holdings.withheld
        if (block := one.block.without(erasures).without_expired(delete_at, {})).parts
    )
    return holdings if kept == holdings.withheld else replace(holdings, withheld=kept)
