"""Both ends of a node's exchanges: the ledger and the attempts, kept in step."""

from collections import Counter
from random import Random

from dkde_node._protocol.calls import Call
from dkde_node._protocol.gossip.attempts import Attempts
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.messages import Exchange, Header, Reason
from dkde_node._protocol.rounds.succession import Succession


class Exchanger:
    def __init__(self, rounds: Succession, rng: Random) -> None:
        self.attempts = Attempts()
        self.outcomes: Counter[str] = Counter()
        self._rounds = rounds
        self._rng = rng

    def start(
        self, now: float, header: Header, address: str, peer: Header, greeting_s: float, final: bool
    ) -> Call:
        exchange, ledger = self._rng.getrandbits(63), self._rounds.ledger
        mass = ledger.lend_all(exchange) if final else ledger.lend_half(exchange)
        request = Exchange(header, peer.sender, exchange, mass, final)
        patience_s = self._rounds.round.patience_s
        return self.attempts.start(now, address, peer.speaks, request, patience_s, greeting_s)

    def answer(self, now: float, request: Exchange, in_step: bool, leaving: bool) -> Mass | Reason:
        """A repeat is always answered: a refusal would promise that it was not applied."""
        ledger = self._rounds.ledger
        if (repeated := ledger.repeat_answer(request.id)) is not None:
            return repeated
        if not in_step:
            return "other-round"
        if leaving:
            return "leaving"
        if ledger.full:
            return "busy"
        self.outcomes["answered"] += 1
        keep_until = now + 2 * self._rounds.round.patience_s
        return ledger.answer(request.id, request.mass, request.final, keep_until)

    def on_answer(self, exchange: int, reply: Mass, round_trip_s: float) -> None:
        if exchange in self.attempts:
            self.attempts.answered(exchange, round_trip_s)
            self._rounds.ledger.settle(exchange, reply)
            self.outcomes["completed"] += 1

    def on_undelivered(self, exchange: int) -> None:
        if exchange in self.attempts and self.attempts.not_applied(exchange):
            self._rounds.ledger.take_back(exchange)
            self.outcomes["taken_back"] += 1

    def abandon_overdue(self, now: float) -> None:
        for exchange in self.attempts.overdue(now):
            self._rounds.ledger.write_off(exchange)
            self.outcomes["abandoned"] += 1

    def on_new_round(self) -> None:
        """Halves belong to their round."""
        self.outcomes["cut_short"] += len(self.attempts)
        self.attempts.clear()
