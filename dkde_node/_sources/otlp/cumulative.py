"""What is new in a cumulative histogram, which repeats all its values in every export.

A node cannot see what a sender has told other nodes. So where some values may have counted
elsewhere, it leaves them out, and counts on from the point in hand.
"""

from collections import Counter
from dataclasses import dataclass

from dkde_node import _limits as limits
from dkde_node._model.readings import Reading, Readings, Run, buckets_in
from dkde_node._sources.otlp.buckets import less
from dkde_node._sources.otlp.export import NS_PER_S, Histogram, Identity

_SLACK = 1.5  # an export that comes so many steps after the last is not the next one
_LONGEST_STEP_S = _SLACK * 60  # SDKs export each minute
_YOUNG_S = 65  # the first point that a sender sends spans no more
_YOUNG_WHEN_ALONE_S = 300  # a first point may span this long; more would misdate its values
_SAME_EXPORT_NS = NS_PER_S // 10
_IDLE_S = 600  # longer than senders retry. A series may then yield its place
_SWEEP_S = 60

EARLIER = (
    "a cumulative histogram held values from before this node followed it, which are left out, "
    "since they may be old or have counted on another node"
)
MISSED = (
    "this node missed exports of a cumulative histogram, whose values are left out, since another "
    "node may have counted them"
)
_SHRUNK = "a bucket of a cumulative histogram shrank, so the values of one export are left out"
_FULL = (
    f"a node follows at most {limits.MAX_OTLP_SERIES:,} cumulative series, of "
    f"{limits.MAX_OTLP_KEPT_BUCKETS:,} buckets in all; send delta histograms"
)
_AHEAD = "a point's time is in the future; set the sender's clock"


@dataclass(frozen=True, slots=True)
class Vantage:
    """How sure this node can be of seeing all of a sender's exports."""

    is_alone: bool = True
    is_direct: bool = True  # the sender named this very node, and not an address that several share
    started_at: float = 0.0  # in Unix seconds
    remembers_earlier: bool = False  # what it read before that start


class Subtracter:
    """Works on a copy of the readings, which is `readings()` in the end."""

    def __init__(self, readings: Readings, vantage: Vantage, now: float) -> None:
        self.left_out = Counter[str]()  # points, by the cause
        if not 0 <= now - readings.swept_at < _SWEEP_S:
            is_crowded = not _fits(2 * len(readings.by_key), 2 * readings.buckets)
            idle_s = _IDLE_S if is_crowded else limits.MAX_OTLP_SILENCE_S
            readings = readings.heard_after(now - idle_s, now)
        self._by_key, self._buckets = dict(readings.by_key), readings.buckets
        self._vantage, self._now, self._swept_at = vantage, now, readings.swept_at

    def readings(self) -> Readings:
        return Readings(self._by_key, self._buckets, self._swept_at)

    def new_in(self, point: Histogram, identity: Identity, is_known: bool) -> Histogram | None:
        """`is_known` says whether the cluster has the point's stream already."""
        last, run = self._by_key.get(identity.series), self._by_key.get(identity.run)
        if last is not None and point.time_ns <= last.time_ns:
            return None  # a later point has brought its values
        if point.time_ns / NS_PER_S > self._now + limits.MAX_FUTURE_S:
            return self._leave_out(_AHEAD)
        buckets = self._buckets + len(point.buckets.table) - buckets_in(last)
        if not _fits(len(self._by_key) + (last is None) + (run is None), buckets):
            return self._leave_out(_FULL)
        run = self._next(run, point) if isinstance(run, Run) else self._first(point, is_known)
        self._by_key[identity.run], self._buckets = run, buckets
        self._by_key[identity.series] = Reading(self._now, point.time_ns, point.buckets)
        if isinstance(last, Reading):
            return self._since(last, run, point)
        if point.start_ns >= point.time_ns or not len(point.buckets.table):
            return None  # its sender means it as no more than a mark to count from
        is_all_new = (
            run.since_ns == point.start_ns or point.time_ns > run.since_ns + _SAME_EXPORT_NS
        )
        return point if is_all_new else self._leave_out(EARLIER)

    def _since(self, last: Reading, run: Run, point: Histogram) -> Histogram | None:
        has_restarted = point.buckets.weight < last.buckets.weight
        new = point.buckets if has_restarted else less(point.buckets, last.buckets)
        if new is None:
            return self._leave_out(_SHRUNK)
        if not len(new.table):
            return None
        if last.time_ns < run.since_ns - _SAME_EXPORT_NS:
            return self._leave_out(MISSED)
        return point._replace(start_ns=last.time_ns, buckets=new)

    def _first(self, point: Histogram, is_known: bool) -> Run:
        vantage, age_s = self._vantage, (point.time_ns - point.start_ns) / NS_PER_S
        if vantage.is_alone:
            is_young = age_s <= _YOUNG_WHEN_ALONE_S
        else:
            # The history may hold what this node took of it, and has forgotten.
            is_earlier = point.start_ns / NS_PER_S < vantage.started_at
            is_forgotten = is_known and is_earlier and not vantage.remembers_earlier
            is_young = vantage.is_direct and age_s <= _YOUNG_S and not is_forgotten
        since_ns = point.start_ns if is_young and age_s > 0 else point.time_ns
        return Run(self._now, point.time_ns, since_ns, None)

    def _next(self, run: Run, point: Histogram) -> Run:
        if point.time_ns <= run.time_ns + _SAME_EXPORT_NS:
            return run
        vantage, silence_s = self._vantage, (point.time_ns - run.time_ns) / NS_PER_S
        if vantage.is_alone or vantage.is_direct:
            # Such a sender has nowhere else to go while this node is down.
            was_up = not vantage.is_alone and run.heard_at >= vantage.started_at
            has_gap = was_up and silence_s > max(_SLACK * (run.step_s or 0), _LONGEST_STEP_S)
            step_s = silence_s
        else:
            step_s = min(run.step_s or silence_s, silence_s)
            has_gap = silence_s > min(_SLACK * step_s, _LONGEST_STEP_S)
        return Run(self._now, point.time_ns, point.time_ns if has_gap else run.since_ns, step_s)

    def _leave_out(self, cause: str) -> Histogram | None:
        self.left_out[cause] += 1
        return None


def _fits(series: int, buckets: int) -> bool:
    return series <= limits.MAX_OTLP_SERIES and buckets <= limits.MAX_OTLP_KEPT_BUCKETS
