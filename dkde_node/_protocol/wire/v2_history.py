"""Blocks, offers and notes in wire format 2. `docs/wire-format.md` describes them."""

import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated

import msgspec
from msgspec import Meta

from dkde_node import _limits as limits
from dkde_node._model import definition_v2
from dkde_node._model.definition import Definition
from dkde_node._model.definition_v2 import DefinitionV2
from dkde_node._model.names import STREAM_NAME_PATTERN, check_stream_name
from dkde_node._model.oddity import Report
from dkde_node._protocol.history.blocks import (
    LONGEST_CHAIN,
    Block,
    Erasure,
    Erasures,
    Head,
    Link,
    Loss,
)
from dkde_node._protocol.history.callers import Caller
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.ladder import WIDTHS_MS, Slot
from dkde_node._protocol.history.notes import Note, Page, Want
from dkde_node._protocol.history.offer import Offer
from dkde_node._protocol.history.packed import Packed
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.streams import SharedStream
from dkde_node._protocol.wire.v1 import Array, Text, Time
from dkde_node._protocol.wire.v1_streams import Id
from dkde_node._protocol.wire.v2_kernels import PackedSeries, numbers_in

StreamName = Annotated[str, Meta(pattern=rf"^{STREAM_NAME_PATTERN}\Z")]
Interval = Annotated[float, Meta(gt=0, le=1e9)]
_Index = Annotated[int, Meta(ge=0, lt=1 << 32)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Count = Annotated[float, Meta(ge=0, le=1e100)]
_Value = Annotated[float, Meta(ge=-1e308, le=1e308)]


class StreamV2(Array, frozen=True):
    name: StreamName
    definition: DefinitionV2
    revision: Id


class PartV2(Array, frozen=True):
    stream: _Index  # its place among the block's
    start_ms: Annotated[int, Meta(ge=-9 * 10**14, le=9 * 10**14)]  # so that it expires at a `Time`
    width_ms: int
    taken_at: Time
    keep_s: Annotated[float, Meta(gt=0, le=1e9)]
    series: PackedSeries | int  # or, in storage, their mark
    era: Time = 0.0
    last_taken_at: Time | None = None  # if that is later than `taken_at`


class BlockV2(Array, frozen=True):
    cover: bytes
    is_retry: bool
    made_at: Time
    link: tuple[Id, _Index, Annotated[int, Meta(ge=1, le=1 << 32)]] | None
    streams: tuple[StreamV2, ...]
    parts: tuple[PartV2, ...]


Blocks = Annotated[tuple[BlockV2, ...], Meta(max_length=1 + limits.MAX_RETRIES_IN_A_MESSAGE)]


class OfferV2(Array, frozen=True):
    blocks: Blocks
    token: tuple[Id, Annotated[int, Meta(ge=0, lt=LONGEST_CHAIN)]] | None
    disowned: Annotated[tuple[tuple[StreamName, Time], ...], Meta(max_length=500)]


class _Oddity(Array, frozen=True):
    column: Text
    label: Text | None
    tag: tuple[Text, Text] | None
    distance: _Share
    count: _Count
    others_count: _Count
    lower: _Value | None
    upper: _Value | None
    share: _Share
    others_share: _Share


class ReportV2(Array, frozen=True):
    node: Id
    name: Text
    stream: StreamName
    since: Time
    seen_at: Time
    expires_at: Time
    has_ended: bool
    oddities: Annotated[tuple[_Oddity, ...], Meta(min_length=1, max_length=limits.MAX_ODDITIES)]


class CallerV2(Array, frozen=True):
    id: Id
    name: Text
    called_at: Time
    interval_s: Interval
    ahead_s: Time
    streams: Annotated[tuple[StreamName, ...], Meta(max_length=limits.MAX_CALLER_STREAMS)] | None
    is_retired: bool
    serial: Id


class _Page(Array, frozen=True):
    want: tuple[Id, _Index]
    block: BlockV2 | None
    parts: _Index
    edition: Id


ErasuresV2 = tuple[tuple[StreamName, Time, Time], ...]


class NoteV2(Array, frozen=True):
    has: bytes | None
    opens: bool
    heads: tuple[tuple[bytes, bool, Time, Time], ...]
    reports: tuple[ReportV2, ...]
    erasures: ErasuresV2
    losses: Annotated[
        tuple[tuple[bytes, Time, Time, Time], ...], Meta(max_length=limits.MAX_LOSSES)
    ]
    want: tuple[Id, _Index] | None
    page: _Page | None
    callers: tuple[CallerV2, ...]


def spell_block(block: Block, by_mark: bool = False) -> BlockV2:
    distinct: dict[tuple[str, Definition, int], int] = {}
    places = {
        s: distinct.setdefault((s.name, s.definition, s.revision), len(distinct))
        for s in dict.fromkeys(part.stream for part in block.parts)
    }
    streams = (StreamV2(name, definition_v2.from_model(own), at) for name, own, at in distinct)
    parts = (
        PartV2(
            places[part.stream],
            *part.slot,
            part.taken_at,
            part.keep_s,
            part.packed.mark if by_mark else part.packed.series,
            part.era,
            part.last_taken_at if part.last_taken_at > part.taken_at else None,
        )
        for part in block.parts
    )
    link = block.link and (block.link.chain, block.link.first, block.link.size)
    return BlockV2(block.cover.packed, block.is_retry, block.made_at, link, (*streams,), (*parts,))


def read_blocks(spelled: Sequence[BlockV2]) -> tuple[Block, ...]:
    """Of one message. Raises ValueError or `msgspec.ValidationError`."""
    check_covers(block.cover for block in spelled)
    numbers = 0
    for block in spelled:
        for part in block.parts:
            if isinstance(part.series, int) or part.stream >= len(block.streams):
                raise ValueError("a slice lacks its kernels, or its stream")
            d = len(block.streams[part.stream].definition.columns)
            numbers += numbers_in(part.series, d)
    if 8 * numbers > limits.MAX_UNPACKED_KERNEL_BYTES:
        raise ValueError(f"its slices would take over {limits.MAX_UNPACKED_KERNEL_BYTES} bytes")
    return tuple(read_block(block, {}) for block in spelled)


def check_covers(covers: Iterable[bytes]) -> None:
    if sum(map(len, covers)) > limits.MAX_COVER_BYTES:
        raise ValueError(f"its lists of batches take over {limits.MAX_COVER_BYTES} bytes")


def read_block(spelled: BlockV2, stored: dict[int, PackedSeries]) -> Block:
    streams, parts = list(map(_declaration, spelled.streams)), []
    for part in spelled.parts:
        if part.width_ms not in WIDTHS_MS or part.start_ms % part.width_ms:
            raise ValueError("a slice is not on the ladder of widths")
        series = stored[part.series] if isinstance(part.series, int) else part.series
        stream, slot = streams[part.stream], Slot(part.start_ms, part.width_ms)
        packed = Packed.checked(series, stream.definition.columns)
        taken = part.taken_at, max(part.taken_at, part.last_taken_at or part.taken_at)
        parts.append(Part(stream, slot, packed, *taken, part.keep_s, part.era))
    link = None if spelled.is_retry or spelled.link is None else Link(*spelled.link)
    if link and (
        link.size & (link.size - 1) or link.first % link.size or link.next.first > LONGEST_CHAIN
    ):
        raise ValueError("a block is not an aligned stretch of its chain")
    cover = Cover.from_bytes(spelled.cover)
    return Block(cover, tuple(parts), spelled.made_at, spelled.is_retry, link)


@lru_cache(4 * limits.MAX_STREAMS)
def _declaration(stream: StreamV2) -> SharedStream:
    definition = definition_v2.to_model(stream.definition)
    if definition.history_s is None:
        raise ValueError("a slice is of a stream without history")
    return SharedStream(check_stream_name(stream.name), definition, stream.revision, {})


def spell_offer(offer: Offer) -> OfferV2:
    token = offer.token and (offer.token.chain, offer.token.first)
    return OfferV2(tuple(map(spell_block, offer.blocks)), token, (*offer.disowned.items(),))


def read_offer(spelled: OfferV2) -> Offer:
    token = spelled.token and Link(*spelled.token)
    return Offer(read_blocks(spelled.blocks), token, dict(spelled.disowned))


def spell_report(report: Report) -> ReportV2:
    return msgspec.convert(report, ReportV2, from_attributes=True)


def read_report(spelled: ReportV2) -> Report:
    return msgspec.convert(spelled, Report, from_attributes=True)


def spell_erasures(erasures: Erasures) -> ErasuresV2:
    return tuple((name, *erasure) for name, erasure in erasures.items())


def read_erasures(spelled: ErasuresV2) -> Erasures:
    if any(until < at for _, at, until in spelled):
        raise ValueError("a deletion ends before it begins")
    return {name: Erasure(at, until) for name, at, until in spelled}


def spell_caller(caller: Caller) -> CallerV2:
    return msgspec.convert(caller, CallerV2, from_attributes=True)


def read_caller(spelled: CallerV2) -> Caller:
    return Caller(*msgspec.structs.astuple(spelled))


def spell_note(note: Note) -> NoteV2:
    page = note.page
    return NoteV2(
        None if note.has is None else struct.pack(f"<{len(note.has)}Q", *note.has),
        note.opens,
        tuple((head.cover.packed, *head[1:]) for head in note.heads),
        tuple(map(spell_report, note.reports)),
        spell_erasures(note.erasures),
        tuple((loss.cover.packed, *loss[1:]) for loss in note.losses),
        note.want and (note.want.block, note.want.first),
        None if page is None else _spell_page(page),
        tuple(map(spell_caller, note.callers)),
    )


def _spell_page(page: Page) -> _Page:
    block = None if page.block is None else spell_block(page.block)
    return _Page((page.want.block, page.want.first), block, page.parts, page.edition)


def read_note(spelled: NoteV2) -> Note:
    has, page = spelled.has, spelled.page
    if len(has or b"") % 8:
        raise ValueError("the marks are not of eight bytes each")
    check_covers(item[0] for item in (*spelled.heads, *spelled.losses))
    block = read_blocks([page.block])[0] if page and page.block else None
    return Note(
        None if has is None else struct.unpack(f"<{len(has) // 8}Q", has),
        spelled.opens,
        tuple(Head(Cover.from_bytes(head[0]), *head[1:]) for head in spelled.heads),
        tuple(map(read_report, spelled.reports)),
        read_erasures(spelled.erasures),
        tuple(Loss(Cover.from_bytes(loss[0]), *loss[1:]) for loss in spelled.losses),
        spelled.want and Want(*spelled.want),
        None if page is None else Page(Want(*page.want), block, page.parts, page.edition),
        tuple(map(read_caller, spelled.callers)),
    )
