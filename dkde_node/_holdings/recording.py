"""How the holdings follow the cluster's history: what arrives, what ages, and what is deleted."""

from collections.abc import Sequence
from dataclasses import replace

from dkde_node import _limits as limits
from dkde_node._errors import LimitError
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.slices import Slice
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._protocol.history.blocks import Erasure, Retentions
from dkde_node._protocol.history.history import Arrival, History
from dkde_node._protocol.history.ladder import slot_of
from dkde_node._protocol.history.parts import Part

_DISOWNED_ROUNDS = 3  # for so long a deletion counts although the node holds the stream again


def check_room(holdings: Holdings) -> None:
    unsent = sum(batch.size_bytes for batch in holdings.outbox.sealed)
    if max(holdings.history.size_bytes, unsent) > limits.MAX_HISTORY_BYTES:
        raise LimitError(
            f"the history has reached its limit of {limits.MAX_HISTORY_BYTES // limits.MIB:,} MiB; "
            "delete a stream with `everywhere=true`, or wait until old rows leave"
        )


def sealed(holdings: Holdings) -> Holdings:
    """With the open batch closed, so that it can be offered once that is stored."""
    return holdings.with_history(holdings.history, holdings.outbox.closed())


def taking(holdings: Holdings, arrivals: Sequence[Arrival], around: Surroundings) -> Holdings:
    history = holdings.history
    for arrival in arrivals:
        history = history.plus(arrival, around.time)
    outbox, erasures = holdings.outbox.beside(history), history.erasures
    if erasures is not holdings.history.erasures:
        outbox = outbox.changed(lambda batch: batch.without(erasures))
        for name, erasure in erasures.items():
            if erasure.at > holdings.history.erased_at(name):
                holdings = _without_rows_before(holdings, name, erasure.at - around.offset_s)
    return holdings.with_history(history, outbox)


def aged(holdings: Holdings, around: Surroundings, widen_at: float, delete_at: float) -> Holdings:
    holdings = with_earlier_rows(holdings, around)
    if not (holdings.history.digest or holdings.outbox.blocks or holdings.disowned):
        return holdings
    keep_s = retentions(holdings, around)
    history = holdings.history.aged(around.time, widen_at, delete_at, around.period_s, keep_s)
    outbox = holdings.outbox.changed(lambda batch: batch.without_expired(delete_at, keep_s))
    disowned = {
        name: at
        for name, at in holdings.disowned.items()
        if _is_still_disowned(name, at, holdings, history, around)
    }
    holdings = holdings if disowned == holdings.disowned else replace(holdings, disowned=disowned)
    return holdings.with_history(history, outbox)


def retentions(holdings: Holdings, around: Surroundings) -> Retentions:
    """The longest that any node defines."""
    defined = [s for streams in around.heard for s in streams.all] + [*holdings.streams.values()]
    keep_s: dict[str, float] = {}
    for stream in defined:
        keep_s[stream.name] = max(keep_s.get(stream.name, 0), stream.definition.history_s or 0)
    return keep_s


def _is_still_disowned(
    name: str, at: float, holdings: Holdings, history: History, around: Surroundings
) -> bool:
    if history.erased_at(name) >= at:
        return False
    is_recent = around.time < at + _DISOWNED_ROUNDS * around.period_s
    return is_recent or (name in history.counts and name not in holdings.streams)


def _without_rows_before(holdings: Holdings, name: str, erased_at: float) -> Holdings:
    held = holdings.streams.get(name)
    if held is None or held.definition.history_s is None:
        return holdings
    kept = [part for part in held.slices if not part.recorded or part.last_at >= erased_at]
    if not kept and held.created_at < erased_at:
        return holdings.without_stream(name)
    return holdings.with_stream(held.with_slices(kept))


def with_earlier_rows(holdings: Holdings, around: Surroundings) -> Holdings:
    """Rows from before their stream had history join it, at the time of their slice's last row."""
    for stream in holdings.streams.values():
        is_free = stream.definition.keeps_history and not stream.floor
        if is_free and (free := _recordable(stream)):
            parts = _parts_of(stream, free, around, holdings.era(stream.name))
            slices = (replace(p, recorded=True) if p in free else p for p in stream.slices)
            holdings = holdings.with_stream(stream.with_slices(slices), parts, around.time)
    return holdings


def _recordable(stream: LocalStream) -> list[Slice]:
    return [part for part in stream.slices if part.is_recordable and stream.may_show(part)]


def _parts_of(
    stream: LocalStream, slices: Sequence[Slice], around: Surroundings, era: float
) -> list[Part]:
    parts = []
    for part in slices:
        time = part.last_at + around.offset_s if part.last_wall is None else part.last_wall
        slot = slot_of(min(time, around.time), stream.definition, around.time)
        parts.append(Part.of(stream.declaration, slot, part.summaries, around.time, era))
    return parts


def deleting(holdings: Holdings, name: str, everywhere: bool, around: Surroundings) -> Holdings:
    """The shared history goes at once, or else when every node has deleted the stream."""
    rest = holdings.without_stream(name).without_baseline(name)
    if not (everywhere or has_history(holdings, name, around)):
        return rest
    parts = (
        p for block in (*holdings.history.blocks, *holdings.outbox.blocks) for p in block.parts
    )
    latest = max((part.last_taken_at for part in parts if part.stream.name == name), default=0.0)
    at = max(around.time, holdings.era(name), latest) + 1e-6
    if everywhere:
        return taking(rest, [Arrival(erasures={name: Erasure.of(at)})], around)
    return replace(rest, disowned={**rest.disowned, name: at})


def has_history(holdings: Holdings, name: str, around: Surroundings) -> bool:
    held = holdings.streams.get(name)
    known = [held] if held else [] if name in around.deleted else around.variants(name)
    return name in holdings.history.counts or any(s.definition.history_s for s in known)
