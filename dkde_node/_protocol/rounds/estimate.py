"""The estimate that a node serves, and the rules for replacing it.

Each rule prefers an older, whole answer to a fresher, partial one, but only for a few rounds: after
that the partial one is the truth, and `converged` and `nodes` say what it is worth.
"""

from __future__ import annotations

from dataclasses import dataclass

from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.messages import Stamp
from dkde_node._protocol.streams import SharedStreams

CONVERGED_BELOW = 0.1  # imbalance

_GRACE_ROUNDS = 2.5  # so the third round after an estimate replaces it, whatever it is like
_SMALLEST_SHARE = 1e-30


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    round: int
    finished_at: float
    nodes: int
    imbalance: float
    streams: SharedStreams  # scaled to the whole cluster's counts

    @classmethod
    def of(cls, mass: Mass, number: int, now: float) -> Estimate | None:
        """None while no contributor's mass has reached the node."""
        census = mass.census
        if census.share < _SMALLEST_SHARE or not census.tokens:
            return None
        streams = mass.streams.scaled(census.nodes / census.share)
        return cls(number, now, census.nodes, min(census.imbalance, 1.0), streams)

    @property
    def converged(self) -> bool:
        return self.imbalance < CONVERGED_BELOW

    def stamp(self, now: float) -> Stamp:
        return Stamp(self.round, max(now - self.finished_at, 0.0), self.nodes, self.imbalance)


def should_publish(
    new: Estimate, outnumbered: bool, held: Estimate | None, up_since: float, period_s: float
) -> bool:
    """Whether a round that this node ran in full replaces the estimate that it holds."""
    held_since = up_since if held is None else held.finished_at
    if new.finished_at - held_since > _GRACE_ROUNDS * period_s:
        return True
    if outnumbered:
        return False
    return new.converged or held is None or not held.converged


def should_copy(offered: Stamp, held: Stamp | None, newcomer: bool, period_s: float) -> bool:
    """Whether to take a peer's estimate. A lone node's never displaces a cluster's recent one."""
    if held is None:
        return True
    if offered.age_s < held.age_s - period_s / 2:
        as_wide = offered.nodes >= max(held.nodes, 2)
        if held.age_s > (2 if as_wide else 3) * period_s:
            return True
    return (
        newcomer
        and offered.nodes > held.nodes
        and offered.age_s <= 2 * period_s
        and offered.imbalance < max(CONVERGED_BELOW, held.imbalance)
    )
