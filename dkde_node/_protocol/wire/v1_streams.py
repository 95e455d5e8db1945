"""The streams of a message in wire format 1. Like the rest of that format, they never change."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from dkde_node._density.kernels.summary import Summary
from dkde_node._model import definition_v1
from dkde_node._model.names import Label, check_stream_name
from dkde_node._protocol.fitting import Capacity, fits, kernel_bytes, reduced, within
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._protocol.wire.v1_kernels import PackedSummary, pack_summary, unpack_summary

Id = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]

_CAPACITY = Capacity(streams=100, labels=100, mixtures=400)
_MOST_KERNELS = 1024
_KERNEL_BYTES = 1 << 20  # which leaves room in 4 MiB for the longest names
_Label = Annotated[str, Meta(max_length=200)]


class _Stream(msgspec.Struct, frozen=True, array_like=True):
    name: str
    definition: definition_v1.DefinitionV1
    revision: Id
    summaries: tuple[tuple[_Label | None, PackedSummary], ...]


class _Streams(msgspec.Struct, frozen=True, array_like=True):
    streams: Annotated[tuple[_Stream, ...], Meta(max_length=_CAPACITY.streams)]
    left_out: Annotated[tuple[Annotated[str, Meta(max_length=600)], ...], Meta(max_length=20)]


def pack_streams(streams: SharedStreams) -> object:
    """Fitted to this format's limits, which are below a node's own."""
    streams = SharedStreams((stream.plain() for stream in streams.all), streams.left_out)
    streams = within(streams, _CAPACITY)
    if not fits(streams, _MOST_KERNELS, _KERNEL_BYTES, _price):
        streams = reduced(streams, _MOST_KERNELS, _KERNEL_BYTES, "balanced", _price)
    packed = tuple(
        _Stream(
            stream.name,
            definition_v1.from_model(stream.definition),
            stream.revision,
            tuple((label, pack_summary(summary)) for label, summary in stream.summaries.items()),
        )
        for stream in streams.all
    )
    return _Streams(packed, streams.left_out)


def unpack_streams(_: type, plain: Any) -> SharedStreams:
    packed = msgspec.convert(plain, _Streams, builtin_types=(bytes,))
    if sum(len(stream.summaries) for stream in packed.streams) > _CAPACITY.mixtures:
        raise ValueError(f"it holds over {_CAPACITY.mixtures} mixtures")
    unpacked = [_unpack_stream(stream) for stream in packed.streams]
    streams = SharedStreams(unpacked, packed.left_out)
    if len(streams.by_key) < len(unpacked) or not _CAPACITY.holds(unpacked):
        raise ValueError("it repeats a stream, or holds too many labels")
    return streams


def _price(stream: SharedStream) -> int:
    return kernel_bytes(len(stream.definition.columns))


def _unpack_stream(packed: _Stream) -> SharedStream:
    definition = definition_v1.to_model(packed.definition)
    summaries: dict[Label, Summary] = {
        label: unpack_summary(summary, definition.columns) for label, summary in packed.summaries
    }
    if len(summaries) < len(packed.summaries):
        raise ValueError("it repeats a label")
    stream = SharedStream(check_stream_name(packed.name), definition, packed.revision, summaries)
    return stream.unlabelled([""]) if "" in summaries else stream  # no other format has that label
