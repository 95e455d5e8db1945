"""Wire format 2, to and from the model. `docs/wire-format.md` describes it.

It has compact kernels, and the messages of a gathered round and of the history. Its headers, views
and stamps are those of version 1.
"""

import struct
from itertools import starmap
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from dkde_node._protocol import messages
from dkde_node._protocol.gossip.census import TOKENS, Census
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.gossip.sample import ROW_TOKENS, RowToken
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire import v1
from dkde_node._protocol.wire import v2_history as history
from dkde_node._protocol.wire.v1_streams import Id
from dkde_node._protocol.wire.v2_streams import pack_streams, unpack_streams

_TOKEN, _ROW_TOKEN = struct.Struct("<Qf"), struct.Struct("<3f")
_MOST_STREAMS = 1024  # that a parcel or a result speaks of
_Share = Annotated[float, Meta(ge=0, le=1)]


class _Mass(v1.Array, frozen=True):
    share: v1.Amount
    absent: v1.Amount
    tokens: bytes
    row_tokens: bytes | None
    streams: SharedStreams


class _Roster(v1.Array, frozen=True):
    ids: bytes
    stakes: bytes


class _Mark(v1.Array, frozen=True):
    stream: Id
    value: Id
    moved: bool


class _Parcel(v1.Array, frozen=True):
    roster: _Roster
    marks: Annotated[tuple[_Mark, ...], Meta(max_length=_MOST_STREAMS)]
    streams: SharedStreams
    is_spare: bool
    awaited: Annotated[tuple[tuple[Id, _Share], ...], Meta(max_length=16)]
    gone: Annotated[tuple[Id, ...], Meta(max_length=16)]
    offer: history.OfferV2


class _Lag(v1.Array, frozen=True):
    round: v1.RoundNumber
    nodes: v1.Nodes
    behind_s: v1.Seconds


class _Entry(v1.Array, frozen=True):
    stream: Id
    mark: Id
    calm: Annotated[int, Meta(ge=0, le=255)]
    lag: _Lag | None


class _Tally(v1.Array, frozen=True):
    entries: Annotated[tuple[_Entry, ...], Meta(max_length=_MOST_STREAMS)]
    roster_mark: Id
    roster: _Roster | None


class _Greeted(v1.Greeted, frozen=True, tag=2):
    news: SharedStreams | None = None
    wall: v1.Time | None = None
    digest: Id | None = None
    skew: v1.Skew | None = None


class _Exchange(v1.Array, frozen=True, tag=3):
    header: v1.Header
    to: v1.Identity
    id: Id
    mass: _Mass
    final: bool


class _Exchanged(v1.Array, frozen=True, tag=4):
    header: v1.Header
    mass: _Mass


class _Fetch(v1.Array, frozen=True, tag=5):
    header: v1.Header
    has: Annotated[tuple[Id, ...], Meta(max_length=_MOST_STREAMS)]
    of_round: v1.RoundNumber | None


class _Fetched(v1.Array, frozen=True, tag=6):
    header: v1.Header
    estimate: v1.Stamp
    streams: SharedStreams
    tally: _Tally | None
    blocks: history.Blocks


class _Knock(v1.Array, frozen=True, tag=9):
    header: v1.Header
    standing: v1.Standing
    insists: bool


class _HandOver(v1.Array, frozen=True, tag=10):
    header: v1.Header
    parcel: _Parcel


class _Announce(v1.Array, frozen=True, tag=11):
    header: v1.Header
    news: SharedStreams


class _Accepted(v1.Array, frozen=True, tag=12):
    header: v1.Header


class _Referred(v1.Array, frozen=True, tag=13):
    header: v1.Header
    others: v1.Candidates
    is_full: bool


class _Sync(v1.Array, frozen=True, tag=14):
    header: v1.Header
    note: history.NoteV2


class _Synced(v1.Array, frozen=True, tag=15):
    header: v1.Header
    note: history.NoteV2


class _Request(v1.Array, frozen=True):
    message: v1.Greeting | _Exchange | _Fetch | v1.Farewell | _Knock | _HandOver | _Announce | _Sync


class _Reply(v1.Array, frozen=True):
    message: _Greeted | _Exchanged | _Fetched | v1.Refusal | _Accepted | _Referred | _Synced


