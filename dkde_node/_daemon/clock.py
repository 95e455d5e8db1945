"""The daemon's time. It never jumps, and where the system allows it goes on through a suspend."""

import time
from functools import partial

now = (
    partial(time.clock_gettime, time.CLOCK_BOOTTIME)
    if hasattr(time, "CLOCK_BOOTTIME")
    else time.monotonic
)


def to_wall(moment: float) -> float:
    """For storage, since `now` starts afresh when the machine does."""
    return time.time() - (now() - moment)


def from_wall(wall: float) -> float:
    """Never in the future, even if the wall clock was set back."""
    return now() - max(time.time() - wall, 0.0)
