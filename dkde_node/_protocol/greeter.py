"""Whom a node greets and how often, given how its rounds are going."""

from collections.abc import Container
from random import Random

from dkde_node._protocol.calls import Call
from dkde_node._protocol.history.clocks import Skew
from dkde_node._protocol.membership.contacts import Membership
from dkde_node._protocol.messages import Header
from dkde_node._protocol.rounds.cadence import Cadence
from dkde_node._protocol.rounds.estimate import Estimate
from dkde_node._protocol.rounds.succession import Succession
from dkde_node._protocol.streams import SharedStreams

_COUNTED_ROUNDS = 4  # for so long a gathered round's roster vouches for a peer


class Greeter:
    def __init__(self, rounds: Succession, membership: Membership, rng: Random, now: float) -> None:
        self.cadence = Cadence(rounds.settings.cycle_s, rng, now)
        self._rounds = rounds
        self._membership = membership
        self._gathered: Estimate | None = None  # the last estimate that had a roster

    def keep_beat(self, now: float) -> None:
        """Set the time of the next greeting, as one is due."""
        rounds = self._rounds
        settled = rounds.estimate is not None and not self._membership.is_alone
        longest_s = rounds.paces.longest_silence_s
        self.cadence.step(now, rounds.round, settled, self._is_calm(now), longest_s)

    def greet(self, now: float, header: Header, skew: Skew | None, wall: float) -> list[Call]:
        rounds, doubted = self._rounds, self._rounds.paces.in_doubt(now)
        counted = self._counted(now)
        return self._membership.greet(
            now, header, rounds.round, rounds.known_nodes, counted, doubted, skew, wall
        )

    def learn(self, now: float, news: SharedStreams) -> None:
        was_calm = self._is_calm(now)
        self._rounds.news.learn(now, news)
        if was_calm and not self._is_calm(now):
            self.cadence.hurry(now)

    def follow_round(self, now: float) -> None:
        if not self._rounds.round.closed and not self._is_calm(now):
            self.cadence.end_rest(now)

    def _is_calm(self, now: float) -> bool:
        current, last = self._rounds.round, self._rounds.last
        if current.way.gossips or last is None or last.tally is None or not last.converged:
            return False
        has_news = self._rounds.news.to_tell(now) is not None or self._membership.reach.is_checking
        return last.round >= current.number - 1 and not (has_news or self._membership.is_alone)

    def _counted(self, now: float) -> Container[int]:
        estimate, period_s = self._rounds.estimate, self._rounds.round.pace.period_s
        held = self._gathered = estimate if estimate and estimate.tally else self._gathered
        if held is None or now - held.finished_at > _COUNTED_ROUNDS * period_s:
            self._gathered = None
            return ()
        return held.roster or ()
