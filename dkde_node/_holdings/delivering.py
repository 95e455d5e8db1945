"""How a gateway's holdings change: as its clock is set, and in the course of a call."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec

from dkde_node import _limits as limits
from dkde_node._errors import ConflictError, UnusableStorageError
from dkde_node._holdings import recording
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.site import door
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.definition import Definition
from dkde_node._protocol.gateways.dispatches import Card, Dispatch, Dispatches, Drop, DropCause
from dkde_node._protocol.gateways.thinning import pieces, thinned
from dkde_node._protocol.gateways.visits import Fate, Outlook, Visited
from dkde_node._protocol.history import parts as merging
from dkde_node._protocol.history.blocks import Block
from dkde_node._protocol.history.clocks import TOLERANCE_S
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.history import Arrival
from dkde_node._protocol.history.ladder import Slot
from dkde_node._protocol.history.outbox import Outbox
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.messages import Identity

_SLEW_S = 0.5  # by which the time may differ from a wall clock that is right


def as_delivered(definition: Definition) -> Definition:
    """A gateway's rows reach the cluster through the history, for as long as they would count."""
    if definition.history_s or definition.min_kernel_weight:
        return definition
    history_s = max(definition.window_s or limits.MAX_WINDOW_S, limits.MIN_HISTORY_S)
    return msgspec.structs.replace(definition, history_s=history_s)


def with_history(stream: LocalStream) -> LocalStream:
    definition = as_delivered(stream.definition)
    return stream if definition is stream.definition else replace(stream, definition=definition)


def for_a_gateway(name: str, definition: Definition) -> Definition:
    if definition.min_kernel_weight:
        raise _under_a_floor(name)
    return as_delivered(definition)


def deliverable(stream: LocalStream) -> LocalStream:
    if stream.new_floor or stream.floor:
        raise _under_a_floor(stream.name)
    return with_history(stream)


def _under_a_floor(name: str) -> ConflictError:
    return ConflictError(
        f"stream {name!r} has a min_kernel_weight, under which a gateway cannot deliver rows; "
        "define it on this node without one, and start the node with --min-rows"
    )


def dispatches_in(holdings: Holdings) -> Dispatches:
    assert holdings.dispatches is not None
    return holdings.dispatches


def started(holdings: Holdings, wall_offset_s: float) -> Holdings:
    """Rows that may have left as those of a node in a cluster must not get new ids here."""
    has_history = holdings.outbox.blocks or holdings.history.counts or holdings.withheld
    if holdings.dispatches is None and has_history:
        raise UnusableStorageError(
            "this data directory holds a history, which a gateway does not keep; start the node "
            "once with --seed and without --sync-interval, so that the cluster takes the rows, "
            "and then give the gateway a new --data-dir"
        )
    own = replace(holdings.dispatches or Dispatches(), offset_s=wall_offset_s, is_told=False)
    return replace(holdings, dispatches=own)


def waiting(holdings: Holdings) -> list[Block]:
    """The batches that no hub has acknowledged."""
    by_mark = dispatches_in(holdings).by_mark
    found = ((batch, by_mark.get(batch.cover.mark)) for batch in holdings.outbox.blocks)
    return [batch for batch, dispatch in found if dispatch is None or not dispatch.is_delivered]


def rows_in(batches: Sequence[Block]) -> float:
    return sum(part.packed.count for batch in batches for part in batch.parts)


def aged(holdings: Holdings, around: Surroundings, wall_offset_s: float) -> Holdings:
    """Between calls. No row is deleted, since only a hub can tell that the clock is right."""
    own = dispatches_in(holdings)
    gap_s = abs(wall_offset_s - own.offset_s)
    if gap_s > _SLEW_S and not (own.is_told and gap_s > TOLERANCE_S):
        holdings = _going_by(holdings, wall_offset_s)
    around = replace(around, offset_s=dispatches_in(holdings).offset_s)
    holdings = door.settled(holdings.changed(with_history), around)
    holdings = recording.with_earlier_rows(holdings, around)
    outbox = holdings.outbox
    if outbox.open is not None and (wider := outbox.open.widened(around.time)) is not outbox.open:
        outbox = replace(outbox, open=wider)
    return holdings.with_history(holdings.history, outbox)


def _going_by(holdings: Holdings, offset_s: float) -> Holdings:
    """A board with no battery boots with a wrong clock. Its steady clock still dates the rows."""
    own, outbox = dispatches_in(holdings), holdings.outbox
    shift_s = offset_s - own.offset_s
    if outbox.open is not None and not own.is_told and abs(shift_s) > TOLERANCE_S:
        parts = merging.pooled(_shifted(part, shift_s) for part in outbox.open.parts)
        outbox = replace(outbox, open=replace(outbox.open, parts=parts))
    return replace(holdings, outbox=outbox, dispatches=replace(own, offset_s=offset_s))


