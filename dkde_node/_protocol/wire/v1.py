"""Wire format 1, to and from the model. `docs/wire-format.md` describes it.

These structs and their bounds never change, but that a field with a default may be appended: a
decoder skips what it does not know. A struct and its twin in the model have the same field names,
so the two convert by name, and a field that the model gains later is simply not written.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from dkde_node._protocol import messages
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire.v1_streams import Id, pack_streams, unpack_streams

_RoundNumber = Annotated[int, Meta(ge=0, le=1 << 62)]
_Seconds = Annotated[float, Meta(ge=0, le=1e10)]
_Amount = Annotated[float, Meta(ge=0, le=1e9)]
_Address = Annotated[
    str,
    Meta(max_length=300, pattern=r"^(https://)?([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}\Z"),
]


class _Array(msgspec.Struct, frozen=True, array_like=True):
    pass


class _Identity(_Array, frozen=True):
    id: Id
    incarnation: Id


class _Descriptor(_Array, frozen=True):
    identity: _Identity
    address: _Address
    age_ms: Annotated[int, Meta(ge=0, le=1 << 40)]


class _Pace(_Array, frozen=True):
    length_s: Annotated[float, Meta(ge=0.01, le=3_600)]
    period_s: Annotated[float, Meta(le=86_400)]


class _Sighting(_Array, frozen=True):
    pace: _Pace
    age_s: _Seconds


class _Clock(_Array, frozen=True):
    number: _RoundNumber
    age_s: _Seconds
    pace: _Pace
    slowest: _Pace


class _Header(_Array, frozen=True):
    cluster: Annotated[str, Meta(min_length=1, max_length=200)]
    sender: _Identity
    address: _Address
    configured: _Pace
    clock: _Clock
    speaks: Annotated[tuple[Id, ...], Meta(max_length=64)] = (1,)


class _Stamp(_Array, frozen=True):
    round: _RoundNumber
    age_s: _Seconds
    nodes: Annotated[int, Meta(ge=1, le=1_000_000_000)]
    imbalance: Annotated[float, Meta(ge=0, le=1)]


class _Census(_Array, frozen=True):
    share: _Amount
    absent: _Amount
    tokens: Annotated[tuple[tuple[Annotated[int, Meta(ge=0)], _Amount], ...], Meta(max_length=16)]


class _Mass(_Array, frozen=True):
    census: _Census
    streams: SharedStreams  # spelled by `v1_streams`


_View = Annotated[tuple[_Descriptor, ...], Meta(max_length=200)]


class _Greeting(_Array, frozen=True, tag=1):
    header: _Header
    view: _View


class _Greeted(_Array, frozen=True, tag=2):
    header: _Header
    view: _View
    estimate: _Stamp | None
    sightings: Annotated[tuple[_Sighting, ...], Meta(max_length=8)] = ()


class _Exchange(_Array, frozen=True, tag=3):
    header: _Header
    to: _Identity
    id: Id
    mass: _Mass
    final: bool


class _Exchanged(_Array, frozen=True, tag=4):
    header: _Header
    mass: _Mass


class _Fetch(_Array, frozen=True, tag=5):
    header: _Header


class _Fetched(_Array, frozen=True, tag=6):
    header: _Header
    estimate: _Stamp
    streams: SharedStreams


class _Farewell(_Array, frozen=True, tag=7):
    header: _Header


class _Refusal(_Array, frozen=True, tag=8):
    header: _Header
    reason: Literal["other-cluster", "other-node", "other-round", "leaving", "busy", "no-estimate"]


# msgspec analyses a struct's types once, but a bare union's on every call.
class _Request(_Array, frozen=True):
    message: _Greeting | _Exchange | _Fetch | _Farewell


class _Reply(_Array, frozen=True):
    message: _Greeted | _Exchanged | _Fetched | _Refusal


_SPELLINGS: dict[type, type] = {
    messages.Greeting: _Greeting,
    messages.Greeted: _Greeted,
    messages.Exchange: _Exchange,
    messages.Exchanged: _Exchanged,
    messages.Fetch: _Fetch,
    messages.Fetched: _Fetched,
    messages.Farewell: _Farewell,
    messages.Refusal: _Refusal,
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