_SPELLINGS: dict[type, type] = {
    messages.Greeting: v1.Greeting,
    messages.Greeted: _Greeted,
    messages.Exchange: _Exchange,
    messages.Exchanged: _Exchanged,
    messages.Fetch: _Fetch,
    messages.Fetched: _Fetched,
    messages.Farewell: v1.Farewell,
    messages.Refusal: v1.Refusal,
    messages.Knock: _Knock,
    messages.HandOver: _HandOver,
    messages.Announce: _Announce,
    messages.Accepted: _Accepted,
    messages.Referred: _Referred,
    messages.Sync: _Sync,
    messages.Synced: _Synced,
}
_MEANINGS = {spelling: meaning for meaning, spelling in _SPELLINGS.items()}


def from_model(message: messages.Request | messages.Reply) -> object:
    """The message in the types that msgpack writes."""
    source: Any = message
    match message:
        case messages.Exchange(mass=mass) | messages.Exchanged(mass=mass):
            source = replace(source, mass=_packed(mass))
        case messages.HandOver(parcel=parcel):
            source = replace(
                source, parcel=replace(source.parcel, offer=history.spell_offer(parcel.offer))
            )
        case messages.Fetched(blocks=blocks):
            source = replace(source, blocks=tuple(map(history.spell_block, blocks)))
        case messages.Sync(note=note) | messages.Synced(note=note):
            source = replace(source, note=history.spell_note(note))
    spelled: object = msgspec.convert(source, _SPELLINGS[type(message)], from_attributes=True)
    return msgspec.to_builtins(spelled, builtin_types=(bytes,), enc_hook=pack_streams)


def to_model(plain: object, *, is_request: bool) -> Any:
    """Raises `ValueError` or `msgspec.ValidationError`."""
    kind: type[_Request | _Reply] = _Request if is_request else _Reply
    spelled = msgspec.convert(
        [plain], kind, dec_hook=unpack_streams, builtin_types=(bytes,)
    ).message
    source: Any = spelled
    match spelled:
        case _Exchange(mass=mass) | _Exchanged(mass=mass):
            source = replace(source, mass=_unpacked(mass))
        case _HandOver(parcel=parcel):
            source = replace(
                source, parcel=replace(source.parcel, offer=history.read_offer(parcel.offer))
            )
        case _Fetched(blocks=blocks):
            source = replace(source, blocks=history.read_blocks(blocks))
        case _Sync(note=note) | _Synced(note=note):
            source = replace(source, note=history.read_note(note))
    return msgspec.convert(source, _MEANINGS[type(spelled)], from_attributes=True)


def _packed(mass: Mass) -> _Mass:
    census, of_rows = mass.census, mass.census.row_tokens
    tokens = b"".join(starmap(_TOKEN.pack, census.tokens))
    row_tokens = None if of_rows is None else b"".join(starmap(_ROW_TOKEN.pack, of_rows))
    return _Mass(census.share, census.absent, tokens, row_tokens, mass.streams)


def _unpacked(mass: _Mass) -> Mass:
    of_rows = None if mass.row_tokens is None else _row_tokens(mass.row_tokens)
    return Mass(Census(mass.share, mass.absent, _tokens(mass.tokens), of_rows), mass.streams)


def _tokens(packed: bytes) -> tuple[tuple[int, float], ...]:
    if len(packed) % _TOKEN.size or len(packed) > TOKENS * _TOKEN.size:
        raise ValueError(f"the tokens are not up to {TOKENS} pairs")
    tokens = tuple(_TOKEN.iter_unpack(packed))
    if not all(0 <= weight <= 1e9 for _, weight in tokens):
        raise ValueError("a token is out of range")
    return tokens


def _row_tokens(packed: bytes) -> tuple[RowToken, ...]:
    if len(packed) % _ROW_TOKEN.size or len(packed) > ROW_TOKENS * _ROW_TOKEN.size:
        raise ValueError(f"the row tokens are not up to {ROW_TOKENS} triples")
    tokens = tuple(map(RowToken._make, _ROW_TOKEN.iter_unpack(packed)))
    for key, stake, weight in tokens:
        if not (0 < key <= 1e30 and 1e-13 <= stake <= 1e13 and 0 <= weight <= 1e9):
            raise ValueError("a row token is out of range")
    return tokens
