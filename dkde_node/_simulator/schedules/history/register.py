"""Every row that a schedule's nodes have acknowledged, and how to find it again in merged kernels.

Row number n weighs a power of four that no other row of its series has. Merging keeps a series'
weight exact, so the digits of that weight, in base four, say how often each row is in it. A set of
rows is an integer with those digits.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dkde_node._model.batch import Batch
from dkde_node._model.series import tags_of
from dkde_node._protocol.history.blocks import Block
from dkde_node._protocol.history.clocks import TOLERANCE_S
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.wire.v2_kernels import unpack_series
from dkde_node._simulator.schedules.breach import require

TAG = "lot"
Rows = int

_IN_A_SERIES = 18  # so that every sum is far from the end of a float's precision
_AGES_PER_WIDTH, _FINEST_S = 10, 10.0  # as the manual promises


class Row(NamedTuple):
    stream: str
    time: float  # by a right clock
    expires_at: float


class Register:
    def __init__(self, true_time: Callable[[], float]) -> None:
        self.rows: list[Row] = []
        self.all: Rows = 0
        self.misdated: Rows = 0  # taken by a wrong clock, before any peer could outvote it
        self.deletable: Rows = 0
        self._true_time = true_time
        self._by_mark: dict[int, Rows] = {}
        self._by_block: dict[Block, Rows] = {}

    def add(self, row: Row) -> tuple[Rows, Batch]:
        number = len(self.rows)
        lot, digit = divmod(number, _IN_A_SERIES)
        self.rows.append(row)
        self.all |= 1 << 2 * number
        values, weights = np.array([[float(number % 3)]]), np.array([4.0**digit])
        return 1 << 2 * number, Batch(values, None, weights, {TAG: [str(lot)]})

    def where(self, is_wanted: Callable[[Row], bool]) -> Rows:
        return sum(1 << 2 * number for number, row in enumerate(self.rows) if is_wanted(row))

    def unexpired(self, rows: Rows) -> Rows:
        soon = self._true_time() + TOLERANCE_S
        return sum(1 << 2 * n for n in numbers_of(rows) if soon < self.rows[n].expires_at)

    def due(self, rows: Rows) -> Rows:
        """Those of them that no node has a reason to let go."""
        return self.unexpired(rows & ~self.misdated & ~self.deletable)

    def in_blocks(self, blocks: Iterable[Block]) -> Rows:
        """Of blocks that count together."""
        return self._sum(map(self.in_block, blocks))

    def in_block(self, block: Block) -> Rows:
        if block not in self._by_block:
            self._by_block[block] = self._sum(map(self._in_part, block.parts))
        return self._by_block[block]

    def _sum(self, sets: Iterable[Rows]) -> Rows:
        whole = 0
        for rows in sets:
            whole += rows
            require(not whole & ~self.all, "a row counts twice")
        return whole

    def _in_part(self, part: Part) -> Rows:
        packed, slot = part.packed, part.slot
        if packed.mark not in self._by_mark:
            found = unpack_series(packed.series, part.stream.definition.columns, packed.kernels)
            self._by_mark[packed.mark] = sum(
                round(summary.count) << 2 * _IN_A_SERIES * int(tags_of(key)[TAG])
                for key, summary in found.items()
            )
        rows = self._sum([self._by_mark[packed.mark]])
        if dated := [self.rows[number].time for number in numbers_of(rows & ~self.misdated)]:
            is_there = slot.start - TOLERANCE_S <= dated[0] <= dated[-1] <= slot.end + TOLERANCE_S
            require(is_there, "a row is in a slice of another time")
            age_s = self._true_time() + TOLERANCE_S - slot.end
            is_fine = slot.width_ms / 1000 <= max(age_s / _AGES_PER_WIDTH, _FINEST_S)
            require(is_fine, "a slice was widened early")
        return rows


def numbers_of(rows: Rows) -> Iterator[int]:
    while rows:
        lowest = rows & -rows
        yield lowest.bit_length() // 2
        rows ^= lowest


def named(rows: Rows) -> str:
    return f"rows {[*numbers_of(rows)]}"
