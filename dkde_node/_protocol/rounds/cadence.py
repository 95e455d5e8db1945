"""When a node greets next: every cycle in a gossiped round, and else seldom."""

from random import Random

from dkde_node._protocol.rounds.timing import Round

_GREETINGS_PER_REST = 4  # enough to notice joiners and healed partitions between rounds


class Cadence:
    def __init__(self, cycle_s: float, rng: Random, now: float) -> None:
        self.due_at = now
        self._cycle_s = cycle_s
        self._rng = rng

    def step(self, now: float, current: Round, settled: bool, calm: bool, longest_s: float) -> None:
        """A node is `settled` once it has peers and an estimate. Until then it rests less.

        It is `calm` in a gathered round, if the last one went well and there is no news.
        """
        step_s = self._cycle_s
        if calm:
            step_s = max(step_s, min(current.quarter_s, longest_s))
        if current.closed:
            rest_s = current.pace.period_s - current.pace.length_s
            wanted_s = rest_s / _GREETINGS_PER_REST if settled else current.quarter_s
            step_s = max(step_s, min(wanted_s, longest_s))
        on_beat = self.due_at + step_s
        self.due_at = on_beat if on_beat > now else now + step_s

    def hurry(self, now: float) -> None:
        self.due_at = min(self.due_at, now)

    def end_rest(self, now: float) -> None:
        """At a random point of the first cycle, so that the nodes do not all call at once."""
        if self.due_at > now + self._cycle_s:
            self.due_at = now + self._rng.random() * self._cycle_s
