"""Whom a node talks to: its view, and the addresses that it redials, kept in step."""

import math
from random import Random

from dkde_node._protocol.calls import Call
from dkde_node._protocol.membership.redial import Redial
from dkde_node._protocol.membership.view import Neighbours, View
from dkde_node._protocol.messages import Descriptor, Greeting, Header
from dkde_node._protocol.rounds.timing import Round
from dkde_node._protocol.settings import ProtocolSettings

_SHORTEST_TIMEOUT_S = 1.0  # leaves room for a TLS handshake across an ocean


class Membership:
    def __init__(self, settings: ProtocolSettings, own_id: int, rng: Random, now: float) -> None:
        self._fixed_links = settings.neighbours_only
        self._cycle_s = settings.cycle_s
        self.view = (
            Neighbours(own_id, rng) if self._fixed_links else View(own_id, settings.view_size, rng)
        )
        self.redial = Redial(rng)
        self.alone_at = now  # when the view was last seen empty
        self._redialled_at = -math.inf

    def greet(
        self, now: float, header: Header, current: Round, nodes: int, also: list[str]
    ) -> list[Call]:
        """One cycle's greetings: to a random peer, and now and then to seeds and lost peers."""
        long_ago = now - self._memory_s(current)
        self.view.forget_tombstones(long_ago)
        for peer in self.view.expire(long_ago):
            self.redial.lose(peer.identity.id, peer.route)
        targets: list[tuple[str, int | None]] = [
            (partner.route, partner.identity.id) for partner in self.view.partners(long_ago)
        ]
        targets += [(address, None) for address in also]
        if not self.view.peers:
            self.alone_at = now
        if now >= self._redialled_at + current.quarter_s or not self.view.peers:
            self._redialled_at = now
            routes = {peer.route for peer in self.view.peers.values()}
            crowd = max(nodes, len(routes)) if routes and not self._fixed_links else 1
            targets += [(address, None) for address in self.redial.due(routes, crowd)]
        return [
            Call(address, Greeting(header, self.view.offer(now)), now, timeout_s(current), peer_id)
            for address, peer_id in targets
        ]

    def redial_now(self) -> None:
        self._redialled_at = -math.inf

    def on_greeting(self, now: float, greeting: Greeting) -> tuple[Descriptor, ...]:
        header = greeting.header
        offer = self.view.offer(now)
        self._meet(now, header, None)
        self.view.swap(now, greeting.view, offer)
        return offer

    def on_greeted(
        self, now: float, call: Call, header: Header, received: tuple[Descriptor, ...]
    ) -> None:
        assert isinstance(call.request, Greeting)
        if call.peer is not None and call.peer != header.sender.id:
            self.view.drop(call.peer, now)  # another node has its address now
        self.redial.answered(call.address)
        self._meet(now, header, call.address)
        # Ages count from the request, so that time on the wire never makes a dead peer younger.
        self.view.swap(call.sent_at, received, call.request.view)

    def on_silence(self, now: float, call: Call) -> None:
        self.redial.unanswered(call.address)
        peer = None if call.peer is None else self.view.peers.get(call.peer)
        if peer is None or self._fixed_links:
            return
        # A timeout is old news of a peer that has moved, or answered, since the call went out.
        if peer.route == call.address and peer.answered_at <= call.sent_at:
            self.view.drop(peer.identity.id, now)
            self.redial.lose(peer.identity.id, peer.route)

    def on_departure(self, now: float, header: Header, current: Round) -> None:
        peer = self.view.peers.get(header.sender.id)
        self.view.bury(header.sender, now + self._memory_s(current))
        # It may come back with no seed and no memory of us, as a restarted first node does.
        self.redial.lose(header.sender.id, header.address if peer is None else peer.route)

    def _meet(self, now: float, header: Header, route: str | None) -> None:
        if not self.view.peers:
            self.alone_at = now
        self.view.meet(now, header.sender, header.address, route)
        if header.sender.id in self.view.peers:
            self.redial.found(header.sender.id)

    def _memory_s(self, current: Round) -> float:
        """How long a peer stays in the view unheard of: a rest, and forty cycles of gossip."""
        pace = current.pace
        return pace.period_s - pace.length_s + max(40 * self._cycle_s, 2 * pace.length_s)


def timeout_s(current: Round) -> float:
    """For any call but an exchange."""
    return max(current.patience_s, _SHORTEST_TIMEOUT_S)
