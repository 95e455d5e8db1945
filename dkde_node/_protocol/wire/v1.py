"""Wire format 1, to and from the model. `docs/wire-format.md` describes it.

These structs and their bounds never change, but that a field with a default may be appended: a
decoder skips what it does not know. A struct and its twin in the model have the same field names,
so the two convert by name, and a field that the model gains later is simply not written. Later
versions use the parts that have no underscore.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from dkde_node._protocol import messages
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire.v1_streams import Id, pack_streams, unpack_streams

RoundNumber = Annotated[int, Meta(ge=0, le=1 << 62)]
Seconds = Annotated[float, Meta(ge=0, le=1e10)]
Time = Annotated[float, Meta(ge=-1e12, le=1e12)]
Text = Annotated[str, Meta(min_length=1, max_length=200)]
Nodes = Annotated[int, Meta(ge=1, le=1_000_000_000)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
_Address = Annotated[
    str,
    Meta(max_length=300, pattern=r"^(https://)?([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}\Z"),
]


class Array(msgspec.Struct, frozen=True, array_like=True):
    pass


class Identity(Array, frozen=True):
    id: Id
    incarnation: Id


class _Descriptor(Array, frozen=True):
    identity: Identity
    address: _Address
    age_ms: Annotated[int, Meta(ge=0, le=1 << 40)]


class _Pace(Array, frozen=True):
    length_s: Annotated[float, Meta(ge=0.01, le=3_600)]
    period_s: Annotated[float, Meta(le=86_400)]


class _Sighting(Array, frozen=True):
    pace: _Pace
    age_s: Seconds


class _Clock(Array, frozen=True):
    number: RoundNumber
    age_s: Seconds
    pace: _Pace
    slowest: _Pace
    way: messages.Way = messages.Way.ONLY_GOSSIP
    next_way: messages.Way = messages.Way.ONLY_GOSSIP


class Standing(Array, frozen=True):
    rank: Annotated[float, Meta(gt=0, le=2)]
    hops: Annotated[int, Meta(ge=0, le=1_000_000_000)]


class _Candidate(Array, frozen=True):
    id: Id
    address: _Address


Candidates = Annotated[tuple[_Candidate, ...], Meta(max_length=16)]


class _Ballot(Array, frozen=True):
    candidates: Candidates
    standing: Standing | None


class Header(Array, frozen=True):
    cluster: Annotated[str, Meta(min_length=1, max_length=200)]
    sender: Identity
    address: _Address
    configured: _Pace
    clock: _Clock
    speaks: Annotated[tuple[Id, ...], Meta(max_length=64)] = (1,)
    dials_out: bool = False
    stake: Annotated[float, Meta(ge=0, le=1e13)] = 0.0
    ballot: _Ballot | None = None


class Stamp(Array, frozen=True):
    round: RoundNumber
    age_s: Seconds
    nodes: Nodes
    imbalance: Annotated[float, Meta(ge=0, le=1)]
    gathered: bool = False


class _Census(Array, frozen=True):
    share: Amount
    absent: Amount
    tokens: Annotated[tuple[tuple[Annotated[int, Meta(ge=0)], Amount], ...], Meta(max_length=16)]


class _Mass(Array, frozen=True):
    census: _Census
    streams: SharedStreams  # spelled by `v1_streams`


_View = Annotated[tuple[_Descriptor, ...], Meta(max_length=200)]


class Skew(Array, frozen=True):
    name: Text
    ahead_s: Annotated[float, Meta(ge=-1e13, le=1e13)]
    is_outvoted: bool


class Greeting(Array, frozen=True, tag=1):
    header: Header
    view: _View
    call_back: bool = False
    skew: Skew | None = None
    wall: Time | None = None


class Greeted(Array, frozen=True, tag=2):
    header: Header
    view: _View
    estimate: Stamp | None
    sightings: Annotated[tuple[_Sighting, ...], Meta(max_length=8)] = ()


class _Exchange(Array, frozen=True, tag=3):
    header: Header
    to: Identity
    id: Id
    mass: _Mass
    final: bool


class _Exchanged(Array, frozen=True, tag=4):
    header: Header
    mass: _Mass


class _Fetch(Array, frozen=True, tag=5):
    header: Header


class _Fetched(Array, frozen=True, tag=6):
    header: Header
    estimate: Stamp
    streams: SharedStreams


class Farewell(Array, frozen=True, tag=7):
    header: Header


class Refusal(Array, frozen=True, tag=8):
    header: Header
    reason: Literal["other-cluster", "other-node", "other-round", "leaving", "busy", "no-estimate"]


# msgspec analyses a struct's types once, but a bare union's on every call.
class _Request(Array, frozen=True):
    message: Greeting | _Exchange | _Fetch | Farewell


class _Reply(Array, frozen=True):
    message: Greeted | _Exchanged | _Fetched | Refusal


_SPELLINGS: dict[type, type] = {
    messages.Greeting: Greeting,
    messages.Greeted: Greeted,
    messages.Exchange: _Exchange,
    messages.Exchanged: _Exchanged,
    messages.Fetch: _Fetch,
    messages.Fetched: _Fetched,
    messages.Farewell: Farewell,
    messages.Refusal: Refusal,
}
_MEANINGS = {spelling: meaning for meaning, spelling in _SPELLINGS.items()}


def from_model(message: messages.Request | messages.Reply) -> object:
    """The message in the types that msgpack writes."""
    spelled: object = msgspec.convert(message, _SPELLINGS[type(message)], from_attributes=True)
    return msgspec.to_builtins(spelled, builtin_types=(bytes,), enc_hook=pack_streams)


def to_model(plain: object, *, is_request: bool) -> Any:
    """Raises `ValueError` or `msgspec.ValidationError`."""
    kind: type[_Request | _Reply] = _Request if is_request else _Reply
    spelled = msgspec.convert([plain], kind, dec_hook=unpack_streams).message
    return msgspec.convert(spelled, _MEANINGS[type(spelled)], from_attributes=True)
