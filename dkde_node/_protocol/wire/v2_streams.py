"""The streams of a message in wire format 2. docs/compact-kernels.md describes them."""

from typing import Annotated, Any
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Meta

from dkde_node import _limits as limits
from dkde_node._model import definition_v2
from dkde_node._model.definition_v2 import DefinitionV2
from dkde_node._model.names import check_stream_name
from dkde_node._protocol import fitting
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._protocol.wire.v1_streams import Id
from dkde_node._protocol.wire.v2_kernels import (
    PackedSeries,
    kernels_in,
    numbers_in,
    pack_series,
    unpack_series,
)

_CAPACITY = fitting.Capacity()
_MOST_BYTES = limits.MAX_MESSAGE_BYTES - limits.MIB // 2  # the rest is for the message's own fields
_MOST_UNPACKED_BYTES = limits.MAX_UNPACKED_KERNEL_BYTES
_MARGIN = 0.9  # of what should just fit, so that one more try is usually the last


class _Stream(msgspec.Struct, frozen=True, array_like=True):
    name: str
    definition: DefinitionV2
    revision: Id
    series: PackedSeries


class _Streams(msgspec.Struct, frozen=True, array_like=True):
    streams: Annotated[tuple[_Stream, ...], Meta(max_length=_CAPACITY.streams)]
    left_out: Annotated[tuple[Annotated[str, Meta(max_length=600)], ...], Meta(max_length=20)]


# A gathered result is forwarded to many, and must reach all of them bit for bit.
_SPELLED: WeakKeyDictionary[SharedStream, _Stream] = WeakKeyDictionary()


def pack_streams(streams: SharedStreams) -> object:
    """Whatever it is given, the result is one that every node accepts."""
    streams = fitting.within(streams, _CAPACITY)
    while True:
        if not fitting.fits(streams, limits.MAX_KERNELS, _MOST_UNPACKED_BYTES, _unpacked_bytes):
            streams = fitting.reduced(
                streams, limits.MAX_KERNELS, _MOST_UNPACKED_BYTES, "balanced", _unpacked_bytes
            )
        packed = _Streams(tuple(map(_pack_stream, streams.all)), streams.left_out)
        size_bytes = len(msgspec.msgpack.encode(packed))
        if size_bytes <= _MOST_BYTES:
            return packed
        streams = _smaller(streams, packed, size_bytes)


def unpack_streams(_: type, plain: Any) -> SharedStreams:
    packed = msgspec.convert(plain, _Streams, builtin_types=(bytes,))
    counts = [kernels_in(stream.series) for stream in packed.streams]
    if sum(len(stream.series.sizes) // 2 for stream in packed.streams) > _CAPACITY.mixtures:
        raise ValueError(f"it holds over {_CAPACITY.mixtures} mixtures")
    numbers = (numbers_in(s.series, len(s.definition.columns)) for s in packed.streams)
    if 8 * sum(numbers) > _MOST_UNPACKED_BYTES:
        raise ValueError(f"its kernels would take over {_MOST_UNPACKED_BYTES} bytes of memory")
    unpacked = list(map(_unpack_stream, packed.streams, counts))
    streams = SharedStreams(unpacked, packed.left_out)
    if len(streams.by_key) < len(unpacked) or not _CAPACITY.holds(unpacked):
        raise ValueError("it repeats a stream, or holds too many labels")
    return streams


def as_received(streams: SharedStreams) -> SharedStreams:
    """Just what a peer gets when it is sent these, or the result."""
    plain = msgspec.to_builtins(pack_streams(streams), builtin_types=(bytes,))
    return unpack_streams(SharedStreams, plain)


def _pack_stream(stream: SharedStream) -> _Stream:
    packed = _SPELLED.get(stream)
    if packed is None:
        series = pack_series(stream.summaries, stream.definition)
        packed = _Stream(
            stream.name, definition_v2.from_model(stream.definition), stream.revision, series
        )
        _SPELLED[stream] = packed
    return packed


def _unpack_stream(packed: _Stream, kernels: int) -> SharedStream:
    definition = definition_v2.to_model(packed.definition)
    summaries = unpack_series(packed.series, definition.columns, kernels)
    stream = SharedStream(check_stream_name(packed.name), definition, packed.revision, summaries)
    _SPELLED[stream] = packed
    return stream


def _unpacked_bytes(stream: SharedStream) -> int:
    """One of its kernels in memory."""
    columns = len(stream.definition.columns)
    return 8 * (1 + columns + columns * columns + 3 * stream.margins)


def _packed_bytes(stream: SharedStream) -> float:
    """One of its kernels on the wire, as measured."""
    return max(1, _pack_stream(stream).series.kernel_bytes / max(1, stream.summaries.bulk))


def _smaller(streams: SharedStreams, packed: _Streams, size_bytes: int) -> SharedStreams:
    """With fewer kernels; or with fewer mixtures, if names and totals are what takes the room."""
    kernel_bytes = sum(stream.series.kernel_bytes for stream in packed.streams)
    room = _MOST_BYTES - (size_bytes - kernel_bytes)
    held = [stream.summaries for stream in streams.all]
    mixtures = sum(fitting.mixtures_in(len(summaries)) for summaries in held)
    if room > _MOST_BYTES // 4 and sum(own.bulk for own in held) > 2 * mixtures:
        budget_bytes = int(_MARGIN * room)
        return fitting.reduced(streams, limits.MAX_KERNELS, budget_bytes, "balanced", _packed_bytes)
    fewer = mixtures * 3 // 4
    return fitting.within(streams, fitting.Capacity(min(len(held), fewer), mixtures=fewer))
