"""A node's passage through the rounds: it enters one with its data, and publishes its result."""

import math
from collections.abc import Callable
from dataclasses import replace
from random import Random

from dkde_node._protocol.gather.marks import OwnMarks
from dkde_node._protocol.gather.ranks import Election
from dkde_node._protocol.gossip import sample
from dkde_node._protocol.gossip.ledger import Ledger
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.history.shelf import Shelf
from dkde_node._protocol.membership.reach import Reach
from dkde_node._protocol.messages import Clock, Header, Identity, Stamp, Standing
from dkde_node._protocol.rounds.attendance import Attendance
from dkde_node._protocol.rounds.estimate import Estimate, should_copy, should_publish
from dkde_node._protocol.rounds.news import News
from dkde_node._protocol.rounds.paces import Paces
from dkde_node._protocol.rounds.stakes import imbalance_of, in_single_precision, stake_of
from dkde_node._protocol.rounds.timing import Relation, Round
from dkde_node._protocol.rounds.ways import HEAVY_BYTES, Ways
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStreams

# The node's own data as a round starts, or None while it is not ready to be counted.
Contribution = Callable[[], SharedStreams | None]
_DOUBTED_ROUNDS = 4


class Succession:
    round: Round
    ledger: Ledger
    own: SharedStreams | None  # the contribution, which a gathered round takes even if it is late
    stake: float
    claim: float  # the stake, unless nobody should expect this node's rows in the running round
    election: Election  # of the running round
    standing: Standing

    def __init__(
        self,
        settings: ProtocolSettings,
        contribution: Contribution,
        shelf: Shelf,
        identity: Identity,
        reach: Reach,
        rng: Random,
        now: float,
    ) -> None:
        self.settings, self.own_id, self.rng = settings, identity.id, rng
        self.paces, self.ways, self.news = Paces(settings), Ways(settings), News(settings)
        self.marks, self.attendance = OwnMarks(rng), Attendance()
        self.next_election = self._election_for(1)
        self.estimate: Estimate | None = None
        self.result: Estimate | None = None  # of the last gathered round, published or not
        self.last: Estimate | None = None  # the later of the two
        self.short_of_nodes: int | None = None  # the last round's count, if under `min_nodes`
        self.was_missed = False  # by the last gathered round
        self.copied: Estimate | None = None  # the last that was taken from a peer
        self._pace = settings.pace
        self._contribution, self._shelf, self._reach = contribution, shelf, reach
        self._up_since = now
        # An earlier incarnation may have contributed to any round that began before this.
        self._may_contribute_from = now + (self._pace.length_s / 4) * (identity.incarnation > 1)
        self._copied_in: Round | None = None
        self._starved_in = -math.inf  # the last round in which it stalled while it had company
        self._enter(Round.first(now, self._pace), is_first=True)

    @property
    def deadline(self) -> float:
        return self.round.ends_at if self.round.closed else self.round.closes_at

    @property
    def known_nodes(self) -> int:
        """The cluster's size, by the running round or the estimate."""
        return max(self.ledger.mass.census.nodes, self.estimate.nodes if self.estimate else 1)

    def live(self, now: float) -> Estimate | None:
        return Estimate.live(
            self.round.number, self.round.way, self.ledger.mass, self.estimate, now
        )

    def keep_time(self, now: float) -> None:
        self.paces.keep_time(now)
        self.round.hurry(now, self.paces.allowed)
        if now >= self.round.closes_at:
            self._close(self.round.closes_at)
        if now >= self.round.ends_at:
            self._follow_with(self.round.next_by_time(now, self._pace))
        if now >= self.round.closes_at:
            self._close(self.round.closes_at)
        self.ledger.expire_replies(now)

    def hear(self, now: float, header: Header) -> bool:
        """Follow a peer's clock. True if both nodes are then mixing in the same round."""
        heard = self._believed(header)
        match self.round.relation(now, heard):
            case Relation.BEHIND:
                return False
            case Relation.IN_STEP:
                self.round.align(now, heard)
            case Relation.EARLIER_TWIN:
                self.round = self.round.next_by_news(now, heard, self._pace)
                self.ledger.sit_out()
                self.claim, self.result, self.attendance = 0.0, None, Attendance()
            case Relation.AHEAD:
                # After a gap in the numbers, this node cannot tell how old its own round is.
                if heard.number == self.round.number + 1:
                    self._close(now)
                else:
                    self.result = None
                self._follow_with(self.round.next_by_news(now, heard, self._pace))
        self.overhear(now, header)
        self.keep_time(now)
        return heard.number == self.round.number and not self.round.closed

    def overhear(self, now: float, header: Header) -> None:
        """Take what a peer says of the running round, without moving the clock."""
        heard = self._believed(header)
        if self.round.relation(now, heard) is Relation.IN_STEP and header.sender.id != self.own_id:
            self.round.follow_ways(now, heard)
            self._bring_windows()
            self.attendance.note(header.sender.id, header.stake)
            if header.ballot is not None:
                self.next_election.hear(header)

    def wants(self, now: float, offered: Stamp, was_alone: bool) -> bool:
        held = None if self.estimate is None else self.estimate.stamp(now)
        newcomer = was_alone or self.round.late or self.ledger.mass.census.outnumbered
        return offered.nodes >= self.settings.min_nodes and should_copy(
            offered, held, newcomer, self.round.pace.period_s
        )

    def copy(self, estimate: Estimate) -> None:
        self._adopt(replace(estimate, streams=self.settings.storable(estimate.streams)))
        self._copied_in, self.copied = self.round, self.estimate

    def conclude(self, result: Estimate) -> None:
        """Take the running round's gathered result."""
        roster = result.roster or ()
        self.was_missed = self.claim > 0 and self.own_id not in roster
        missing = self.attendance.share_missing(lambda node, _: node not in roster)
        missing += min(self.claim, 1) * self.was_missed
        self.result = self.last = replace(
            result,
            imbalance=max(result.imbalance, imbalance_of(missing)),
            streams=self.settings.storable(result.streams),
        )
        self._offer(self.result, outnumbered=False)

    def retire(self) -> None:
        """Bring nothing to any later round."""
        self._may_contribute_from = math.inf

    def _believed(self, header: Header) -> Clock:
        return self.ways.believed(self.paces.believed(header.clock))

    def _election_for(self, number: int) -> Election:
        return Election(self.own_id, number, self.settings.neighbours_only, self.rng)

    def _follow_with(self, new: Round) -> None:
        was = self.round
        if was.stalled and (self.known_nodes > 1 or self._was_starved):
            self._starved_in = was.number
        rest_s = was.pace.period_s - was.pace.length_s
        new.cut_a_rest = new.started_at < was.closes_at + rest_s / 2
        self._enter(new, was_stalled=was.stalled)

    def _enter(self, new: Round, *, is_first: bool = False, was_stalled: bool = False) -> None:
        own = self.own = None if self._may_contribute_from == math.inf else self._contribution()
        new.late |= own is None or new.started_at < self._may_contribute_from
        cluster = self.estimate.streams if self.estimate else None
        self.stake = 0.0 if own is None else stake_of(own, cluster)
        if own is not None and self._shelf.is_recording:
            self.stake = max(
                self.stake, in_single_precision(1 / (self.last.nodes if self.last else 1))
            )
        self.claim = self.stake if was_stalled or not new.late else 0.0
        self.round, self.ledger = new, Ledger(self.settings, self._mass_for(new, own))
        self._lacks_windows = self._shelf.is_recording

        follows = self.result is not None and self.result.round == new.number - 1
        self.attendance.on_new_round(self.result.roster if self.result and follows else None)
        self.news.on_new_round()
        is_known = self.next_election.number == new.number
        self.election = self.next_election if is_known else self._election_for(new.number)
        self.next_election = self._election_for(new.number + 1)
        self.standing = self.election.standing(self._reach.dials_out)

        if own is not None:
            self.marks.update(own)
        changed = is_first or own is None or bool(self.marks.changed)
        heavy = any(self._is_heavy(streams) for streams in (own, cluster) if streams)
        wish = self.ways.wish(changed, heavy, self._reach.dials_out, self.known_nodes)
        new.next_way = max(new.next_way, wish)
        if is_first or not new.late:
            new.way = max(new.way, wish)
        self._bring_windows()

    def _is_heavy(self, streams: SharedStreams) -> bool:
        has_history = any(stream.definition.keeps_history for stream in streams.all)
        return has_history or self.settings.message_bytes(streams) > HEAVY_BYTES

    def _bring_windows(self) -> None:
        """As soon as the round is known to gossip, which is before any mass has moved."""
        if self._lacks_windows and self.round.way.gossips:
            self._lacks_windows = False
            if self.own is not None and not (self.round.late or self.ledger.sat_out):
                mass = self._mass_for(self.round, self._shelf.with_windows(self.own))
                self.ledger = Ledger(self.settings, mass)

    def _mass_for(self, new: Round, own: SharedStreams | None) -> Mass:
        token = self.rng.getrandbits(63)
        if new.late or own is None:
            return Mass.of_relay()
        if self.stake == 0:
            return Mass.of_contributor(own, token)
        key = sample.key_of(self.own_id, new.number, self.stake)
        return Mass.of_contributor(own, token, (sample.RowToken(key, self.stake, 1.0),))

    def _close(self, now: float) -> None:
        if self.round.closed:
            return
        self.round.closed = True
        in_full = self.round.ran_in_full(now)
        if in_full and self.round.way.gossips and (result := self._gossiped(now)):
            held = self.estimate
            # A node may meet the cluster too late in its round for the census to show it.
            met_more = self._copied_in is self.round and held and held.nodes > result.nodes
            self.was_missed = False
            self._offer(result, bool(met_more) or self.ledger.mass.census.outnumbered)
        if in_full:
            self.ways.on_close(self.round.way)
        if in_full and not (self.round.way.gossips or self.round.cut_a_rest):
            last = self.last
            self.round.skips_rest = not (last and last.round == self.round.number and last.is_whole)

    def _gossiped(self, now: float) -> Estimate | None:
        number, tokens = self.round.number, self.ledger.mass.census.row_tokens

        def never_came(node: int, stake: float) -> bool:
            return tokens is not None and sample.lacks(tokens, sample.key_of(node, number, stake))

        return Estimate.of(self.ledger.mass, number, now, self.attendance.share_missing(never_came))

    @property
    def _was_starved(self) -> bool:
        return self.round.number <= self._starved_in + _DOUBTED_ROUNDS

    def _offer(self, result: Estimate, outnumbered: bool) -> None:
        if result.nodes == 1 and self._was_starved:  # its peers may have given up on it
            result = replace(result, imbalance=1.0)
        enough = result.nodes >= self.settings.min_nodes
        self.short_of_nodes = None if enough else result.nodes
        if result.converged:
            self.ways.on_success(in_running_round=True)
        period_s = self.round.pace.period_s
        if enough and should_publish(result, outnumbered, self.estimate, self._up_since, period_s):
            self.estimate = self.last = result

    def _adopt(self, estimate: Estimate) -> None:
        self.estimate = self.last = estimate
        if estimate.converged and estimate.round >= self.round.number - 1:
            self.ways.on_success(in_running_round=estimate.round == self.round.number)
