"""What every benchmark shares: the row that it reports, and how it measures a piece of work."""

import ctypes
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

Work = Callable[[], object]

_SLACK = 1.2  # work that grows exactly as its job does would otherwise miss on every other run


@dataclass(frozen=True)
class Row:
    """This project beside a peer, on the same data in the same run."""

    work: str
    peer: str
    ratio: float
    target: float | None = None  # None: only reported
    accuracy: str = ""
    figures: str = ""  # what the ratio was made of, such as "1.2 ms against 3.4 s"
    lower_is_better: bool = False  # as for error, memory and bytes; a speed-up is higher

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return bool(
            self.ratio <= self.target if self.lower_is_better else self.ratio >= self.target
        )


def seconds(work: Work, budget_s: float = 0.3) -> float:
    """The least CPU time of a call, over as many calls as the budget allows (one at least).

    Other processes can only slow a call down, so the least is the steadiest figure.
    """
    least, deadline = float("inf"), time.process_time() + budget_s
    while True:
        start = time.process_time()
        work()
        end = time.process_time()
        least = min(least, end - start)
        if end >= deadline:
            return least


def duration(time_s: float) -> str:
    return f"{time_s:.3g} s" if time_s >= 1 else f"{time_s * 1e3:.3g} ms"


def speed_row(
    work: str, peer: str, ours_s: float, peers_s: float, target: float | None, accuracy: str
) -> Row:
    """How many times faster than the peer."""
    figures = f"{duration(ours_s)} against {duration(peers_s)}"
    return Row(work, peer, peers_s / ours_s, target, accuracy, figures)


def peak_megabytes(work: Work) -> float:
    """How far a call raises this process's resident memory. Needs Linux and glibc.

    The kernel counts pages in batches, so anything under a megabyte is given as one.
    """
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forget the last peak
    before = psutil.Process().memory_info().rss
    work()
    return max(1.0, peak_megabytes_of(os.getpid()) - before / 1e6)


def peak_megabytes_of(pid: int) -> float:
    peak_kib = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return peak_kib * 1024 / 1e6


def cpu_seconds_of(pid: int) -> float:
    """Of all its threads. psutil counts in ticks of 10 ms, too coarse for a light process."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def growth_rows(work: str, large: Work, peer: str, small: Work, job: float = 10) -> list[Row]:
    """Time and memory of a piece of work beside one whose job is `job` times smaller."""
    large_s, small_s = seconds(large), seconds(small)
    large_mb, small_mb = peak_megabytes(large), peak_megabytes(small)
    measured = [
        ("time", large_s / small_s, f"{duration(large_s)} against {duration(small_s)}"),
        ("memory", large_mb / small_mb, f"{large_mb:.1f} MB against {small_mb:.1f} MB"),
    ]
    return [
        Row(f"{what} to {work}", peer, ratio, job * _SLACK, figures=figures, lower_is_better=True)
        for what, ratio, figures in measured
    ]
