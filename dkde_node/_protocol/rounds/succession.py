"""A node's passage through the rounds: it enters one with its data, and publishes it at the end."""

import math
from collections.abc import Callable
from random import Random

from dkde_node._protocol.gossip.ledger import Ledger
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.messages import Clock, Stamp
from dkde_node._protocol.rounds.estimate import Estimate, should_copy, should_publish
from dkde_node._protocol.rounds.paces import Paces
from dkde_node._protocol.rounds.timing import Relation, Round
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStreams

# The node's own data as a round starts, or None while it is not ready to be counted.
Contribution = Callable[[], SharedStreams | None]


class Succession:
    round: Round
    ledger: Ledger

    def __init__(
        self,
        settings: ProtocolSettings,
        contribution: Contribution,
        restarted: bool,
        rng: Random,
        now: float,
    ) -> None:
        self._settings = settings
        self._pace = settings.pace
        self.paces = Paces(settings)
        self._contribution = contribution
        self._rng = rng
        self._up_since = now
        # An earlier incarnation may have contributed to any round that began before this.
        self._may_contribute_from = now + (self._pace.length_s / 4 if restarted else 0)
        self.estimate: Estimate | None = None
        self.short_of_nodes: int | None = None  # the last round's count, if under `min_nodes`
        self._copied_in: Round | None = None
        self._enter(Round.first(now, self._pace))

    @property
    def deadline(self) -> float:
        return self.round.ends_at if self.round.closed else self.round.closes_at

    @property
    def known_nodes(self) -> int:
        """The cluster's size, by the running round or the estimate."""
        return max(self.ledger.mass.census.nodes, self.estimate.nodes if self.estimate else 1)

    def live(self, now: float) -> Estimate | None:
        """The running round, as it stands on this node."""
        return Estimate.of(self.ledger.mass, self.round.number, now)

    def keep_time(self, now: float) -> None:
        self.paces.keep_time(now)
        self.round.hurry(now, self.paces.allowed)
        if now >= self.round.ends_at:
            self._close(self.round.closes_at)
            self._enter(self.round.next_by_time(now, self._pace))
        if now >= self.round.closes_at:
            self._close(self.round.closes_at)
        self.ledger.expire_replies(now)

    def hear(self, now: float, heard: Clock) -> bool:
        """Follow a peer's clock. True if both nodes are then gossiping in the same round."""
        heard = self.paces.believed(heard)
        match self.round.relation(now, heard):
            case Relation.BEHIND:
                return False
            case Relation.IN_STEP:
                self.round.align(now, heard)
            case Relation.EARLIER_TWIN:
                self.round = self.round.next_by_news(now, heard, self._pace)
                self.ledger.sit_out()
            case Relation.AHEAD:
                # After a gap in the numbers, this node cannot tell how old its own round is.
                if heard.number == self.round.number + 1:
                    self._close(now)
                self._enter(self.round.next_by_news(now, heard, self._pace))
        self.keep_time(now)
        return heard.number == self.round.number and not self.round.closed

    def wants(self, now: float, offered: Stamp, was_alone: bool) -> bool:
        held = None if self.estimate is None else self.estimate.stamp(now)
        newcomer = was_alone or self.round.late or self.ledger.mass.census.outnumbered
        return offered.nodes >= self._settings.min_nodes and should_copy(
            offered, held, newcomer, self.round.pace.period_s
        )

    def copy(self, stamp: Stamp, streams: SharedStreams, asked_at: float) -> None:
        """Its age counts from the request, so that time on the wire never makes it fresher."""
        finished_at, kept = asked_at - stamp.age_s, self._settings.storable(streams)
        self.estimate = Estimate(stamp.round, finished_at, stamp.nodes, stamp.imbalance, kept)
        self._copied_in = self.round

    def retire(self) -> None:
        """Bring nothing to any later round."""
        self._may_contribute_from = math.inf

    def _enter(self, new: Round) -> None:
        too_early = new.started_at < self._may_contribute_from
        streams = None if new.late or too_early else self._contribution()
        new.late = streams is None
        token = self._rng.getrandbits(63)
        mass = Mass.of_relay() if streams is None else Mass.of_contributor(streams, token)
        self.round, self.ledger = new, Ledger(self._settings, mass)

    def _close(self, now: float) -> None:
        if self.round.closed:
            return
        self.round.closed = True
        result = self.live(now) if self.round.ran_in_full(now) else None
        if result is None:
            return
        enough = result.nodes >= self._settings.min_nodes
        self.short_of_nodes = None if enough else result.nodes
        held, period_s = self.estimate, self.round.pace.period_s
        # A node may meet the cluster too late in its round for the census to show it.
        met_more = self._copied_in is self.round and held is not None and held.nodes > result.nodes
        outnumbered = met_more or self.ledger.mass.census.outnumbered
        if enough and should_publish(result, outnumbered, held, self._up_since, period_s):
            self.estimate = result
