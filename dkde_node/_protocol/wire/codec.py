"""Messages to and from msgpack: `[version, message]`. `docs/wire-format.md` describes the layout.

Decoding checks everything, so a message either arrives whole and valid or changes nothing.
"""

from typing import Annotated, Any, TypeVar, cast

import msgpack
import msgspec
from msgspec import Meta

from dkde_node import _limits as limits
from dkde_node._errors import InputError
from dkde_node._model.definition import Definition
from dkde_node._model.names import check_stream_name
from dkde_node._protocol.messages import Id, Reply, Request
from dkde_node._protocol.streams import SharedStream, SharedStreams, fits_limits
from dkde_node._protocol.wire.v1_kernels import PackedSummary, pack_summary, unpack_summary

WIRE_VERSION = 1

_Label = Annotated[str, Meta(max_length=limits.MAX_NAME_CHARS)]


class MessageError(InputError):
    """A peer's message is malformed, or of a version that this node does not speak."""


class _PackedStream(msgspec.Struct, frozen=True, array_like=True):
    name: str
    definition: Definition
    revision: Id
    summaries: tuple[tuple[_Label | None, PackedSummary], ...]


class _PackedStreams(msgspec.Struct, frozen=True, array_like=True):
    streams: Annotated[tuple[_PackedStream, ...], Meta(max_length=limits.MAX_STREAMS)]
    left_out: Annotated[
        tuple[Annotated[str, Meta(max_length=3 * limits.MAX_NAME_CHARS)], ...],
        Meta(max_length=limits.MAX_LEFT_OUT_NAMES),
    ]


# msgspec analyses a struct's types once, but a bare union's on every call.
class _VersionedRequest(msgspec.Struct, frozen=True, array_like=True):
    version: int
    message: Request


class _VersionedReply(msgspec.Struct, frozen=True, array_like=True):
    version: int
    message: Reply


_Versioned = TypeVar("_Versioned", _VersionedRequest, _VersionedReply)


def encode(message: Request | Reply) -> bytes:
    plain = msgspec.to_builtins(message, builtin_types=(bytes,), enc_hook=_pack_streams)
    return cast(bytes, msgpack.packb([WIRE_VERSION, plain]))


def decode_request(data: bytes) -> Request:
    return _decode(data, _VersionedRequest).message


def decode_reply(data: bytes) -> Reply:
    return _decode(data, _VersionedReply).message


def _decode(data: bytes, kind: type[_Versioned]) -> _Versioned:
    if len(data) > limits.MAX_MESSAGE_BYTES:
        raise MessageError(f"the message is over the limit of {limits.MAX_MESSAGE_BYTES} bytes")
    try:
        match _unpack(data):
            case [int(version), _] as whole if version == WIRE_VERSION:
                return msgspec.convert(
                    whole, kind, builtin_types=(bytes,), dec_hook=_unpack_streams
                )
            case [int(version), *_] if version != WIRE_VERSION:
                complaint = (
                    f"it is of protocol version {version}, and this node speaks version "
                    f"{WIRE_VERSION}; upgrade the older node"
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


def _pack_streams(streams: SharedStreams) -> _PackedStreams:
    packed = tuple(
        _PackedStream(
            stream.name,
            stream.definition,
            stream.revision,
            tuple((label, pack_summary(summary)) for label, summary in stream.summaries.items()),
        )
        for stream in streams.all
    )
    return _PackedStreams(packed, streams.left_out)


def _unpack_streams(_: type, plain: Any) -> SharedStreams:
    packed = msgspec.convert(plain, _PackedStreams, builtin_types=(bytes,))
    if sum(len(stream.summaries) for stream in packed.streams) > limits.MAX_MIXTURES:
        raise ValueError(f"it holds over {limits.MAX_MIXTURES} mixtures")
    unpacked = [_unpack_stream(stream) for stream in packed.streams]
    streams = SharedStreams(unpacked, packed.left_out)
    if len(streams.by_key) < len(unpacked) or not fits_limits(unpacked):
        raise ValueError("it repeats a stream, or holds too many labels")
    return streams


def _unpack_stream(packed: _PackedStream) -> SharedStream:
    columns = packed.definition.columns
    summaries = {label: unpack_summary(summary, columns) for label, summary in packed.summaries}
    if len(summaries) < len(packed.summaries):
        raise ValueError("it repeats a label")
    return SharedStream(
        check_stream_name(packed.name), packed.definition, packed.revision, summaries
    )
