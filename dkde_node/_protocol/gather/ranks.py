"""Who may be whose parent. Ranks are drawn afresh for each round, and the best is the root.

Next round's ranks are known now, so this round's messages carry the best-ranked nodes heard of.
A node looks for a parent near a quarter of its own rank, which gives each parent about four
children. Most find one in their view. The few that rank better than all of it need the candidates.
"""

import math
from collections import deque
from collections.abc import Iterable
from random import Random

from dkde_node._protocol.membership.view import Contact
from dkde_node._protocol.messages import Ballot, Candidate, Header, Standing
from dkde_node._protocol.rounds.stakes import draw

FAN_IN = 4

_BEST_KEPT = 3  # so that the death of the best leaves a successor that all agree on
_BEST_TOLD = 2
_KEPT_OF_A_BAND = 4
_FIRST_TOLD_BAND = 2  # any view has nodes from the bands before it
_MOST_BANDS = 12
_MOST_NEIGHBOURS = 200


def rank_of(node: int, number: int, dials_out: bool = False) -> float:
    """A node that cannot be called ranks after all that can."""
    return draw(node, number) + dials_out


class Election:
    """What a node has heard of the ranks in one round."""

    def __init__(self, own_id: int, number: int, fixed_links: bool, rng: Random) -> None:
        self.number = number
        self._own_id = own_id
        self._fixed_links = fixed_links
        self._rng = rng
        self._best: list[tuple[float, Candidate]] = []
        self._bands: dict[int, deque[Candidate]] = {}
        self._neighbours: dict[int, Standing] = {}

    def hear(self, header: Header) -> None:
        ballot, sender = header.ballot or Ballot(), header.sender.id
        if self._fixed_links:
            has_room = len(self._neighbours) < _MOST_NEIGHBOURS or sender in self._neighbours
            if has_room and not header.dials_out:
                self._neighbours[sender] = ballot.standing or Standing(rank_of(sender, self.number))
            return
        for candidate in ballot.candidates:
            self._consider(candidate)
        if not header.dials_out:
            self._consider(Candidate(sender, header.address))

    def ballot(self, dials_out: bool) -> Ballot:
        if self._fixed_links:
            return Ballot((), self.standing(dials_out))
        told = [candidate for _, candidate in self._best[:_BEST_TOLD]]
        for band, kept in self._bands.items():
            if band >= _FIRST_TOLD_BAND and (drawn := self._rng.choice(kept)) not in told:
                told.append(drawn)
        return Ballot(tuple(told))

    def standing(self, dials_out: bool) -> Standing:
        """On fixed links a node can only go by way of a neighbour, so it counts the hops."""
        by_neighbours = (Standing(s.rank, s.hops + 1) for s in self._neighbours.values())
        return min([Standing(rank_of(self._own_id, self.number, dials_out)), *by_neighbours])

    def parents_for(self, own: Standing, view: Iterable[Contact]) -> list[Candidate]:
        """All that stand better, the likeliest first."""
        known = {c.id: c for kept in self._bands.values() for c in kept}
        known |= {candidate.id: candidate for _, candidate in self._best}
        standings = {node: Standing(rank_of(node, self.number)) for node in known}
        for peer in view:
            node = peer.identity.id
            known[node] = Candidate(node, peer.route)
            by_rank = Standing(rank_of(node, self.number, peer.dials_out))
            standings[node] = self._neighbours.get(node, by_rank)
        better = [known[node] for node, standing in standings.items() if standing < own]
        if self._fixed_links:
            return sorted(better, key=lambda candidate: standings[candidate.id])
        aim = own.rank % 1 / FAN_IN or 1.0

        def distance(candidate: Candidate) -> tuple[bool, float]:
            rank = standings[candidate.id].rank
            return rank > 1, abs(math.log(rank / aim))

        return sorted(better, key=distance)

    def _consider(self, candidate: Candidate) -> None:
        if candidate.id == self._own_id:
            return
        rank = rank_of(candidate.id, self.number)
        band = min(int(-math.log(rank, FAN_IN)), _MOST_BANDS - 1)
        kept = self._bands.setdefault(band, deque(maxlen=_KEPT_OF_A_BAND))
        if candidate not in kept:
            kept.append(candidate)
        if len(self._best) < _BEST_KEPT or rank <= self._best[-1][0]:
            others = [item for item in self._best if item[1].id != candidate.id]
            self._best = sorted([*others, (rank, candidate)], key=lambda item: item[0])[:_BEST_KEPT]
