"""The estimate that a node serves, and the rules for replacing it.

Each rule prefers an older, whole answer to a fresher, partial one, but only for a few rounds: after
that the partial one is the truth, and `converged` and `nodes` say what it is worth.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from dkde_node._protocol.gather.marks import id_of
from dkde_node._protocol.gather.roster import Roster
from dkde_node._protocol.gather.tally import Lag, Tally
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.history.blocks import Block
from dkde_node._protocol.messages import Stamp, Way
from dkde_node._protocol.rounds.stakes import CONVERGED_BELOW, imbalance_of
from dkde_node._protocol.streams import SharedStreams, StreamKey

_GRACE_ROUNDS = 2.5  # so the third round after an estimate replaces it, whatever it is like
_SMALLEST_SHARE = 1e-30


@dataclass(frozen=True, eq=False)
class Estimate:
    round: int
    finished_at: float
    nodes: int
    imbalance: float
    streams: SharedStreams  # scaled to the whole cluster's counts
    tally: Tally | None = None  # if it was gathered
    blocks: tuple[Block, ...] = ()  # that its round added to the history, for the nodes below

    @classmethod
    def of(cls, mass: Mass, number: int, now: float, missing: float = 0.0) -> Estimate | None:
        """None while no contributor's mass has reached the node. `missing` is a share of rows."""
        census = mass.census
        if census.share < _SMALLEST_SHARE or not census.tokens:
            return None
        streams = mass.streams.scaled(census.nodes / census.share)
        imbalance = min(census.imbalance + imbalance_of(missing), 1.0)
        return cls(number, now, census.nodes, imbalance, streams)

    @classmethod
    def live(
        cls, number: int, way: Way, mass: Mass, held: Estimate | None, now: float
    ) -> Estimate | None:
        """The running round as it stands on a node. A gathered one has nothing until its result."""
        if way.gossips:
            return cls.of(mass, number, now)
        return held or cls.of(mass, number, now, missing=1.0)

    @property
    def roster(self) -> Roster | None:
        return None if self.tally is None else self.tally.roster

    @property
    def is_whole(self) -> bool:
        return self.converged and not self._lags

    def lag_of(self, key: StreamKey) -> Lag:
        """The round that a stream's kernels are from. It is this one, unless they were put off."""
        lag = self._lags.get(id_of(key)) if self._lags else None
        return lag or Lag(self.round, self.nodes, 0.0)

    @cached_property
    def _lags(self) -> dict[int, Lag]:
        return {e.stream: e.lag for e in self.tally.entries if e.lag} if self.tally else {}

    @property
    def converged(self) -> bool:
        return self.imbalance < CONVERGED_BELOW

    def stamp(self, now: float) -> Stamp:
        age_s = max(now - self.finished_at, 0.0)
        return Stamp(self.round, age_s, self.nodes, self.imbalance, self.tally is not None)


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
    # A gathered result is the same everywhere, so one who missed it may take it from anyone.
    is_sound = offered.gathered and offered.imbalance < CONVERGED_BELOW
    is_later = offered.round > held.round and offered.age_s < held.age_s
    if is_sound and is_later and offered.nodes >= max(0.9 * held.nodes, 2):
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
