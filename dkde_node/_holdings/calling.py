"""One call of a gateway to a hub, as steps that the daemon and the simulator both carry out."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from dkde_node import _limits as limits
from dkde_node._holdings import delivering
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._protocol.gateways.dispatches import Card
from dkde_node._protocol.gateways.thinning import fit_a_visit
from dkde_node._protocol.gateways.visits import Closing, Fate, Visit, Visited
from dkde_node._protocol.history.blocks import Block

Change = Callable[[Holdings], Holdings]
# A visit is made, and its answer sent back in. A change is stored, and None is sent back in.
# If either fails, the call is simply dropped.
Steps = Generator[Visit | Change, Visited | None, Visited]

_MOST_AWAITED = 1000


class Gateway(Protocol):
    @property
    def card(self) -> Card: ...

    @property
    def holdings(self) -> Holdings: ...

    def surroundings(self) -> Surroundings: ...

    def wall(self) -> float:
        """Unix time, by its own clock."""


def call(gateway: Gateway, is_last: bool = False) -> Steps:
    """When it returns, the hub has stored every row that the gateway took before it began."""
    card = gateway.card
    visit = partial(Visit, card.cluster, card.id)
    awaited = tuple(batch.cover for batch in gateway.holdings.outbox.sealed)[-_MOST_AWAITED:]
    first = yield visit(_names_in(gateway.holdings), awaited)
    assert first is not None
    around, ahead_s = gateway.surroundings(), gateway.wall() - first.time
    if first.passed_at is not None:
        around = replace(around, offset_s=first.time - around.now)
    yield lambda was: delivering.prepared(was, awaited, first, around, card)

    stored = {c.mark for c, fate in zip(awaited, first.fates, strict=False) if fate is Fate.STORED}
    due = [batch for batch in gateway.holdings.outbox.sealed if batch.cover.mark not in stored]
    for batches in _by_visit(due, gateway.holdings, card):
        yield visit(batches=batches, to=delivering.addressee(gateway.holdings, batches[0]))
        yield partial(delivering.delivered, batches=batches)

    own = delivering.dispatches_in(gateway.holdings)
    has = own.outlook.marks if own.outlook else (0, 0)
    closing = Closing(card.name, card.interval_s, ahead_s, is_last, own.calls, has)
    last = yield visit(_names_in(gateway.holdings), closing=closing)
    assert last is not None
    yield lambda was: delivering.concluded(was, last.outlook, gateway.surroundings().time)
    return last


def _names_in(holdings: Holdings) -> tuple[str, ...]:
    waiting = (name for batch in holdings.outbox.blocks for name in batch.counts)
    held = (name for name, stream in holdings.streams.items() if not stream.is_secret)
    return tuple(dict.fromkeys([*held, *waiting]))[: 2 * limits.MAX_STREAMS]


def _by_visit(
    batches: Sequence[Block], holdings: Holdings, card: Card
) -> Iterator[tuple[Block, ...]]:
    group: list[Block] = []
    for batch in batches:
        is_alike = all(
            delivering.addressee(holdings, other) == delivering.addressee(holdings, batch)
            for other in group[:1]
        )
        has_room = len(group) < limits.MAX_RETRIES_IN_A_MESSAGE and fit_a_visit(
            [part for one in (*group, batch) for part in one.parts], card.piece_bytes
        )
        if group and not (is_alike and has_room):
            yield tuple(group)
            group = []
        group.append(batch)
    if group:
        yield tuple(group)
