"""The cluster's time. A node whose clock is out of line with most of its peers' goes by theirs.

Times are kept as offsets from the node's steady clock, which nobody sets. So a node that is cut off
keeps the time that was last agreed, whatever its wall clock does.
"""

import math
from collections.abc import Callable
from statistics import median_low
from typing import NamedTuple

from msgspec import Struct

TOLERANCE_S = 5.0  # half the width of a young slice

_MOST_KEPT = 32
_KEPT_ROUNDS = 6
_ENOUGH_CLOCKS = 5  # to set the time, however large the cluster is
_FEWEST_WITNESSES = 2  # clocks that show a time themselves, before others' word for it counts
_HELD_S = 86_400.0  # in which a steady clock drifts by less than the tolerance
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
    address: str
    who: str
    read_at: float
    first_read_at: float
    goes_by_s: float  # the same offset, or the cluster's if the peer knows that it is outvoted


class _Noted(NamedTuple):
    value: float
    at: float = -math.inf


class Clocks:
    def __init__(self, wall: Callable[[], float], now: float) -> None:
        self.is_lone = False  # no peer will tell it the time, or give it rows
        self._wall = wall
        self._readings: dict[int, _Reading] = {}
        self._agreed = _Noted(0.0)  # the offset
        self._voters = _Noted(0)  # the most clocks that have lately shared it
        self._earliest = _Noted(0.0)  # of the offsets, when they last failed to agree
        self._proven, self._proven_at = wall(), now
        self._gained_s = 0.0  # by the proven time, on the word of this node's clock alone
        self._is_guess = True  # the proven time is only what this node's clock said
        self._steady = _Noted(wall() - now, now)  # the offset that it goes by, and since when

    @property
    def proven(self) -> float | None:
        """A time that has surely come, which a node keeps across a restart."""
        return None if self._is_guess and not self.is_lone else self._proven

    def resume(self, proven: float) -> None:
        self._proven, self._is_guess = proven, False

    def read(
        self, peer: int, address: str, skew: Skew | None, offset_s: float, now: float, nodes: int
    ) -> None:
        """A machine has one vote, also if its node has restarted under a new id."""
        others = {p: r for p, r in self._readings.items() if p != peer and r.address != address}
        earlier = (r.first_read_at for p, r in self._readings.items() if p not in others)
        who = f"{skew.name} ({address})" if skew and skew.name else address
        goes_by_s = offset_s - (skew.ahead_s if skew and skew.is_outvoted else 0.0)
        reading = _Reading(offset_s, address, who, now, min(earlier, default=now), goes_by_s)
        self._readings = dict([*others.items(), (peer, reading)][-_MOST_KEPT:])
        self._vote(now, nodes)

    def doubt(self, offset_s: float, now: float) -> None:
        """An answer that came too late for a vote still shows that it may be no later than this."""
        self._earliest = _Noted(min([offset_s, *self._offsets()]), now)

    def keep_time(self, now: float, period_s: float, is_blank: bool) -> None:
        """A node that holds no history yet loses nothing by trusting its clock."""
        long_ago = now - _KEPT_ROUNDS * period_s
        self._readings = {p: r for p, r in self._readings.items() if r.read_at > long_ago}
        time, passed_s = self.time(now), now - self._proven_at
        lag_s = max(time - self._proven - passed_s, 0.0)
        gain_s = min(lag_s, (_CATCHING_UP - 1) * passed_s)
        self._proven += passed_s + gain_s
        self._gained_s = 0.0 if self.is_agreed(now) else self._gained_s + gain_s
        self._proven_at = now
        if abs(time - now - self._steady.value) > TOLERANCE_S:
            self._steady = _Noted(time - now, now)
        if is_blank or now - self._steady.at > _TRUSTED_S:
            self._proven, self._is_guess = time, is_blank and not self.is_agreed(now)
            self._gained_s = 0.0

    def time(self, now: float) -> float:
        wall, agreed = self._wall(), now + self._agreed.value
        return agreed if self.is_agreed(now) and abs(wall - agreed) > TOLERANCE_S else wall

    def delete_at(self, now: float) -> float:
        """Rows go only once this node has itself seen their time pass."""
        return min(self._by_every_clock(now), self._proven)

    def widen_at(self, now: float) -> float:
        is_sure = self.is_agreed(now) or (self.is_lone and now - self._steady.at > _STEADY_S)
        time = self._by_every_clock(now)
        return time if is_sure else min(time, self._proven - self._gained_s)

    def own_skew(self, name: str, now: float) -> Skew | None:
        own_s, is_agreed = self._wall() - now, self.is_agreed(now)
        against = [self._agreed.value] if is_agreed else self._offsets()
        ahead_s = max((own_s - offset_s for offset_s in against), key=abs, default=0.0)
        return Skew(name, ahead_s, is_agreed) if abs(ahead_s) > TOLERANCE_S else None

    def skews(self, now: float) -> list[Skew]:
        """Of the peers whose clocks differ from the cluster's, or else from this node's."""
        offset_s, is_agreed = self.time(now) - now, self.is_agreed(now)
        found = (Skew(r.who, r.offset_s - offset_s, is_agreed) for r in self._readings.values())
        return [skew for skew in found if abs(skew.ahead_s) > TOLERANCE_S]

    def is_agreed(self, now: float) -> bool:
        return now < self._agreed.at + _HELD_S

    def _by_every_clock(self, now: float) -> float:
        """The time, or the earliest that it may be while nobody can tell which clock is right."""
        if not self.is_agreed(now) and now < self._earliest.at + _TRUSTED_S:
            return min(self.time(now), now + self._earliest.value)
        return 0.0 if self.proven is None else self.time(now)

    def _offsets(self) -> list[float]:
        return [reading.offset_s for reading in self._readings.values()]

    def _vote(self, now: float, nodes: int) -> None:
        """Over half of the clocks must agree. For a new time, also half of those not yet read."""
        offsets = [self._wall() - now, *self._offsets()]
        if not (self._elect(offsets, now, nodes) or self._elect_by_hearsay(offsets, now, nodes)):
            self._earliest = _Noted(min(offsets), now)

    def _elect_by_hearsay(self, offsets: list[float], now: float, nodes: int) -> bool:
        """Outvoted peers speak for clocks that this node cannot reach, as behind NAT.

        That never overturns an agreed time, nor keeps one alive that too few clocks show.
        """
        told = [offsets[0], *(reading.goes_by_s for reading in self._readings.values())]
        middle = median_low(told)
        if self.is_agreed(now) and abs(middle - self._agreed.value) > TOLERANCE_S:
            return False
        return _close_to(middle, offsets) >= _FEWEST_WITNESSES and self._elect(told, now, nodes)

    def _elect(self, offsets: list[float], now: float, nodes: int) -> bool:
        middle = median_low(offsets)
        close = _close_to(middle, offsets)
        is_same = self.is_agreed(now) and abs(middle - self._agreed.value) <= TOLERANCE_S
        voters = self._voters.value if now < self._voters.at + _HELD_S else 0
        machines = close - (self._ghosts(middle) if self.is_agreed(now) else 0)
        is_enough = is_same or 2 * machines > max(nodes, voters) or close >= _ENOUGH_CLOCKS
        if not (is_enough and 2 * close > len(offsets)):
            return False
        self._agreed = _Noted(middle, now)
        if close >= voters or not is_same:
            self._voters = _Noted(close, now)
        if self._is_guess:
            self._proven, self._proven_at, self._is_guess = self.time(now), now, False
        return True

    def _ghosts(self, middle: float) -> int:
        """Clocks not heard since another with their time appeared, which may be the same one."""
        alike = [r for r in self._readings.values() if abs(r.offset_s - middle) <= TOLERANCE_S]
        newest_at = max((reading.first_read_at for reading in alike), default=0.0)
        return sum(reading.read_at < newest_at for reading in alike)


def _close_to(middle: float, offsets: list[float]) -> int:
    return sum(abs(offset_s - middle) <= TOLERANCE_S for offset_s in offsets)
