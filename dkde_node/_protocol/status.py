"""All that a driver may know of a node, as one value."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.membership.view import Contact
from dkde_node._protocol.messages import Pace, Way
from dkde_node._protocol.rounds.estimate import Estimate
from dkde_node._protocol.streams import SharedStreams


class NodeStatus(NamedTuple):
    """It is cheap to make. `exchanges` and the peers' own fields move on with the node."""

    now: float
    round: int
    started_at: float  # of the running round
    pace: Pace
    mass: Mass
    estimate: Estimate | None
    peers: tuple[Contact, ...]
    exchanges: Mapping[str, int]  # by outcome
    way: Way
    dials_out: bool
    news: tuple[SharedStreams, ...]  # definitions that the estimate may not have yet
    time: float  # Unix time, as the cluster has it
    is_behind: bool  # its history may lack much that its peers hold
    has_first_release: bool  # some node may be of release 0.1.0, which adds nothing to the history
    is_gateway: bool = False  # so it has no rounds, and its estimate is a hub's

    @property
    def age_s(self) -> float:
        return min(max(self.now - self.started_at, 0.0), self.pace.period_s)

    @property
    def mixing(self) -> Literal["gossip", "gather"]:
        """How the cluster mixes data that changes. A quiet round is gossip's rest."""
        return "gather" if self.way is Way.GATHER else "gossip"

    @property
    def live(self) -> Estimate | None:
        """The running round, as it stands on this node."""
        return Estimate.live(self.round, self.way, self.mass, self.estimate, self.now)

    @property
    def heard(self) -> tuple[SharedStreams, ...]:
        """The streams of the estimate, and then those of the running round."""
        finished = (self.estimate.streams,) if self.estimate else ()
        return *finished, self.mass.streams, *self.news
