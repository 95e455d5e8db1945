"""The cluster's time. A node whose clock is out of line with most of its peers' goes by theirs."""

from collections.abc import Callable
from statistics import median_low
from typing import NamedTuple

from msgspec import Struct

TOLERANCE_S = 5.0  # half the width of a young slice

_MOST_KEPT = 32
_KEPT_ROUNDS = 6
_SLOWEST_ANSWER_S = 2.0
_CATCHING_UP = 1.1  # times as fast as time passes
_STEADY_S = 3600.0
_TRUSTED_S = 7 * 86_400.0  # by when somebody has set a wrong clock right


class Skew(Struct, frozen=True):
    """What a node says of itself while it disagrees with some peer."""

    name: str
    ahead_s: float  # of the cluster, or else of that peer
    is_outvoted: bool


class _Reading(NamedTuple):
    offset_s: float  # the peer's wall clock, less this node's steady one
    who: str
    read_at: float


class Clocks:
    def __init__(self, wall: Callable[[], float], now: float) -> None:
        self._wall = wall
        self._readings: dict[int, _Reading] = {}
        self._proven, self._proven_at = wall(), now
        self._steady_since, self._steady_offset_s = now, wall() - now

    @property
    def proven(self) -> float:
        """A time that has surely come, which a node keeps across a restart."""
        return self._proven

    def resume(self, proven: float) -> None:
        self._proven = proven

    def read(self, peer: int, who: str, wall: float, asked_at: float, now: float) -> None:
        if now - asked_at <= _SLOWEST_ANSWER_S:
            self._readings.pop(peer, None)
            self._readings[peer] = _Reading(wall - (asked_at + now) / 2, who, now)
            if len(self._readings) > _MOST_KEPT:
                del self._readings[next(iter(self._readings))]

    def keep_time(self, now: float, period_s: float, is_blank: bool) -> None:
        """A node that holds no history yet loses nothing by trusting its clock."""
        long_ago = now - _KEPT_ROUNDS * period_s
        self._readings = {p: r for p, r in self._readings.items() if r.read_at > long_ago}
        time, passed_s = self.time(now), now - self._proven_at
        lag_s = max(time - self._proven - passed_s, 0.0)
        self._proven += passed_s + min(lag_s, (_CATCHING_UP - 1) * passed_s)
        self._proven_at = now
        if abs(time - now - self._steady_offset_s) > TOLERANCE_S:
            self._steady_since, self._steady_offset_s = now, time - now
        if is_blank or now - self._steady_since > _TRUSTED_S:
            self._proven = time

    def time(self, now: float) -> float:
        wall, agreed = self._wall(), self._agreed_s(now)
        is_off = agreed is not None and abs(wall - now - agreed) > TOLERANCE_S
        return now + agreed if is_off and agreed is not None else wall

    def delete_at(self, now: float) -> float:
        """Rows go only once this node has itself seen their time pass, and not while in doubt."""
        is_in_doubt = self._readings and self._agreed_s(now) is None
        return 0.0 if is_in_doubt else min(self.time(now), self._proven)

    def widen_at(self, now: float) -> float:
        is_sure = self._agreed_s(now) is not None or now - self._steady_since > _STEADY_S
        return self.time(now) if is_sure else min(self.time(now), self._proven)

    def own_skew(self, name: str, now: float) -> Skew | None:
        own_s, agreed = self._wall() - now, self._agreed_s(now)
        against = [reading.offset_s for reading in self._readings.values()]
        gaps = [own_s - offset_s for offset_s in (against if agreed is None else [agreed])]
        ahead_s = max(gaps, key=abs, default=0.0)
        return Skew(name, ahead_s, agreed is not None) if abs(ahead_s) > TOLERANCE_S else None

    def skews(self, now: float) -> list[Skew]:
        """Of the peers whose clocks differ from the cluster's, or else from this node's."""
        offset_s, is_agreed = self.time(now) - now, self._agreed_s(now) is not None
        found = (Skew(r.who, r.offset_s - offset_s, is_agreed) for r in self._readings.values())
        return [skew for skew in found if abs(skew.ahead_s) > TOLERANCE_S]

    def _agreed_s(self, now: float) -> float | None:
        """The offset that over half of the clocks share, this node's among them or not."""
        if not self._readings:
            return None
        offsets = [self._wall() - now, *(reading.offset_s for reading in self._readings.values())]
        middle = median_low(offsets)
        close = sum(abs(offset_s - middle) <= TOLERANCE_S for offset_s in offsets)
        return middle if 2 * close > len(offsets) else None
