"""Series as a history keeps them: in compact kernels, of which a query unpacks only its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.summaries import NO_SUMMARIES, Summaries
from dkde_node._model.definition import Column, Definition
from dkde_node._model.marks import mark_of
from dkde_node._model.series import SeriesKey
from dkde_node._protocol.wire import v2_kernels
from dkde_node._protocol.wire.v2_kernels import PackedMargin, PackedSeries

Grouping = Callable[[SeriesKey], str | None]  # a series' group, or None to leave it out

_NUMBERS_AT_ONCE = 1_000_000  # of unpacked kernels
_KERNELS_OF_A_GROUP = 2800  # at once, so that one compiled call reduces all the groups


@dataclass(frozen=True, slots=True, eq=False)
class Packed:
    mark: int  # stands for its content
    series: PackedSeries
    keys: tuple[SeriesKey, ...]
    ends: bytes  # of each series' kernels, as uint32
    count: float
    kernels: int

    @classmethod
    def of(cls, summaries: Summaries, definition: Definition) -> Packed:
        ends = bytearray(4 * len(summaries))
        return cls._made(v2_kernels.pack_series(summaries, definition, ends), ends, summaries)

    @classmethod
    def checked(cls, series: PackedSeries, columns: tuple[Column, ...]) -> Packed:
        """Raises ValueError unless these are sound."""
        count, ends = v2_kernels.kernels_in(series), bytearray(2 * len(series.sizes))
        if not count:
            raise ValueError("a slice holds no series")
        return cls._made(series, ends, v2_kernels.unpack_series(series, columns, count, ends))

    @classmethod
    def _made(cls, series: PackedSeries, ends: bytearray, summaries: Summaries) -> Packed:
        mark = mark_of(b"".join(series.blobs))
        keys = v2_kernels.keys_in(series.labels)  # one tuple for all the slices that have them
        return cls(mark, series, keys, bytes(ends), summaries.count, summaries.bulk)

    @property
    def size_bytes(self) -> int:
        return sum(map(len, self.series.blobs))


def by_series(key: SeriesKey) -> str:
    return key or ""


def joined(
    items: Iterable[tuple[Packed, str]],
    group_of: Grouping,
    columns: tuple[Column, ...],
    kernels: int,
) -> Summaries:
    """A mixture of at most so many kernels for each group, under the item's prefix and its name."""
    whole, pile = NO_SUMMARIES, _Pile(columns)
    chosen: dict[int, tuple[list[int], list[str]]] = {}  # by the identity of a tuple of keys
    for packed, prefix in items:
        if id(packed.keys) not in chosen:
            groups = [(at, group_of(key)) for at, key in enumerate(packed.keys)]
            kept = [(at, group) for at, group in groups if group is not None]
            chosen[id(packed.keys)] = [at for at, _ in kept], [group for _, group in kept]
        places, names = chosen[id(packed.keys)]
        if places:
            pile.add(packed, places, [prefix + name or None for name in names], prefix)
        if pile.is_full:
            whole, pile = pile.onto(whole, kernels), _Pile(columns)
    return pile.onto(whole, kernels)


class _Pile:
    """The bytes of some series, to be unpacked in one call."""

    def __init__(self, columns: tuple[Column, ...]) -> None:
        self._columns = columns
        self._sizes: list[bytes] = []
        self._totals: list[bytes] = []
        self._kernels: list[bytes] = []
        self._groups: list[SeriesKey] = []
        self._unpacked: list[Summaries] = []  # those with margins
        self._count, self._depths = 0, {"": 0}

    @property
    def is_full(self) -> bool:
        d = len(self._columns)
        is_large = self._count * (1 + d + d * d) > _NUMBERS_AT_ONCE
        return is_large or max(self._depths.values()) > _KERNELS_OF_A_GROUP

    def add(
        self, packed: Packed, places: Sequence[int], groups: list[SeriesKey], prefix: str
    ) -> None:
        series = packed.series
        if series.margins:
            whole = v2_kernels.unpack_series(series, self._columns, v2_kernels.kernels_in(series))
            self._unpacked.append(own := whole.taken(places).regrouped(groups))
            self._count += own.bulk
            self._depths[prefix] = self._depths.get(prefix, 0) + own.largest
            return
        sizes, totals, kernels = series.sizes, series.totals, series.kernels
        if len(places) < len(packed.keys):
            width, ends = len(totals) // len(packed.keys), [0, *memoryview(packed.ends).cast("I")]
            sizes = b"".join([sizes[2 * at : 2 * at + 2] for at in places])
            totals = b"".join([totals[width * at : width * (at + 1)] for at in places])
            kernels = b"".join([kernels[ends[at] : ends[at + 1]] for at in places])
        counts = np.frombuffer(sizes, "<u2").tolist()
        self._count += sum(counts)
        self._depths[prefix] = self._depths.get(prefix, 0) + max(counts)
        self._sizes.append(sizes)
        self._totals.append(totals)
        self._kernels.append(kernels)
        self._groups += groups

    def onto(self, whole: Summaries, kernels: int) -> Summaries:
        parts = [whole, *self._unpacked]
        if self._groups:
            series = PackedMargin(b"", *map(b"".join, (self._sizes, self._totals, self._kernels)))
            count = int(np.frombuffer(series.sizes, "<u2").sum())
            found = v2_kernels.unpack_under(series, self._groups, self._columns, count)
            parts.append(found.regrouped(self._groups))
        return Summaries.union(parts).reduced(kernels, columns=self._columns)
