"""Estimates that go from one node to another, as to a newcomer or to one that missed a result."""

from dkde_node._protocol.calls import Call
from dkde_node._protocol.gather import results
from dkde_node._protocol.membership.contacts import Membership, timeout_s
from dkde_node._protocol.messages import Fetch, Fetched, Header, Refusal, Stamp
from dkde_node._protocol.rounds.succession import Succession


class Copier:
    def __init__(self, rounds: Succession, membership: Membership) -> None:
        self._rounds = rounds
        self._membership = membership
        self._asked_at: float | None = None

    def is_waiting(self, now: float) -> bool:
        """By the present pace, since a call that was made under a slower one may take hours."""
        return self._asked_at is not None and now <= self._asked_at + timeout_s(self._rounds.round)

    def wants(self, now: float, offered: Stamp) -> bool:
        was_alone = now - self._membership.alone_at < self._rounds.round.pace.length_s
        return self._rounds.wants(now, offered, was_alone)

    def ask(self, now: float, header: Header, address: str, peer: Header) -> Call:
        self._asked_at = now
        fetch = Fetch(header, results.marks_in(self._rounds.estimate))
        return Call(address, fetch, now, timeout_s(self._rounds.round), reader_speaks=peer.speaks)

    def on_fetched(self, now: float, call: Call, reply: Fetched) -> None:
        self._asked_at = None
        copy = results.completed(reply, self._rounds.estimate, call.sent_at)
        if copy is not None and self.wants(now, reply.estimate):
            self._rounds.copy(copy)

    def give_up(self) -> None:
        self._asked_at = None

    def answer(self, now: float, header: Header, request: Fetch) -> Fetched | Refusal:
        rounds = self._rounds
        estimate = rounds.estimate if request.of_round is None else rounds.result
        if estimate is None or request.of_round not in (None, estimate.round):
            return Refusal(header, "no-estimate")
        streams, tally = results.without(estimate, set(request.has))
        blocks = () if request.of_round is None else estimate.blocks
        return Fetched(
            header, estimate.stamp(now), rounds.settings.fetchable(streams), tally, blocks
        )
