"""Which batches of rows a block holds. A batch is known by its origin and its number there."""

from __future__ import annotations

import struct
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import itemgetter

from dkde_node._model.marks import mark_of

_RUN = struct.Struct("<QII")

_Runs = Sequence[tuple[int, int]]  # each from its first number up to, and not with, its second


class Cover:
    """An immutable set of batches."""

    def __init__(self, runs: Mapping[int, _Runs]) -> None:
        """Each origin's runs ascend, and neither overlap nor touch."""
        self.runs = runs

    @classmethod
    def of(cls, origin: int, number: int) -> Cover:
        return cls({origin: [(number, number + 1)]})

    @classmethod
    def union(cls, covers: Iterable[Cover]) -> Cover:
        found: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for cover in covers:
            for origin, runs in cover.runs.items():
                found[origin] += runs
        return cls({origin: _joined(runs) for origin, runs in found.items()})

    @classmethod
    def from_bytes(cls, packed: bytes) -> Cover:
        """Raises ValueError for anything that `packed` does not give."""
        if not packed or len(packed) % _RUN.size:
            raise ValueError("a cover is not one or more whole runs")
        found: dict[int, list[tuple[int, int]]] = {}
        last = -1, 0
        for origin, first, end in _RUN.iter_unpack(packed):
            if not (last < (origin, first) and first < end):
                raise ValueError("a cover's runs do not ascend")
            found.setdefault(origin, []).append((first, end))
            last = origin, end
        return cls(found)

    @cached_property
    def packed(self) -> bytes:
        return b"".join(_RUN.pack(o, *run) for o in sorted(self.runs) for run in self.runs[o])

    @cached_property
    def mark(self) -> int:
        return mark_of(self.packed)

    @cached_property
    def size(self) -> int:
        return sum(end - first for runs in self.runs.values() for first, end in runs)

    def holds(self, other: Cover) -> bool:
        return sum(_common(self.runs, other)) == other.size


class Claims:
    """The batches of the blocks that have been chosen so far."""

    def __init__(self) -> None:
        self._runs: dict[int, list[tuple[int, int]]] = {}

    def claim(self, cover: Cover) -> bool:
        """False, and nothing changes, if any of its batches is taken."""
        if any(_common(self._runs, cover)):
            return False
        for origin, runs in cover.runs.items():
            own = self._runs.setdefault(origin, [])
            for run in runs:
                insort(own, run)
        return True


def _common(runs: Mapping[int, _Runs], other: Cover) -> Iterator[int]:
    """The lengths of the runs that both have."""
    for origin in runs.keys() & other.runs.keys():
        own = runs[origin]
        for first, end in other.runs[origin]:
            at = bisect_right(own, first, key=itemgetter(1))
            while at < len(own) and own[at][0] < end:
                yield min(end, own[at][1]) - max(first, own[at][0])
                at += 1


def _joined(runs: list[tuple[int, int]]) -> _Runs:
    runs.sort()
    joined = runs[:1]
    for first, end in runs[1:]:
        if first <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((first, end))
    return joined
