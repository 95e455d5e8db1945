"""A gateway's visits in wire format 2. `docs/wire-format.md` describes them."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from dkde_node import _limits as limits
from dkde_node._model.provenance import Provenance
from dkde_node._protocol.gateways import visits
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire import v2_history as history
from dkde_node._protocol.wire.v1 import Array, Identity, RoundNumber, Seconds, Text, Time
from dkde_node._protocol.wire.v1_streams import Id
from dkde_node._protocol.wire.v2_streams import pack_streams, unpack_streams

_Words = Annotated[str, Meta(max_length=limits.MAX_WARNING_CHARS)]


class _Closing(Array, frozen=True):
    name: Text
    interval_s: history.Interval
    ahead_s: Time
    is_last: bool
    calls: Id
    has: tuple[Id, Id]


class _Visit(Array, frozen=True, tag=16):
    cluster: Text
    gateway: Id
    streams: tuple[history.StreamName, ...]
    awaited: tuple[bytes, ...]
    batches: history.Blocks
    to: Identity | None
    closing: _Closing | None


class _Gloss(Array, frozen=True):
    stream: history.StreamName
    round: RoundNumber | None
    age_s: Seconds | None
    converged: bool
    imbalance: Annotated[float, Meta(ge=0, le=1)]
    nodes: Annotated[int, Meta(ge=0, le=1_000_000_000)]
    span: tuple[Time, Time] | None
    warnings: Annotated[tuple[_Words, ...], Meta(max_length=limits.MAX_WARNINGS)]
    has_tags: bool


class _Outlook(Array, frozen=True):
    marks: tuple[Id, Id]
    declarations: SharedStreams | None
    estimates: SharedStreams | None
    glosses: tuple[_Gloss, ...]


class _Visited(Array, frozen=True, tag=17):
    hub: Identity
    time: Time
    passed_at: Time | None
    fates: tuple[visits.Fate, ...]
    erasures: history.ErasuresV2
    outlook: _Outlook | None


class _Declined(Array, frozen=True, tag=18):
    cause: _Words


def from_model(message: visits.Visit | visits.Visited | visits.Declined) -> object:
    """The message in the types that msgpack writes."""
    source: Any = message
    kind: type = _Declined
    if isinstance(message, visits.Visit):
        awaited = tuple(cover.packed for cover in message.awaited)
        batches = tuple(map(history.spell_block, message.batches))
        kind, source = _Visit, replace(source, awaited=awaited, batches=batches)
    elif isinstance(message, visits.Visited):
        outlook = None if message.outlook is None else _spelled(message.outlook)
        erasures = history.spell_erasures(message.erasures)
        kind, source = _Visited, replace(source, erasures=erasures, outlook=outlook)
    return _plain(msgspec.convert(source, kind, from_attributes=True))


def to_model(plain: object, *, is_request: bool) -> Any:
    """Raises `ValueError` or `msgspec.ValidationError`."""
    source: Any = _typed(plain, _Visit if is_request else _Visited | _Declined)
    if isinstance(source, _Declined):
        return visits.Declined(source.cause)
    if is_request:
        history.check_covers(source.awaited)
        awaited = tuple(map(Cover.from_bytes, source.awaited))
        source = replace(source, awaited=awaited, batches=history.read_blocks(source.batches))
        return msgspec.convert(source, visits.Visit, from_attributes=True)
    outlook = None if source.outlook is None else _meant(source.outlook)
    source = replace(source, erasures=history.read_erasures(source.erasures), outlook=outlook)
    return msgspec.convert(source, visits.Visited, from_attributes=True)


def spell_outlook(outlook: visits.Outlook) -> bytes:
    """For storage."""
    return msgspec.msgpack.encode(_plain(_spelled(outlook)))


def read_outlook(spelled: bytes) -> visits.Outlook:
    return _meant(_typed(msgspec.msgpack.decode(spelled), _Outlook))


def _spelled(outlook: visits.Outlook) -> _Outlook:
    glosses = []
    for name, gloss in outlook.glosses.items():
        _, *figures = msgspec.structs.astuple(gloss.provenance)
        rest = gloss.span, gloss.warnings, gloss.has_tags
        glosses.append(_Gloss(name, *figures, *rest))  # type: ignore[call-arg]
    return _Outlook(outlook.marks, outlook.declarations, outlook.estimates, tuple(glosses))


def _meant(spelled: _Outlook) -> visits.Outlook:
    glosses = {
        own.stream: visits.Gloss(
            Provenance("cluster", own.round, own.age_s, own.converged, own.imbalance, own.nodes),
            own.span,
            own.warnings,
            own.has_tags,
        )
        for own in spelled.glosses
    }
    return visits.Outlook(spelled.marks, spelled.declarations, spelled.estimates, glosses)


def _plain(spelled: object) -> object:
    return msgspec.to_builtins(spelled, builtin_types=(bytes,), enc_hook=pack_streams)


def _typed(plain: object, kind: Any) -> Any:
    return msgspec.convert(plain, kind, dec_hook=unpack_streams, builtin_types=(bytes,))
