"""A child's side of one round: it finds a parent, hands over, and asks for the result.

A knock carries no data, so it may go to any number of nodes. Parcels then stay with the one parent
that answered first, and are repeated until it has them. Only if that parent goes are they handed to
another, as spares.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from dkde_node._protocol.gather.parcel import Parcel
from dkde_node._protocol.messages import Candidate, Referred
from dkde_node._protocol.rounds.timing import Round

_TRIES_IN_A_ROW = 4  # of one candidate, before the next has its turn
_MOST_REFERRALS = 3  # then a node insists
_BACKING_OFF = 1.05  # of the wait, with each unanswered knock
_SHORTEST_WAIT = 1 / 80  # of a round's length
_SLOW_LINK_BYTES_PER_S = 250_000  # a large message is not repeated before this could carry it


@dataclass(slots=True, eq=False)
class Sending:
    parcel: Parcel
    size_bytes: int
    repeat_at: float = -math.inf  # infinite once the parent has it


class Uplink:
    def __init__(self, current: Round, choices: Callable[[], list[Candidate]]) -> None:
        self.parent: Candidate | None = None
        self.sendings: list[Sending] = []
        self.knock_at = self.fetch_at = -math.inf
        self.round_trip_s = 0.0
        self._round = current
        self._choices = choices
        self._referred: list[Candidate] = []
        self._full: set[int] = set()
        self._ruled_out: set[int] = set()
        self._tries = Counter[int]()
        self._overdue_at = math.inf  # when the parent's silence has lasted too long

    @property
    def is_delivered(self) -> bool:
        return all(sending.repeat_at == math.inf for sending in self.sendings)

    def candidates(self) -> list[Candidate]:
        known = {c.id: c for c in [*self._referred, *self._choices()]}
        return [candidate for node, candidate in known.items() if node not in self._ruled_out]

    def next_knock(self, now: float) -> tuple[Candidate, bool] | None:
        """Whom to ask now, and whether to insist."""
        candidates = self.candidates()
        if not candidates:
            self.knock_at = now + self._round.quarter_s / 2  # the view may yet show one
            return None
        enough = len(self._full) >= _MOST_REFERRALS
        chosen = min(
            candidates,
            key=lambda c: (self._tries[c.id] // _TRIES_IN_A_ROW, (c.id in self._full) != enough),
        )
        self._tries[chosen.id] += 1
        self.knock_at = now + self.wait_s() * _BACKING_OFF ** self._tries.total()
        return chosen, enough or chosen.id in self._full or len(candidates) == 1

    def on_accepted(self, parent: Candidate) -> None:
        if self.parent is None:
            self.parent, self.fetch_at = parent, -math.inf

    def on_referred(self, now: float, by: int, reply: Referred) -> None:
        was_full = by in self._full
        (self._full if reply.is_full else self._ruled_out).add(by)
        if not was_full:
            self._tries[by] = 0
            self._referred = [*reply.others, *self._referred]
            self.knock_at = now

    def rule_out(self, now: float, node: int) -> None:
        """It is not there, or not in this round."""
        self._ruled_out.add(node)
        if self.parent is None or self.parent.id == node:
            self._look_elsewhere(now)

    def asked(self, now: float, size_bytes: int) -> float:
        """Note a call to the parent. Returns when to repeat it."""
        wait_s = self.wait_s(size_bytes)
        self._overdue_at = min(self._overdue_at, now + self._round.patience_s + 2 * wait_s)
        return now + wait_s

    def answered(self, node: int) -> None:
        if self.parent is not None and self.parent.id == node:
            self._overdue_at = math.inf

    def mind_silence(self, now: float) -> None:
        """A silent parent may be alive all the same, so it stays among the candidates."""
        if self.parent is not None and now >= self._overdue_at:
            self._overdue_at = math.inf
            self._tries[self.parent.id] += _TRIES_IN_A_ROW
            self._look_elsewhere(now)

    def wait_s(self, size_bytes: int = 0) -> float:
        least_s = max(_SHORTEST_WAIT * self._round.pace.length_s, 2 * self.round_trip_s)
        return least_s + min(size_bytes / _SLOW_LINK_BYTES_PER_S, self._round.quarter_s)

    def _look_elsewhere(self, now: float) -> None:
        if self.parent is not None:
            self.sendings = [Sending(s.parcel.as_spare(), s.size_bytes) for s in self.sendings]
        self.parent, self.knock_at, self._overdue_at = None, now, math.inf
