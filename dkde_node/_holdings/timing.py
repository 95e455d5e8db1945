"""Rows that come with their own times: which are too old or too new, and which belong together."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import Floats
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.definition import Definition
from dkde_node._protocol.history.ladder import Slot, slot_of

Rows = NDArray[np.intp]


class Moment(NamedTuple):
    """Rows of one time slice, and the Unix times of the first and the last."""

    rows: Rows
    first: float
    last: float
    slot: Slot | None  # if they go into the history


def time_faults(times: Floats, now: float, kept_s: float) -> dict[str, NDArray[np.bool_]]:
    return {
        "bad_time": ~np.isfinite(times),
        "in_future": times > now + limits.MAX_FUTURE_S,
        "too_old": times <= max(now - kept_s, -1e11),
    }


def moments(
    rows: Rows, times: Floats | None, definition: Definition, around: Surroundings, recorded: bool
) -> Iterator[Moment]:
    """The oldest first. A time that is a little ahead counts as now."""
    now = around.time
    if times is None or math.isinf(definition.span_s):
        yield Moment(rows, now, now, slot_of(now, definition, now) if recorded else None)
        return
    own = np.minimum(times[rows], now)
    order = own.argsort(kind="stable")
    rows, own = rows[order], own[order]
    span_s = definition.span_s / limits.WINDOW_SLICES
    start = 0
    while start < len(rows):
        first = float(own[start])
        slot = slot_of(first, definition, now) if recorded else None
        ends_at = slot.end if slot else first + span_s - (first - around.offset_s) % span_s
        end = max(int(own.searchsorted(ends_at)), start + 1)
        yield Moment(rows[start:end], first, float(own[end - 1]), slot)
        start = end
