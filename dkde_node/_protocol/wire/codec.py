"""Messages to and from msgpack: `[version, message]`, in the newest version that both ends speak.

Decoding checks everything, so a message either arrives whole and valid or changes nothing.
"""

from collections.abc import Mapping
from typing import Any, Protocol, cast

import msgpack
import msgspec

from dkde_node import _limits as limits
from dkde_node._errors import InputError
from dkde_node._protocol.gateways.visits import Declined, Visit, Visited
from dkde_node._protocol.messages import FIRST_VERSION, Reply, Request, Versions
from dkde_node._protocol.wire import v1, v2, v2_gateways


class WireFormat(Protocol):
    """What the module of each version offers."""

    def from_model(self, message: Any) -> object: ...
    def to_model(self, plain: object, *, is_request: bool) -> Any: ...


FORMATS: dict[int, WireFormat] = {1: v1, 2: v2}
_GATEWAY_FORMATS: dict[int, WireFormat] = {2: v2_gateways}


class MessageError(InputError):
    """A peer's message is malformed, or of a version that this node does not speak."""


def encode(message: Request | Reply, reader_speaks: Versions = FIRST_VERSION) -> bytes:
    version = max({*message.header.speaks} & {*reader_speaks} & FORMATS.keys(), default=1)
    return cast(bytes, msgpack.packb([version, FORMATS[version].from_model(message)]))


def decode_request(data: bytes) -> Request:
    return cast(Request, _decode(data, FORMATS, is_request=True))


def decode_reply(data: bytes) -> Reply:
    return cast(Reply, _decode(data, FORMATS, is_request=False))


def encode_visit(message: Visit | Visited | Declined) -> bytes:
    return cast(bytes, msgpack.packb([2, v2_gateways.from_model(message)]))


def decode_visit(data: bytes) -> Visit:
    return cast(Visit, _decode(data, _GATEWAY_FORMATS, is_request=True))


def decode_visited(data: bytes) -> Visited | Declined:
    return cast(Visited | Declined, _decode(data, _GATEWAY_FORMATS, is_request=False))


def _decode(data: bytes, formats: Mapping[int, WireFormat], *, is_request: bool) -> object:
    if len(data) > limits.MAX_MESSAGE_BYTES:
        raise MessageError(f"the message is over the limit of {limits.MAX_MESSAGE_BYTES} bytes")
    try:
        match _unpack(data):
            case [int(version), plain] if version in formats and version is not True:
                return formats[version].to_model(plain, is_request=is_request)
            case [int(version), *_] if version not in formats:
                complaint = (
                    f"it is of protocol version {version}, and this node speaks up to version "
                    f"{max(formats)}; upgrade the older node"
                )
            case _:
                complaint = "it is not a version followed by a message"
    except (ValueError, msgspec.ValidationError, msgpack.UnpackException) as error:
        complaint = str(error)[:300] or "it is not msgpack, or is nested too deeply"
    raise MessageError(f"the message is refused: {complaint}")


def _unpack(data: bytes) -> Any:
    """msgpack with a budget of items: one byte of input can otherwise cost sixty of memory."""
    budget = limits.MAX_MESSAGE_ITEMS

    def counted(items: list[Any]) -> list[Any]:
        nonlocal budget
        budget -= len(items) + 1
        if budget < 0:
            raise ValueError(f"it holds over {limits.MAX_MESSAGE_ITEMS} items")
        return items

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(counted(pairs))
        if len(fields) < len(pairs):
            raise ValueError("a map repeats a key")
        return fields

    return msgpack.unpackb(
        data, list_hook=counted, object_pairs_hook=mapping, max_array_len=1024, max_map_len=64
    )
