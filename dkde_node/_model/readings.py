"""The last that a node has read of each cumulative series, to tell what is new in the next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Buckets(NamedTuple):
    """A histogram of any kind."""

    # A row for each bucket that holds values, in rising order: its two edges and its count.
    table: NDArray[np.float64]
    total: float | None = None  # the sum of the values
    # No value lies outside these. They are values themselves only if `reached` says so.
    extremes: tuple[float, float] = (-np.inf, np.inf)
    reached: tuple[bool, bool] = (False, False)

    @property
    def weight(self) -> float:
        return float(self.table[:, 2].sum())


class Reading(NamedTuple):
    heard_at: float  # by the node's wall clock
    time_ns: int  # by the sender's
    buckets: Buckets


class Run(NamedTuple):
    """The series that one sender began at one time."""

    heard_at: float
    time_ns: int  # of its last export
    since_ns: int  # from then on, no other node can have taken an export
    step_s: float | None  # the time that is expected between two


@dataclass(frozen=True, slots=True, eq=False)
class Readings:
    by_key: Mapping[bytes, Reading | Run] = field(default_factory=dict)
    buckets: int = 0  # of them all
    swept_at: float = 0.0

    @classmethod
    def of(cls, by_key: Mapping[bytes, Reading | Run], swept_at: float = 0.0) -> Readings:
        return cls(by_key, sum(map(buckets_in, by_key.values())), swept_at)

    def heard_after(self, moment: float, now: float) -> Readings:
        return self.of({key: r for key, r in self.by_key.items() if r.heard_at > moment}, now)


def buckets_in(reading: Reading | Run | None) -> int:
    return len(reading.buckets.table) if isinstance(reading, Reading) else 0
