"""The arithmetic of rounds: when one ends, and how it stands to a round that a peer reports.

A round mixes for `length_s`, then rests until `period_s` has passed. Nodes compare only numbers
and ages, so their clocks need not agree.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from dkde_node import _limits as limits
from dkde_node._protocol.messages import Clock, Pace, Way


class Relation(Enum):
    """Where a peer's round stands."""

    BEHIND = auto()
    IN_STEP = auto()
    # The same number, but begun well before ours: two runs that never met. The earlier one wins.
    EARLIER_TWIN = auto()
    AHEAD = auto()


@dataclass(slots=True)
class Round:
    number: int
    started_at: float
    pace: Pace
    slowest: Pace
    late: bool  # this node came too late to contribute, and only relays
    way: Way = Way.QUIET
    next_way: Way = Way.QUIET  # the highest that any node is known to want
    stalled: bool = False
    closed: bool = False
    skips_rest: bool = False  # it left something undone, which must not wait for a whole period
    cut_a_rest: bool = False  # it follows such a round, and so rests in any case

    @classmethod
    def first(cls, now: float, configured: Pace) -> Round:
        """No rest follows it: nodes that started late, or restarted, had to sit it out."""
        return cls(1, now, Pace(configured.length_s, configured.length_s), configured, late=False)

    @property
    def closes_at(self) -> float:
        return self.started_at + self.pace.length_s

    @property
    def ends_at(self) -> float:
        return self.closes_at if self.skips_rest else self.started_at + self.pace.period_s

    @property
    def quarter_s(self) -> float:
        return self.pace.length_s / 4

    @property
    def patience_s(self) -> float:
        """How long an exchange may take. Mass that arrives later would upset the mixing."""
        return 0.15 * self.pace.length_s

    def clock(self, now: float) -> Clock:
        age_s = min(max(now - self.started_at, 0.0), self.pace.period_s)
        return Clock(self.number, age_s, self.pace, self.slowest, self.way, self.next_way)

    def ran_in_full(self, now: float) -> bool:
        return not (self.late or self.stalled) and now - self.started_at >= 0.9 * self.pace.length_s

    def can_reach(self, heard: Clock) -> bool:
        """False for a number that no cluster's time leads to: far ahead, and near the largest."""
        return heard.number <= max(
            limits.MAX_ROUND_NUMBER // 2, self.number + limits.MAX_ROUND_ADVANCE
        )

    def relation(self, now: float, heard: Clock) -> Relation:
        if heard.number != self.number:
            return Relation.AHEAD if heard.number > self.number else Relation.BEHIND
        lead_s = heard.age_s - (now - self.started_at)
        if abs(lead_s) <= max(self.pace.length_s, heard.pace.length_s) / 4:
            return Relation.IN_STEP
        return Relation.EARLIER_TWIN if lead_s > 0 else Relation.BEHIND

    def align(self, now: float, heard: Clock) -> None:
        """Within one round, the earliest start and the slowest pace win.

        Without the slowest pace, one node set faster would end every round before the others could
        publish it.
        """
        self.started_at = min(self.started_at, now - heard.age_s)
        self.pace = self.pace.slower(heard.pace)
        self.slowest = self.slowest.slower(heard.slowest)

    def follow_ways(self, now: float, heard: Clock) -> None:
        """Past its middle a round keeps its way, since the other could no longer finish."""
        self.next_way = max(self.next_way, heard.next_way)
        if heard.way > self.way and now < self.started_at + self.pace.length_s / 2:
            self.way = heard.way

    def hurry(self, now: float, allowed: Pace) -> None:
        """Give up a pace that is slower than allowed. A round that is overdue by that ends now."""
        self.pace = self.pace.within(allowed, now - self.started_at)
        self.slowest = self.slowest.within(allowed)

    def next_by_time(self, now: float, configured: Pace) -> Round:
        """The round that is running now. After a freeze that may be many rounds on."""
        skipped, age_s = divmod(now - self.ends_at, self.slowest.period_s)
        number = min(self.number + 1 + int(skipped), limits.MAX_ROUND_NUMBER)
        started_at = now - age_s if skipped else self.ends_at
        late = age_s > self.slowest.length_s / 4
        return Round(number, started_at, self.slowest, configured, late, self.next_way)

    def next_by_news(self, now: float, heard: Clock, configured: Pace) -> Round:
        """The peer's round. The step is bounded, so no message can use the numbers up."""
        pace = heard.pace.slower(self.pace if heard.number == self.number else self.slowest)
        return Round(
            number=min(heard.number, self.number + limits.MAX_ROUND_ADVANCE),
            started_at=now - heard.age_s,
            pace=pace,
            slowest=heard.slowest.slower(configured),
            late=heard.number != self.number + 1 or heard.age_s > pace.length_s / 4,
            way=max(heard.way, self.next_way) if heard.number == self.number + 1 else heard.way,
            next_way=heard.next_way,
        )
