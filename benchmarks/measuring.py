"""What every benchmark shares: the row that it reports, and how it times a piece of work."""

import time
from collections.abc import Callable
from dataclasses import dataclass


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


def seconds(work: Callable[[], object], budget_s: float = 0.3) -> float:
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
