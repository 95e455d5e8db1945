"""One stream's rows of one time slice, and how such parts merge."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from dkde_node import _limits as limits
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._protocol import fitting
from dkde_node._protocol.history.ladder import Slot
from dkde_node._protocol.history.packed import Packed, by_series, joined
from dkde_node._protocol.streams import (
    USUAL_KERNELS,
    SharedStream,
    SharedStreams,
    StreamKey,
    marked_for,
)
from dkde_node._protocol.wire.v2_kernels import numbers_in

_MOST_KERNELS = 256  # of a series, while the part stays small
_SMALL_KERNELS = 3200
_FRAME_BYTES = 120  # about, besides the names


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    stream: SharedStream  # without rows
    slot: Slot
    packed: Packed
    taken_at: float  # when a node took its earliest row; a deletion after that voids it
    last_taken_at: float  # the latest `taken_at` of the batches' parts that are merged in it
    keep_s: float  # the `history_s` under which its rows were taken
    # The last deletion that its node knew of then. Eras never merge, since older rows that a
    # deletion has yet to reach would take the newer ones with them.
    era: float = 0.0

    @classmethod
    def of(
        cls, stream: SharedStream, slot: Slot, summaries: Summaries, time: float, era: float = 0.0
    ) -> Part:
        """No earlier deletion may void it, whatever the clocks say."""
        keep_s = stream.definition.history_s
        assert keep_s is not None
        taken_at = max(time, era)
        return cls(stream, slot, _packed(stream, summaries), taken_at, taken_at, keep_s, era)

    @property
    def expires_at(self) -> float:
        return self.slot.end + self.keep_s

    @property
    def unpacked_bytes(self) -> int:
        return 8 * numbers_in(self.packed.series, len(self.stream.definition.columns))

    @property
    def size_bytes(self) -> int:
        definition = self.stream.definition
        names = self.stream.name, *definition.names, *definition.tags
        return self.packed.size_bytes + _FRAME_BYTES + 4 * sum(map(len, names))


def merged(parts: Iterable[Part], now: float | None = None) -> tuple[Part, ...]:
    """One part for each stream, era and slot. With `now`, slots first widen as their age lets."""
    found: defaultdict[tuple[StreamKey, float, Slot], list[Part]] = defaultdict(list)
    for part in parts:
        slot = part.slot if now is None else part.slot.at(now)
        found[part.stream.key, part.era, slot].append(part)
    return tuple(_one_of(alike, slot) for (_, _, slot), alike in found.items())


def pooled(parts: Iterable[Part], now: float | None = None) -> tuple[Part, ...]:
    """As `merged`, for rows that have never been offered, and so are apart on no other node."""
    return tuple(replace(part, last_taken_at=part.taken_at) for part in merged(parts, now))


def _one_of(parts: Sequence[Part], slot: Slot) -> Part:
    if len(parts) == 1:
        return parts[0] if parts[0].slot == slot else replace(parts[0], slot=slot)
    stream = max((part.stream for part in parts), key=SharedStream.precedence)
    if marked_for(stream.definition, (part.stream for part in parts)) is not stream.definition:
        stream = SharedStream.union([part.stream for part in parts])
    items = [(part.packed, "") for part in parts]
    kernels = kernels_for(max(len(part.packed.keys) for part in parts))
    packed = _packed(stream, joined(items, by_series, stream.definition.columns, kernels))
    taken_at, keep_s = min(part.taken_at for part in parts), max(part.keep_s for part in parts)
    last_taken_at = max(part.last_taken_at for part in parts)
    return Part(stream, slot, packed, taken_at, last_taken_at, keep_s, parts[0].era)


def kernels_for(series: int) -> int:
    return max(USUAL_KERNELS, min(_MOST_KERNELS, _SMALL_KERNELS // series))


def _packed(stream: SharedStream, summaries: Summaries) -> Packed:
    """Small enough for a message: with fewer kernels if need be, and at last with fewer series."""
    rows, series = stream.holding(summaries), limits.MAX_LABELS
    kernels = kernels_for(len(summaries))
    while True:
        (rows,) = fitting.within(SharedStreams([rows]), fitting.Capacity(labels=series)).all
        rows = rows.reduced(kernels, "balanced")
        packed = Packed.of(rows.summaries, stream.definition)
        unpacked_bytes = 8 * numbers_in(packed.series, len(stream.definition.columns))
        if (
            packed.size_bytes <= limits.MAX_PART_BYTES
            and unpacked_bytes <= 8 * limits.MAX_PART_BYTES
        ):
            return packed
        if 2 * packed.series.kernel_bytes > packed.size_bytes and kernels > 1:
            kernels = min(kernels, rows.summaries.largest) * 3 // 4 or 1
        else:
            series = len(rows.summaries) * 3 // 4