def _shifted(part: Part, shift_s: float) -> Part:
    """Rows that were old when they came brought their own times, and keep them."""
    slot, taken_at = part.slot, max(part.taken_at + shift_s, part.era)
    if part.taken_at <= max(slot.end + limits.MAX_FUTURE_S, part.era):
        middle_ms = slot.start_ms + slot.width_ms // 2 + round(1000 * shift_s)
        slot = Slot.around(middle_ms, slot.width_ms)
    return replace(part, slot=slot, taken_at=taken_at, last_taken_at=taken_at)


def prepared(
    holdings: Holdings,
    awaited: Sequence[Cover],
    answer: Visited,
    around: Surroundings,
    card: Card,
) -> Holdings:
    """After the first answer of a call, with every row in a batch that has a dispatch."""
    holdings = _going_by(holdings, around.offset_s)
    rest = recording.taking(holdings, [Arrival(erasures=answer.erasures)], around)
    holdings = _noting_drop(holdings, rest, "deleted", around.time)
    fates = {cover.mark: fate for cover, fate in zip(awaited, answer.fates, strict=False)}
    own, outbox = dispatches_in(holdings), holdings.outbox.closed()
    by_mark = {**own.by_mark, **{m: Dispatch(None) for m, fate in fates.items() if fate}}
    kept = tuple(b for b in outbox.sealed if fates.get(b.cover.mark) is not Fate.IN_HISTORY)
    holdings = replace(
        holdings, outbox=replace(outbox, sealed=kept), dispatches=replace(own, by_mark=by_mark)
    )
    passed_at = -math.inf if answer.passed_at is None else answer.passed_at
    holdings = _without_expired(holdings, passed_at, around)
    outbox = _packed_up(holdings.outbox, by_mark.keys(), passed_at, card)
    marks = (batch.cover.mark for batch in outbox.sealed)
    by_mark = {mark: by_mark.get(mark, Dispatch(answer.hub)) for mark in marks}
    is_told = own.is_told or answer.passed_at is not None
    own = replace(dispatches_in(holdings), by_mark=by_mark, is_told=is_told)
    return replace(holdings, outbox=outbox, dispatches=own)


def _without_expired(holdings: Holdings, passed_at: float, around: Surroundings) -> Holdings:
    keep_s = recording.retentions(holdings, around)
    outbox = holdings.outbox.changed(lambda batch: batch.without_expired(passed_at, keep_s))
    return _noting_drop(holdings, replace(holdings, outbox=outbox), "expired", around.time)


def _noting_drop(was: Holdings, rest: Holdings, cause: DropCause, time: float) -> Holdings:
    if (lost := rows_in(waiting(was)) - rows_in(waiting(rest))) <= 0:
        return rest
    own = dispatches_in(rest)
    return replace(rest, dispatches=replace(own, drops={**own.drops, cause: Drop(lost, time)}))


def _packed_up(outbox: Outbox, sent: Collection[int], passed_at: float, card: Card) -> Outbox:
    """The batches that have never left become one, or several small ones.

    The first takes their ids. So a copy of the directory from before that learns that its rows
    have been delivered, and does not send them under new ids.
    """
    fresh = [batch for batch in outbox.sealed if batch.cover.mark not in sent]
    if not fresh:
        return outbox
    parts = merging.pooled((part for batch in fresh for part in batch.parts), passed_at)
    time = max(batch.made_at for batch in fresh)
    first, *rest = pieces(thinned(parts, card.interval_s), card.piece_bytes)
    made = [Block(Cover.union(batch.cover for batch in fresh), first, time)]
    for number, piece in enumerate(rest, outbox.batches):
        made.append(Block(Cover.of(outbox.origin, number), piece, time))
    sealed = *(batch for batch in outbox.sealed if batch.cover.mark in sent), *made
    return replace(outbox, batches=outbox.batches + len(rest), sealed=sealed)


def addressee(holdings: Holdings, batch: Block) -> Identity | None:
    return dispatches_in(holdings).by_mark[batch.cover.mark].to


def delivered(holdings: Holdings, batches: Sequence[Block]) -> Holdings:
    """They stay until a later call finds them in the history, in case their hub dies first."""
    own = dispatches_in(holdings)
    by_mark = {**own.by_mark, **{batch.cover.mark: Dispatch(None) for batch in batches}}
    return replace(holdings, dispatches=replace(own, by_mark=by_mark))


def concluded(holdings: Holdings, told: Outlook | None, time: float) -> Holdings:
    """A hub that has no outlook yet, as just after its start, leaves the last one in place."""
    own = dispatches_in(holdings)
    if told is not None and own.outlook is not None:
        held = own.outlook
        declarations = held.declarations if told.declarations is None else told.declarations
        estimates = held.estimates if told.estimates is None else told.estimates
        told = Outlook(told.marks, declarations, estimates, told.glosses)
    own = replace(own, called_at=time, calls=own.calls + 1)
    if told is not None:
        own = replace(own, outlook=told, copied_at=time)
    return replace(holdings, dispatches=own)
