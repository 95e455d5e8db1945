"""What one OTLP request holds, whichever way it was encoded."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from dkde_node._model.readings import Buckets

Tags = tuple[str | None, ...]  # a value for each tag that the node keeps
Value = tuple[Tags, float, float]  # a gauge's point or a span, with its Unix time and its value

NS_PER_S = 1_000_000_000


class PointError(Exception):
    """One point is unusable, and the others stand."""


class Identity(NamedTuple):
    """The digests by which a cumulative point is known again."""

    run: bytes  # of all the series that one sender began at one time
    series: bytes


class Histogram(NamedTuple):
    tags: Tags
    start_ns: int
    time_ns: int
    buckets: Buckets
    identity: Identity | None  # None if it holds new values only


@dataclass(slots=True)
class Points:
    """Those of one stream."""

    histograms: list[Histogram] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    units: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Export:
    tags: tuple[str, ...]
    streams: defaultdict[str, Points] = field(default_factory=lambda: defaultdict(Points))
    faults: Counter[str] = field(default_factory=Counter)  # points that are refused, by the cause
    unsupported: int = 0  # points of sums and summaries
