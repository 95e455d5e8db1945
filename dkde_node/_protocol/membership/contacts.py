"""Whom a node talks to: its view, the addresses that it redials, and those who only call it."""

import math
from collections.abc import Container
from random import Random

from dkde_node import _limits as limits
from dkde_node._protocol.calls import Call
from dkde_node._protocol.history.clocks import Skew
from dkde_node._protocol.membership.reach import Reach
from dkde_node._protocol.membership.redial import Redial
from dkde_node._protocol.membership.view import SHORT_SWAP, Contact, Neighbours, View
from dkde_node._protocol.messages import Descriptor, Greeting, Header
from dkde_node._protocol.rounds.timing import Round
from dkde_node._protocol.settings import ProtocolSettings

_SHORTEST_TIMEOUT_S = 1.0  # leaves room for a TLS handshake across an ocean
_CALM_MEMORY = 5  # times as long, since calm nodes greet that much less often


class Membership:
    def __init__(self, settings: ProtocolSettings, own_id: int, rng: Random, now: float) -> None:
        self._fixed_links = settings.neighbours_only
        self._cycle_s = settings.cycle_s
        self.view = (
            Neighbours(own_id, rng) if self._fixed_links else View(own_id, settings.view_size, rng)
        )
        self.redial = Redial(rng)
        self.reach = Reach(settings.dials_out)
        self.callers: dict[int, Contact] = {}  # nodes that only dial out, and have dialled this one
        self.calls_back: dict[str, None] = {}  # the addresses of those who asked for a call
        self.alone_at = now  # when the node last had no peer
        self._own_id = own_id
        self._redialled_at = -math.inf

    @property
    def peers(self) -> tuple[Contact, ...]:
        return tuple((self.callers | self.view.peers).values())

    @property
    def is_alone(self) -> bool:
        return not (self.view.peers or self.callers)

    def greet(
        self,
        now: float,
        header: Header,
        current: Round,
        nodes: int,
        counted: Container[int],
        also: list[str],
        skew: Skew | None,
        wall: float,
    ) -> list[Call]:
        """One cycle's greetings: to a random peer, and now and then to seeds and lost peers.

        Those `counted` in a gathered round of late are known to live, even if not heard from.
        """
        memory_s = self._memory_s(current)

        def is_stale(peer: Contact) -> bool:
            silence_s = now - peer.heard_at
            if silence_s <= memory_s:
                return False
            return silence_s > _CALM_MEMORY * memory_s or peer.identity.id not in counted

        self.view.forget_tombstones(now - memory_s)
        self.callers = {node: peer for node, peer in self.callers.items() if not is_stale(peer)}
        for peer in self.view.expire(is_stale):
            self.redial.lose(peer.identity.id, peer.route)
        targets: list[tuple[str, int | None]] = [
            (partner.route, partner.identity.id) for partner in self.view.partners(is_stale)
        ]
        targets += [(address, None) for address in also]
        if self.is_alone:
            self.alone_at = now
        if now >= self._redialled_at + current.quarter_s or not self.view.peers:
            self._redialled_at = now
            routes = {peer.route for peer in self.view.peers.values()}
            crowd = max(nodes, len(routes)) if routes and not self._fixed_links else 1
            targets += [(address, None) for address in self.redial.due(routes, crowd)]
        calls = []
        for address, peer_id in targets:
            offer = self.view.offer(now, short=peer_id is not None and self.view.is_full(nodes))
            greeting = Greeting(header, offer, skew=skew, wall=wall if header.dials_out else None)
            calls.append(Call(address, greeting, now, timeout_s(current), peer_id))
        if asked := self.reach.to_ask(now, current.pace.period_s):
            calls.append(Call(asked, Greeting(header, (), True), now, timeout_s(current)))
        return calls

    def call_back(self, now: float, header: Header, current: Round) -> list[Call]:
        addresses, self.calls_back = self.calls_back, {}
        return [Call(at, Greeting(header, ()), now, timeout_s(current)) for at in addresses]

    def redial_now(self) -> None:
        self._redialled_at = -math.inf

    def on_greeting(self, now: float, greeting: Greeting) -> tuple[Descriptor, ...]:
        header = greeting.header
        # A check of reach swaps no views.
        offer = () if greeting.call_back else self.view.offer(now, len(greeting.view) == SHORT_SWAP)
        if greeting.call_back and len(self.calls_back) < limits.MAX_CHILDREN:
            self.calls_back[header.address] = None
        self._meet(now, header, None)
        self.view.swap(now, greeting.view, offer)
        return offer

    def on_greeted(
        self,
        now: float,
        call: Call,
        header: Header,
        received: tuple[Descriptor, ...],
        current: Round,
    ) -> None:
        assert isinstance(call.request, Greeting)
        if call.peer is not None and call.peer != header.sender.id:
            self.view.drop(call.peer, now)  # another node has its address now
        self.redial.answered(call.address)
        if header.sender.id != self._own_id:
            is_seed = call.address in self.redial.seeds
            self.reach.on_greeted(now, call, header, is_seed, current.pace.period_s)
        self._meet(now, header, call.address)
        # Ages count from the request, so that time on the wire never makes a dead peer younger.
        self.view.swap(call.sent_at, received, call.request.view)

    def on_silence(self, now: float, call: Call) -> None:
        self.redial.unanswered(call.address)
        self.reach.on_silence(call.address)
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
        self.callers.pop(header.sender.id, None)
        if header.dials_out and peer is None:
            return
        # It may come back with no seed and no memory of us, as a restarted first node does.
        self.redial.lose(header.sender.id, header.address if peer is None else peer.route)

    def _meet(self, now: float, header: Header, route: str | None) -> None:
        if self.is_alone:
            self.alone_at = now
        node = header.sender.id
        self.view.meet(now, header.sender, header.address, route, header.dials_out)
        self.callers.pop(node, None)
        if header.dials_out and node != self._own_id and len(self.callers) < limits.MAX_CHILDREN:
            address = header.address
            self.callers[node] = Contact(header.sender, address, address, now, dials_out=True)
        if node in self.view.peers or node in self.callers:
            self.redial.found(node)

    def _memory_s(self, current: Round) -> float:
        """How long a peer stays in the view unheard of: a rest, and forty cycles of gossip."""
        pace = current.pace
        return pace.period_s - pace.length_s + max(40 * self._cycle_s, 2 * pace.length_s)


def timeout_s(current: Round) -> float:
    """For any call but an exchange."""
    return max(current.patience_s, _SHORTEST_TIMEOUT_S)
