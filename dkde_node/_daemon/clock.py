"""The daemon's time. It never jumps, and where the system allows it goes on through a suspend."""

import time
from functools import cache, partial
from pathlib import Path

now = (
    partial(time.clock_gettime, time.CLOCK_BOOTTIME)
    if hasattr(time, "CLOCK_BOOTTIME")
    else time.monotonic
)


def wall_offset_s() -> float:
    """Unix time less `now`. It changes when the wall clock is set."""
    return time.time() - now()


@cache
def boot() -> str | None:
    """Names this run of the machine, for which `now` holds. None where the system does not say."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return None
