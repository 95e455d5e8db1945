"""The widths of time slices. Each divides the next, so slices merge and never need to be cut.

A slice is at most a tenth of its age wide, or the finest width of its stream.
"""

import math
from bisect import bisect_right
from typing import NamedTuple

from dkde_node import _limits as limits
from dkde_node._model.definition import Definition

_DAY_MS = 86_400_000
WIDTHS_MS = (
    *(1, 10, 50, 100, 500, 1_000, 5_000, 10_000, 30_000, 60_000, 300_000, 600_000, 1_800_000),
    *(3_600_000, 10_800_000, 21_600_000, 43_200_000, *(_DAY_MS << n for n in range(6))),
)
_FINEST_S = 10.0
_AGES_PER_WIDTH = 10


class Slot(NamedTuple):
    """A slice's place, in Unix milliseconds."""

    start_ms: int
    width_ms: int

    @staticmethod
    def around(time_ms: int, width_ms: int) -> "Slot":
        return Slot(time_ms - time_ms % width_ms, width_ms)

    @property
    def start(self) -> float:
        return self.start_ms / 1000

    @property
    def end(self) -> float:
        return (self.start_ms + self.width_ms) / 1000

    @property
    def widens_at(self) -> float:
        wider = self.wider()
        return math.inf if wider is None else wider.end + _AGES_PER_WIDTH * wider.width_ms / 1000

    def wider(self) -> "Slot | None":
        at = bisect_right(WIDTHS_MS, self.width_ms)
        return None if at == len(WIDTHS_MS) else Slot.around(self.start_ms, WIDTHS_MS[at])

    def at(self, now: float) -> "Slot":
        slot = self
        while now >= slot.widens_at and (wider := slot.wider()):
            slot = wider
        return slot


def finest_ms(definition: Definition) -> int:
    """Fine enough for a row to leave a short window on time."""
    most_ms = 1000 * min(_FINEST_S, definition.span_s / limits.WINDOW_SLICES)
    return WIDTHS_MS[max(bisect_right(WIDTHS_MS, most_ms + 1e-9) - 1, 0)]


def slot_of(time: float, definition: Definition, now: float) -> Slot:
    return Slot.around(math.floor(time * 1000), finest_ms(definition)).at(now)
