"""One node's part in one gathered round: a parent to some, and a child or the root.

The times are shares of the round's length. A node hands over as soon as its children have, and at
the latest at a time that is the later the better it ranks. What arrives after that goes on at once.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from dkde_node._protocol.calls import Call, Failure
from dkde_node._protocol.gather import results
from dkde_node._protocol.gather.collection import Collection
from dkde_node._protocol.gather.parcel import Parcel
from dkde_node._protocol.gather.ranks import FAN_IN
from dkde_node._protocol.gather.roster import Roster
from dkde_node._protocol.gather.uplink import Sending, Uplink
from dkde_node._protocol.gossip.census import TOKENS
from dkde_node._protocol.history.historian import Historian
from dkde_node._protocol.history.history import Arrival
from dkde_node._protocol.history.offer import Offer
from dkde_node._protocol.history.offering import fits
from dkde_node._protocol.membership.view import View
from dkde_node._protocol.messages import (
    GATHERING_VERSION,
    Accepted,
    Candidate,
    Fetch,
    Fetched,
    HandOver,
    Header,
    Knock,
    Reason,
    Referred,
    Refusal,
    Reply,
)
from dkde_node._protocol.rounds.succession import Succession
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire.v2_streams import as_received

_FIRST_HAND_OVER = 0.15  # children have had the time to knock
_WAIT_FOR_CHILDREN = 0.25, 0.55  # of the worst rank, and of the best
_FIRST_RESULT, _LAST_RESULT = 0.3, 0.7  # the root waits for the second only if a node is missing
_FETCH_EVERY = 0.05
_MOST_NAMED = 4  # in a referral


class Gathering:
    def __init__(
        self,
        rounds: Succession,
        view: View,
        historian: Historian,
        header: Callable[[float], Header],
        now: float,
    ) -> None:
        self.deadline = self._began_at = now
        self._rounds, self._round, self._settings = rounds, rounds.round, rounds.settings
        self._view = view
        self._offerer, self._clocks = historian.offerer, historian.clocks
        self._shelf, self._on_sharing = historian.shelf, historian.on_sharing
        self._header = header
        self._standing, self._election = rounds.standing, rounds.election
        self._below = Collection(self._settings)
        self.above = Uplink(self._round, self._parents)
        self._has_handed_over = self._is_over = self._is_leaving = False
        if (own := rounds.own) is not None:
            roster = Roster.of(rounds.own_id, rounds.stake)
            held = rounds.estimate if self._settings.silence else None
            parcel = results.own_parcel(roster, own, rounds.marks, held, self._round.number)
            parcel = parcel.offering(self._offerer.blank())
            # One that came late may have handed over already: before a restart, or in a twin round.
            self._below.take(parcel.as_spare() if self._round.late else parcel)

    @property
    def owes(self) -> bool:
        """Whether a node that leaves now would take parcels with it that have a way up."""
        if self._is_over or (not self._below and self.above.is_delivered):
            return False
        return self.above.parent is not None or bool(self.above.candidates())

    def has_made(self, call: Call) -> bool:
        is_of_round = call.request.header.clock.number == self._round.number
        return is_of_round and call.sent_at >= self._began_at

    def expects(self, now: float) -> bool:
        """Whether the result is still likely to come from the parent, or to be made here."""
        return not self._is_over and now < self._at((1 + _LAST_RESULT) / 2)

    def is_spreading(self, now: float) -> bool:
        """Whether others may have the result that this node still expects."""
        return now >= self._at(_FIRST_RESULT) and self.expects(now)

    def hurry(self, now: float) -> None:
        """The node is leaving, so it waits for no child."""
        self._is_leaving, self.deadline = True, now

    def step(self, now: float) -> list[Call]:
        """Does what is due, and sets the `deadline`."""
        self._is_over |= self._round.closed or self._round.way.gossips
        calls: list[Call] = []
        times = [math.inf]
        if not self._is_over:
            self.above.mind_silence(now)
            if self.above.parent is None:
                calls = self._as_orphan(now, times)
            else:
                calls = self._as_child(now, self.above.parent, times)
        self.deadline = math.inf if self._is_over else min(time for time in times if time > now)
        return calls

    # The parent's side

    def on_knock(self, now: float, knock: Knock) -> Reply:
        stands_better = self._standing < knock.standing
        if stands_better and self._below.has_room(knock):
            self._below.admit(knock)
            return Accepted(self._header(now))
        if stands_better and knock.insists:
            return Refusal(self._header(now), "busy")
        others = self._below.children_before(knock.standing)
        others = self._rounds.rng.sample(others, min(len(others), _MOST_NAMED))
        if not stands_better:
            others = self._election.parents_for(knock.standing, ())[:_MOST_NAMED]
        return Referred(self._header(now), tuple(others), is_full=stands_better)

    def on_hand_over(self, now: float, request: HandOver) -> Reason | None:
        child = request.header.sender.id
        if not self._below.knows(child):
            return "other-node"
        self.deadline = min(self.deadline, now)
        parcel = request.parcel
        if parcel.offer.blocks:
            self._on_sharing()
        if self._round.late:  # it may have taken this one before, and passed it on
            parcel = parcel.offering(parcel.offer.as_spare())
        return None if self._is_over or self._below.take(parcel, child) else "busy"

    # The child's side

    def on_reply(self, now: float, call: Call, reply: Reply) -> None:
        above, node = self.above, call.peer
        assert node is not None
        above.answered(node)
        is_parent = above.parent is not None and above.parent.id == node
        match call.request, reply:
            case _ if reply.header.sender.id != node:
                above.rule_out(now, node)
            case Knock(), Accepted():
                above.on_accepted(Candidate(node, call.address))
            case Knock(), Referred() as referred:
                above.on_referred(now, node, referred)
            case HandOver(parcel=parcel), Accepted():
                for sending in above.sendings:
                    if is_parent and sending.parcel is parcel:
                        sending.repeat_at = math.inf
            case Fetch(), Fetched() as fetched if fetched.estimate.round == self._round.number:
                result = results.completed(fetched, self._rounds.estimate, call.sent_at)
                if result is not None and result.tally is not None and not self._is_over:
                    self._is_over = True
                    self._rounds.conclude(replace(result, blocks=fetched.blocks))
                    if fetched.blocks:
                        self._on_sharing()
                        self._shelf.take(Arrival(fetched.blocks))
            case Fetch(), Refusal(reason="no-estimate"):
                is_due = now >= self._at(_LAST_RESULT)
                above.fetch_at = now + _FETCH_EVERY * self._round.pace.length_s / (1 + is_due)
            case _:
                above.rule_out(now, node)

    def on_failure(self, now: float, call: Call, failure: Failure) -> None:
        if failure.undelivered and call.peer is not None:
            self.above.rule_out(now, call.peer)

    def _as_orphan(self, now: float, times: list[float]) -> list[Call]:
        above, calls = self.above, []
        if now >= self._at(_FIRST_RESULT) and not self._is_leaving:
            self._try_as_root(now)
        if now >= above.knock_at and not self._is_over and (knock := above.next_knock(now)):
            calls = [self._call(now, knock[0], Knock(self._header(now), self._standing, knock[1]))]
        times += [above.knock_at, self._at(_FIRST_RESULT), self._at(_LAST_RESULT)]
        return calls

    def _as_child(self, now: float, parent: Candidate, times: list[float]) -> list[Call]:
        above, calls = self.above, []
        due_at = self._at(self._last_hand_over() if self._below.awaited else _FIRST_HAND_OVER)
        if self._below and (now >= due_at or self._has_handed_over or self._is_leaving):
            above.sendings += [self._sending(now, parcel) for parcel in self._below.to_pass_on()]
            self._has_handed_over = True
        for sending in above.sendings:
            if now >= sending.repeat_at:
                sending.repeat_at = above.asked(now, sending.size_bytes)
                calls.append(self._call(now, parent, HandOver(self._header(now), sending.parcel)))
        times += [due_at, *(sending.repeat_at for sending in above.sendings)]
        if self._below or self._is_leaving:
            return calls
        fetch_at = max(above.fetch_at, self._at(_FIRST_RESULT + _FETCH_EVERY / 2))
        if now >= fetch_at:
            size_bytes = max((sending.size_bytes for sending in above.sendings), default=0)
            fetch_at = above.fetch_at = above.asked(now, size_bytes)
            has = results.marks_in(self._rounds.estimate)
            calls.append(self._call(now, parent, Fetch(self._header(now), has, self._round.number)))
        times.append(fetch_at)
        return calls

    def _sending(self, now: float, parcel: Parcel) -> Sending:
        size_bytes = self._settings.message_bytes(parcel.streams)
        offer = parcel.offer if parcel.is_spare else self._with_own(now, parcel.offer)
        offer = self._offerer.fitting(offer, size_bytes, self._clocks.time(now))
        named = parcel.naming(self._awaited().items(), self._rounds.attendance.gone)
        return Sending(named.offering(offer), size_bytes + sum(b.size_bytes for b in offer.blocks))

    def _with_own(self, now: float, offer: Offer) -> Offer:
        period_s = self._round.pace.period_s
        return self._offerer.adding_own(offer, now, period_s, self._clocks.time(now))

    def _parents(self) -> list[Candidate]:
        return self._election.parents_for(self._standing, self._view.peers.values())

    def _last_hand_over(self) -> float:
        soonest, latest = _WAIT_FOR_CHILDREN
        if self._standing.hops:
            return soonest + (latest - soonest) / self._standing.hops
        height = -math.log(min(self._standing.rank, 1)) / math.log(
            FAN_IN * self._rounds.known_nodes
        )
        return soonest + (latest - soonest) * min(height, 1)

    def _awaited(self) -> dict[int, float]:
        return self._rounds.attendance.left_out | self._below.awaited

    # The root's side

    def _try_as_root(self, now: float) -> None:
        """It concludes early only if it knows whom to expect, and has them all."""
        rounds, is_last_call = self._rounds, now >= self._at(_LAST_RESULT)
        last = rounds.last
        knows_all = last and last.converged and (last.roster is not None or last.nodes < TOKENS)
        if not (is_last_call or knows_all):
            return
        parts = self._below.disjoint([sending.parcel for sending in self.above.sendings])
        if not parts:
            return
        roster = Roster.union([part.roster for part in parts])
        if self._round.late and len(roster) == 1:
            return  # nobody has had the time to find it
        awaited = dict(node for part in parts for node in part.awaited) | self._awaited()
        gone = rounds.attendance.gone.union(*(part.gone for part in parts))
        missing = results.share_missing(roster, awaited | rounds.attendance.stakes, gone, last)
        if is_last_call or not (missing > 0 or self.above.candidates()):
            self._is_over = True
            self._conclude(now, parts, missing, is_alone=len(roster) == 1)

    def _conclude(self, now: float, parts: list[Parcel], missing: float, is_alone: bool) -> None:
        settings, held = self._settings, self._rounds.estimate

        def as_sent(streams: SharedStreams) -> SharedStreams:
            """The root serves just what the others get."""
            return streams if is_alone else as_received(streams)

        whole = Parcel.merged(parts, settings.storable if is_alone else settings.forwardable)
        result = results.concluded(whole, missing, held, self._round.number, now, as_sent)
        expected = max(self._rounds.known_nodes, settings.min_nodes)
        everyone = result.nodes if missing == 0 and result.nodes >= expected else 0
        offer = self._with_own(now, whole.offer)
        blocks = self._offerer.conclude(offer, everyone, self._clocks.time(now))
        if fits(blocks, settings.message_bytes(result.streams) if blocks else 0):
            result = replace(result, blocks=blocks)
        self._rounds.conclude(result)

    def _at(self, share: float) -> float:
        return self._round.started_at + share * self._round.pace.length_s

    def _call(self, now: float, to: Candidate, request: Knock | HandOver | Fetch) -> Call:
        timeout_s = self._round.closes_at - now
        if isinstance(request, Knock):
            timeout_s = min(timeout_s, 2 * self._round.quarter_s)
        return Call(to.address, request, now, timeout_s, to.id, (GATHERING_VERSION,))
