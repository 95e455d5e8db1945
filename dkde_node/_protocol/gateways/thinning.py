"""Fewer kernels and wider slices, so that a call fits a metered link."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dkde_node import _limits as limits
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._model.series import is_tagged, label_of
from dkde_node._protocol.history import parts as merging
from dkde_node._protocol.history.ladder import WIDTHS_MS, Slot
from dkde_node._protocol.history.packed import Packed
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.streams import SharedStream
from dkde_node._protocol.wire.v2_kernels import kernels_in, unpack_series

# Of a series. Under 32, each kernel is spelled with more digits, so that nothing is saved.
_KERNELS = 256, 192, 160, 128, 96, 64, 48, 32
_FEWEST_WITH_TAGS = 64
_PART_BYTES = 52  # on the wire, besides its kernels
_MARGIN_BYTES = 10
_LONGEST_SHARE_S = 3600.0  # of rows, that must do with the bytes of one call
_PARTS_IN_A_PIECE = 256


def thinned(parts: Sequence[Part], interval_s: float) -> Sequence[Part]:
    """With the narrowest slices that fit, and then the most kernels. A backlog may take more.

    Whatever the bytes, slices grow to half an interval at most, and a series keeps enough kernels.
    """
    share_s = min(interval_s, _LONGEST_SHARE_S)
    span_s = max(part.slot.end for part in parts) - min(part.slot.start for part in parts)
    room = min(limits.DELIVERY_BYTES * max(span_s // share_s, 1), limits.BACKLOG_BYTES)
    if _bytes_of(parts) <= room:
        return parts
    finest_ms = min(part.slot.width_ms for part in parts)
    widths = [finest_ms, *(w for w in WIDTHS_MS if finest_ms < w <= 500 * share_s)]
    for width_ms in widths:
        wide = merging.pooled(replace(p, slot=_widened(p.slot, width_ms)) for p in parts)
        fewest = _with_kernels(wide, _KERNELS[-1])
        if _bytes_of(fewest) <= room:
            finer = (_with_kernels(wide, kernels) for kernels in _KERNELS)
            return next(own for own in finer if _bytes_of(own) <= room)
    return fewest


def pieces(parts: Sequence[Part], piece_bytes: int) -> Iterator[tuple[Part, ...]]:
    """The newest first. Each is small enough to get through between two cuts of a poor link."""
    piece: list[Part] = []
    for part in sorted(parts, key=lambda part: -part.slot.end):
        if piece and not fit_a_visit([*piece, part], piece_bytes):
            yield tuple(piece)
            piece = []
        piece.append(part)
    yield tuple(piece)


def fit_a_visit(parts: Sequence[Part], piece_bytes: int) -> bool:
    return len(parts) <= _PARTS_IN_A_PIECE and _bytes_of(parts) <= piece_bytes


def copy_of(stream: SharedStream, room: float) -> tuple[SharedStream, Packed]:
    """An estimate for a gateway: with its tags if they leave each series enough of the room."""
    definition, series = stream.definition, stream.summaries

    def packed(kernels: int) -> tuple[Summaries, Packed]:
        kernels = max(kernels, stream.enough_kernels // len(series))
        fewer = series.trimmed(kernels, "balanced", definition.columns)
        return fewer, Packed.of(fewer, definition)

    if any(map(is_tagged, series)):
        is_crowded = len(series) * _PART_BYTES > room
        if is_crowded or packed(_FEWEST_WITH_TAGS)[1].size_bytes > room:
            series = series.regrouped(list(map(label_of, series)))
            series = series.trimmed(_KERNELS[0], "balanced", definition.columns)
    for kernels in _KERNELS:
        fewer, spelled = packed(kernels)
        if spelled.size_bytes <= room:
            break
    return stream.holding(fewer), spelled


def _with_kernels(parts: Sequence[Part], kernels: int) -> list[Part]:
    slices = Counter(part.stream.key for part in parts)
    return [
        _reduced(part, max(kernels, part.stream.enough_kernels // slices[part.stream.key]))
        for part in parts
    ]


def _reduced(part: Part, kernels: int) -> Part:
    if part.packed.kernels <= kernels:
        return part
    definition, series = part.stream.definition, part.packed.series
    whole = unpack_series(series, definition.columns, kernels_in(series))
    fewer = Packed.of(whole.trimmed(kernels, "balanced", definition.columns), definition)
    return replace(part, packed=fewer) if fewer.size_bytes < part.packed.size_bytes else part


def _widened(slot: Slot, width_ms: int) -> Slot:
    return slot if slot.width_ms >= width_ms else Slot.around(slot.start_ms, width_ms)


def _bytes_of(parts: Sequence[Part]) -> int:
    margins = sum(len(part.packed.series.margins) for part in parts)
    return sum(part.packed.size_bytes + _PART_BYTES for part in parts) + margins * _MARGIN_BYTES
