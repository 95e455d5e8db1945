"""The contributors to a parcel or a result, each with its stake, in nine bytes a node."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._model.marks import mark_of

_STEPS_PER_HALVING = 4
_NO_STAKE = 255
_STAKES = np.append(0.5 ** (np.arange(_NO_STAKE) / _STEPS_PER_HALVING), 0.0)


class Roster(msgspec.Struct, frozen=True):
    ids: bytes  # little-endian, eight bytes each, ascending
    stakes: bytes  # how far below 1 each one is, rounded towards 1

    def __post_init__(self) -> None:
        if len(self.ids) != 8 * len(self) or not 1 <= len(self) <= limits.MAX_GATHERED_NODES:
            raise ValueError(f"a roster holds 1 to {limits.MAX_GATHERED_NODES} ids and stakes")
        if self.ids[7] > 127 or (len(self) > 1 and not (self._ids[:-1] < self._ids[1:]).all()):
            raise ValueError("a roster's ids do not ascend from 0")

    @classmethod
    def of(cls, node: int, stake: float) -> Roster:
        steps = int(-_STEPS_PER_HALVING * math.log2(min(stake, 1))) if stake else _NO_STAKE
        return cls(node.to_bytes(8, "little"), bytes([steps]))

    @classmethod
    def union(cls, parts: Sequence[Roster]) -> Roster:
        """Of rosters that share no node."""
        ids = np.frombuffer(b"".join(part.ids for part in parts), "<i8")
        stakes = np.frombuffer(b"".join(part.stakes for part in parts), np.uint8)
        order = ids.argsort()
        return cls(ids[order].tobytes(), stakes[order].tobytes())

    def __len__(self) -> int:
        return len(self.stakes)

    def __contains__(self, node: object) -> bool:
        assert isinstance(node, int)
        at = 8 * int(self._ids.searchsorted(node))
        return self.ids[at : at + 8] == node.to_bytes(8, "little")

    @property
    def mark(self) -> int:
        return mark_of(self.ids + self.stakes)

    def overlaps(self, other: Roster) -> bool:
        return bool(self._holds(other._ids).any())

    def lacks(self, expected: Roster, excused: Iterable[int]) -> dict[int, float]:
        """The stakes of those who are expected, but are not here."""
        absent = ~self._holds(expected._ids)
        stakes = _STAKES[np.frombuffer(expected.stakes, np.uint8)[absent]]
        found = dict(zip(expected._ids[absent].tolist(), stakes.tolist(), strict=True))
        for node in excused:
            found.pop(node, None)
        return found

    @property
    def _ids(self) -> NDArray[np.int64]:
        return np.frombuffer(self.ids, "<i8")

    def _holds(self, ids: NDArray[np.int64]) -> NDArray[np.bool_]:
        own = self._ids
        return np.asarray(own.take(own.searchsorted(ids), mode="clip") == ids)
