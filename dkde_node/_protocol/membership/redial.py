"""Addresses that a node keeps trying, slowly and for good: its seeds, and peers that it lost.

Healing makes a view forget the far side of a partition. Without these lists the two sides would
never find each other again.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from random import Random

from dkde_node import _limits as limits

_MOST_SEEDS_AT_ONCE = 8
_LOST_AT_ONCE = 2
_MOST_STRANGER_REPLIES = 100  # some minutes' worth: long enough for the warning to be seen
_LOST_AT_ONCE_WHEN_ALONE = 4


class Redial:
    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._seed_answered: dict[str, bool] = {}  # at the last try
        self._lost: dict[int, str] = {}  # by id, the longest lost first
        self._stranger_replies: Counter[str] = Counter()
        self._turn = 0

    @property
    def seeds(self) -> Collection[str]:
        return self._seed_answered.keys()

    @property
    def lost(self) -> dict[int, str]:
        return dict(self._lost)

    def set_seeds(self, addresses: Iterable[str]) -> None:
        known = self._seed_answered
        self._seed_answered = {address: known.get(address, False) for address in addresses}

    def lose(self, peer_id: int, address: str) -> None:
        self._lost = {i: a for i, a in self._lost.items() if i != peer_id and a != address}
        self._lost[peer_id] = address
        if len(self._lost) > limits.MAX_LOST_PEERS:
            # A random one goes, so that churn is slow to push out the far side of a partition.
            del self._lost[self._rng.choice(list(self._lost)[:-1])]
        self.unanswered(address)

    def found(self, peer_id: int) -> None:
        self._lost.pop(peer_id, None)

    def answered(self, address: str) -> None:
        if address in self._seed_answered:
            self._seed_answered[address] = True
        self._forget(address)

    def met_stranger(self, address: str) -> None:
        """A lost peer's address that another cluster has taken over is given up in the end."""
        lost = self._lost.values()
        replies = Counter({a: n for a, n in self._stranger_replies.items() if a in lost})
        replies[address] += 1
        self._stranger_replies = replies
        if replies[address] >= _MOST_STRANGER_REPLIES:
            self._forget(address)

    def unanswered(self, address: str) -> None:
        if address in self._seed_answered:
            self._seed_answered[address] = False

    def due(self, in_view: Collection[str], nodes: int) -> list[str]:
        """What to dial now. Nodes share the calls to a working seed, so that it is no hot spot."""
        seeds = [
            address
            for address, answered in self._seed_answered.items()
            if not answered or (address not in in_view and self._rng.random() < 2 / nodes)
        ]
        chosen = self._rng.sample(seeds, min(len(seeds), _MOST_SEEDS_AT_ONCE))
        lost = list(self._lost.values())
        for _ in range(min(len(lost), _LOST_AT_ONCE if in_view else _LOST_AT_ONCE_WHEN_ALONE)):
            self._turn += 1
            chosen.append(lost[self._turn % len(lost)])
        return list(dict.fromkeys(chosen))

    def _forget(self, address: str) -> None:
        if address in self._lost.values():
            self._lost = {i: a for i, a in self._lost.items() if a != address}
