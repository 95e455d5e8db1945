"""Peer sampling after Jelasity, Voulgaris, Guerraoui, Kermarrec and van Steen (2007).

A node knows a bounded view of peers, and swaps half of it with one of them each cycle. When the
view overflows, the *swapper* drops the entries just sent, which keeps the number of nodes that know
each node even, and the *healer* drops the oldest entries, which flushes out the dead.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from random import Random

from dkde_node import _limits as limits
from dkde_node._protocol.messages import Descriptor, Identity

SHORT_SWAP = 4  # entries: enough to keep a full view fresh

_MOST_TOMBSTONES = 256


@dataclass(slots=True)
class Contact:
    identity: Identity
    address: str  # as the peer advertises it
    route: str  # what this node dials: the address, unless another has worked (a forwarded port)
    heard_at: float
    answered_at: float = -math.inf  # a call of this node's
    dials_out: bool = False  # it says so, but this node has reached it all the same


class View:
    def __init__(self, own_id: int, size: int, rng: Random) -> None:
        self.peers: dict[int, Contact] = {}
        self._own_id = own_id
        self._size = size
        self._healer = max(1, size // 30)  # more would evict the living, and unevenly
        self._swapper = size // 2 - self._healer
        self._rng = rng
        # Peers that fell silent or left: (incarnation, the time up to which news of it is stale).
        self._tombstones: dict[int, tuple[int, float]] = {}

    def partners(self, is_stale: Callable[[Contact], bool]) -> list[Contact]:
        """A random peer. If that is a fixed link that has long been silent, a living one too.

        The peer heard from last is passed over: it is the last partner, and holds the same mass.
        """
        if not self.peers:
            return []
        oldest_first = self._oldest_first()
        candidates = oldest_first[:-1] if len(oldest_first) > 2 else oldest_first
        peer = self.peers[self._rng.choice(candidates)]
        if not is_stale(peer):
            return [peer]
        living = [other for other in self.peers.values() if not is_stale(other)]
        return [peer, *self._rng.sample(living, min(1, len(living)))]

    def is_full(self, nodes: int) -> bool:
        return len(self.peers) >= min(self._size, nodes - 1) and nodes > 1

    def offer(self, now: float, short: bool = False) -> tuple[Descriptor, ...]:
        """A random half of the view, less one place for the sender. The oldest are kept back."""
        count = max(1, self._size // 2 - 1)
        count = min(count, SHORT_SWAP) if short else count
        peers = sorted(
            (p for p in self.peers.values() if not p.dials_out), key=lambda p: -p.heard_at
        )
        peers = peers[: max(count, len(peers) - self._healer)]
        return tuple(
            Descriptor(peer.identity, peer.address, max(0, round(1000 * (now - peer.heard_at))))
            for peer in self._rng.sample(peers, min(count, len(peers)))
        )

    def meet(
        self,
        now: float,
        identity: Identity,
        address: str,
        route: str | None = None,
        dials_out: bool = False,
    ) -> None:
        """Note a node that spoke for itself. `route` is the address that it answered on."""
        peer = self._learn(identity, address, now)
        if peer is None:
            return
        peer.dials_out = dials_out
        if route is not None:
            peer.route, peer.answered_at = route, now
        elif dials_out and peer.answered_at == -math.inf:
            self.drop(identity.id, now)

    def swap(self, now: float, received: Iterable[Descriptor], sent: Iterable[Descriptor]) -> None:
        for descriptor in received:
            self._learn(descriptor.identity, descriptor.address, now - descriptor.age_ms / 1000)
        if len(self.peers) <= self._size:
            return
        # In this order, no entry that was handed on stays too, to be in ever more views.
        self._shed([d.identity.id for d in sent if d.identity.id in self.peers][: self._swapper])
        self._shed(self._oldest_first()[: self._healer])
        self._shed(self._rng.sample(list(self.peers), len(self.peers) - self._size))

    def drop(self, peer_id: int, stale_until: float) -> None:
        """Remove a peer, and ignore news of it that dates from before `stale_until`."""
        if peer_id in self.peers:
            self.bury(self.peers[peer_id].identity, stale_until)

    def bury(self, identity: Identity, stale_until: float) -> None:
        known = self.peers.get(identity.id)
        if known is not None and known.identity.incarnation <= identity.incarnation:
            del self.peers[identity.id]
        self._tombstones.pop(identity.id, None)
        self._tombstones[identity.id] = identity.incarnation, stale_until
        if len(self._tombstones) > _MOST_TOMBSTONES:
            del self._tombstones[next(iter(self._tombstones))]

    def expire(self, is_stale: Callable[[Contact], bool]) -> list[Contact]:
        """Remove, and return, the peers that nobody has heard from for too long."""
        expired = list(filter(is_stale, self.peers.values()))
        for peer in expired:
            del self.peers[peer.identity.id]
        return expired

    def forget_tombstones(self, stale_before: float) -> None:
        """Kept for good, one would shut out a node restored from a backup of an earlier start."""
        self._tombstones = {i: t for i, t in self._tombstones.items() if t[1] >= stale_before}

    def _learn(self, identity: Identity, address: str, heard_at: float) -> Contact | None:
        news = identity.incarnation, heard_at
        if identity.id == self._own_id or news < self._tombstones.get(identity.id, news):
            return None
        peer = self.peers.get(identity.id)
        if peer is None or identity.incarnation > peer.identity.incarnation:
            peer = self.peers[identity.id] = Contact(identity, address, address, heard_at)
        elif identity != peer.identity:
            return None
        elif heard_at > peer.heard_at:
            peer.heard_at = heard_at
            if address != peer.address:
                peer.address = peer.route = address
        return peer

    def _oldest_first(self) -> list[int]:
        return sorted(self.peers, key=lambda peer_id: self.peers[peer_id].heard_at)

    def _shed(self, peer_ids: list[int]) -> None:
        for peer_id in peer_ids[: len(self.peers) - self._size]:
            del self.peers[peer_id]


class Neighbours(View):
    """The view under `--neighbours-only`: the seeds and whoever dials in, kept however silent."""

    def __init__(self, own_id: int, rng: Random) -> None:
        super().__init__(own_id, limits.MAX_VIEW_SIZE, rng)

    def offer(self, now: float, short: bool = False) -> tuple[Descriptor, ...]:
        return ()

    def swap(self, now: float, received: Iterable[Descriptor], sent: Iterable[Descriptor]) -> None:
        if len(self.peers) > self._size:
            self._shed(self._oldest_first())

    def expire(self, is_stale: Callable[[Contact], bool]) -> list[Contact]:
        return []
