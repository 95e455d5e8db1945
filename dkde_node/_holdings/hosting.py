"""A hub's side of a gateway's call. A delivered batch joins the hub's own, and travels as they do.

A batch may be offered first only once. So its gateway names one run of one hub, which can tell
whether it has had the batch before. On every other hub the batch is a retry.
"""

from dataclasses import replace

from dkde_node import _limits as limits
from dkde_node._errors import ConflictError
from dkde_node._holdings import recording
from dkde_node._holdings.holdings import Holdings
from dkde_node._protocol.gateways.visits import Closing, Fate, Visit, Visited
from dkde_node._protocol.history.blocks import Block
from dkde_node._protocol.history.callers import Caller
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.history import Arrival
from dkde_node._protocol.messages import Identity
from dkde_node._protocol.node import Node

_LARGEST_SERIAL = (1 << 63) - 1  # on the wire


def hosting(holdings: Holdings, visit: Visit, hub: Identity, time: float) -> Holdings:
    """The result must be stored before the visit is answered."""
    for batch in visit.batches:
        if _fate_of(batch.cover, holdings) is Fate.UNKNOWN:
            recording.check_room(holdings)
            own = Block(batch.cover, batch.parts, time).without(holdings.history.erasures)
            outbox = holdings.outbox.hosting(own, may_offer_first=visit.to == hub)
            holdings = holdings.with_history(holdings.history, outbox)
    if visit.closing is None:
        return holdings
    return _noting(holdings, _caller(visit, visit.closing, holdings, time), time)


def answer_to(visit: Visit, holdings: Holdings, node: Node, now: float) -> Visited:
    fates = tuple(_fate_of(cover, holdings) for cover in visit.awaited)
    erasures = holdings.history.erasures
    told = {name: erasures[name] for name in visit.streams if name in erasures}
    times = node.historian.clocks.time(now), node.historian.vouched_time(now)
    return Visited(node.identity, *times, fates, told)


def retiring(holdings: Holdings, gateway: str, time: float) -> Holdings:
    """By its id, or by a name that only one has."""
    expected = holdings.history.callers.expected
    found = [caller for caller in expected if gateway in (f"{caller.id:016x}", caller.name)]
    if len(found) != 1:
        how_many = f"{len(found)} gateways have" if found else "no gateway has"
        raise ConflictError(
            f"{how_many} the name or id {gateway[:80]!r}; `dkde gateways` lists their ids"
        )
    retired = replace(found[0], serial=_after(found[0]), is_retired=True)
    return _noting(holdings, retired, time)


def _fate_of(cover: Cover, holdings: Holdings) -> Fate:
    if holdings.history.cover.holds(cover):
        return Fate.IN_HISTORY
    return Fate.STORED if cover.mark in holdings.outbox.marks else Fate.UNKNOWN


def _caller(visit: Visit, closing: Closing, holdings: Holdings, time: float) -> Caller:
    earlier = holdings.history.callers.by_id.get(visit.gateway)
    serial = max(closing.calls, _after(earlier)) if earlier else closing.calls
    streams = visit.streams if len(visit.streams) <= limits.MAX_CALLER_STREAMS else None
    terms = closing.interval_s, closing.ahead_s, streams, closing.is_last, serial
    return Caller(visit.gateway, closing.name, time, *terms)


def _after(caller: Caller) -> int:
    return min(caller.serial + 1, _LARGEST_SERIAL)


def _noting(holdings: Holdings, caller: Caller, time: float) -> Holdings:
    history = holdings.history.plus(Arrival(callers=[caller]), time)
    return holdings.with_history(history, holdings.outbox)
