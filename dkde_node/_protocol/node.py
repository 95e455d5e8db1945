"""One node of the protocol. The daemon and the simulator both drive this object.

It takes the time and messages as arguments, and returns the calls to make. A driver must

- call `advance` at `deadline`, which may change after any other method;
- pass each incoming request to `on_request`, and send back what it returns;
- make each `Call`, and report it once, to `on_reply` or `on_failure`.

Each cycle the node greets one peer, which swaps views. In a gossiped round the two then exchange
mass. A gathered round runs beside the greetings, and needs fewer of them.
"""

import math
from collections.abc import Iterable, Mapping
from random import Random

from dkde_node._protocol import diagnosis
from dkde_node._protocol.calls import Call, Failure
from dkde_node._protocol.departure import Departure
from dkde_node._protocol.gather.gathering import Gathering
from dkde_node._protocol.gossip.exchanger import Exchanger
from dkde_node._protocol.greeter import Greeter
from dkde_node._protocol.history.historian import Historian
from dkde_node._protocol.history.shelf import BareShelf, Shelf
from dkde_node._protocol.membership.contacts import Membership, timeout_s
from dkde_node._protocol.messages import (
    GATHERING_VERSION,
    Accepted,
    Announce,
    Exchange,
    Exchanged,
    Farewell,
    Fetch,
    Fetched,
    Greeted,
    Greeting,
    HandOver,
    Header,
    Identity,
    Knock,
    Reason,
    Refusal,
    Reply,
    Request,
    Stamp,
    Sync,
    Synced,
    Way,
)
from dkde_node._protocol.notices import Notices
from dkde_node._protocol.rounds.copying import Copier
from dkde_node._protocol.rounds.succession import Contribution, Succession
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.status import NodeStatus
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._protocol.wire import codec


class Node:
    def __init__(
        self,
        settings: ProtocolSettings,
        identity: Identity,
        address: str,
        contribution: Contribution,
        rng: Random,
        now: float,
        shelf: Shelf | None = None,
    ) -> None:
        self._started_at = self._awake_at = now
        shelf = shelf or BareShelf(lambda: self._awake_at)
        self.historian = Historian(shelf, rng, now)
        self.settings = settings
        self.identity = identity
        self.address = address
        self.speaks = tuple(codec.FORMATS)
        self.membership = Membership(settings, identity.id, rng, now)
        self._reach = self.membership.reach
        self.rounds = Succession(settings, contribution, shelf, identity, self._reach, rng, now)
        self.notices = Notices()
        self._exchanger = Exchanger(self.rounds, rng)
        self.exchanges = self._exchanger.outcomes
        self._attempts = self._exchanger.attempts
        self._greeter = Greeter(self.rounds, self.membership, rng, now)
        self._cadence = self._greeter.cadence
        self._copier = Copier(self.rounds, self.membership)
        self._pace = settings.pace
        self._round = self.rounds.round  # the one that the attempts belong to
        self._departure: Departure | None = None
        self._gathering: Gathering | None = None  # of the running round
        self._round_trip_s = 0.0  # of a greeting, smoothed
        self._follow_round(now)

    @property
    def deadline(self) -> float:
        if self.membership.calls_back:
            return self._awake_at
        gathering = math.inf if self._gathering is None else self._gathering.deadline
        return min(self._cadence.due_at, self.rounds.deadline, self._attempts.deadline, gathering)

    @property
    def introduced(self) -> bool:
        """Whether the node has had the chance to learn the cluster's stream definitions."""
        heard = self.exchanges["completed"] or self.exchanges["answered"]
        heard = heard or (self.rounds.copied is not None and not self._round.way.gossips)
        waited = self._round.closed or self._awake_at >= self._started_at + self._pace.length_s
        return bool(heard or waited) and not self._copier.is_waiting(self._awake_at)

    @property
    def leaving(self) -> bool:
        return self._departure is not None

    @property
    def has_left(self) -> bool:
        if self._departure is None or not self._departure.is_over or self._attempts:
            return False
        return self._gathering is None or not self._gathering.owes

    def status(self, now: float) -> NodeStatus:
        rounds, current = self.rounds, self.rounds.round
        return NodeStatus(
            now,
            current.number,
            current.started_at,
            current.pace,
            rounds.ledger.mass,
            rounds.estimate,
            self.membership.peers,
            self.exchanges,
            current.way,
            self._reach.dials_out,
            rounds.news.heard,
            self.historian.clocks.time(now),
            self.historian.is_behind(now, current.pace.period_s, self.membership.is_alone),
            current.way is Way.ONLY_GOSSIP
            and (
                self.settings.mixing != "gossip"
                or self.historian.has_met_first_release(now, current)
            ),
        )

    def addresses(self) -> dict[int, str]:
        """By id, what is worth dialling after a restart: the view, and then the lost peers."""
        view = {peer_id: peer.route for peer_id, peer in self.membership.view.peers.items()}
        return view | {i: a for i, a in self.membership.redial.lost.items() if i not in view}

    def recall(self, addresses: Mapping[int, str]) -> None:
        """Dial those of an earlier start."""
        for peer_id, address in addresses.items():
            self.membership.redial.lose(peer_id, address)
        self.historian.offerer.note_company(len(addresses) + 1, self._awake_at)

    def announce(self, now: float, stream: SharedStream) -> None:
        """Spread a definition now, without waiting for the next round."""
        self._keep_time(now)
        self.rounds.ledger.announce(stream)
        if not self._round.way.gossips:
            self._greeter.learn(now, SharedStreams([stream]))

    def set_seeds(self, now: float, addresses: Iterable[str]) -> None:
        """Replace the seeds. One that is new is dialled at once."""
        before = set(self.membership.redial.seeds)
        self.membership.redial.set_seeds(addresses)
        self.historian.offerer.has_seeds = bool({*self.membership.redial.seeds} - {self.address})
        if not before.issuperset(self.membership.redial.seeds):
            self.membership.redial_now()
            self._cadence.hurry(now)

    def warnings(self, now: float) -> dict[str, str]:
        """What is wrong, by topic."""
        lasting = diagnosis.of_rounds(now, self.rounds, self.settings)
        lasting |= diagnosis.of_reach(self._reach.unreached_by, self.address)
        lasting |= dict(map(diagnosis.of_clock, self.historian.clocks.skews(now)))
        if skew := self.historian.own_skew(now):
            lasting.update([diagnosis.of_clock(skew, is_own=True)])
        return lasting | self.recent_notices(now)

    def recent_notices(self, now: float) -> dict[str, str]:
        return self.notices.since(now - max(2 * self._round.pace.period_s, 5))

    def warn(self, now: float, topic: str, text: str) -> None:
        """Post a warning that clears itself unless it is posted again within two rounds."""
        self.notices.post(topic, text, now)

    def advance(self, now: float) -> list[Call]:
        self._keep_time(now)
        calls = self._attempts.repeats(now)
        if self.membership.calls_back:
            calls += self.membership.call_back(now, self._header(now), self._round)
        if now >= self._cadence.due_at:
            self._greeter.keep_beat(now)
            self.historian.keep_time(now, self._round, self.membership.is_alone)
            self.historian.offerer.note_company(self.rounds.known_nodes, now)
            if not self.leaving:
                skew, wall = self.historian.own_skew(now), self.historian.shelf.wall()
                calls += self._greeter.greet(now, self._header(now), skew, wall)
        return calls + self._follow_up(now)

    def leave(self, now: float) -> list[Call]:
        """Tell the view, and hand the running mass to a peer. Drive on until `has_left`."""
        self._keep_time(now)
        if self._departure is not None:
            return []
        self._departure = Departure(self.historian, self._header)
        peers = self.membership.view.peers.values()
        farewells = self._departure.farewells(now, peers, timeout_s(self._round))
        self.rounds.retire()
        self.historian.retire(now)
        if self._gathering is not None:
            self._gathering.hurry(now)
        return farewells

    # The callee's side

    def on_request(self, now: float, request: Request) -> Reply:
        self._keep_time(now)
        if not self._is_ours(now, request.header):
            return self._refuse(now, "other-cluster")
        if not self._round.can_reach(request.header.clock):
            return self._refuse(now, "other-round")
        self._reach.on_request(now, request.header.sender.id)
        if isinstance(request, Exchange):
            return self._on_exchange(now, request)
        if isinstance(request, Farewell):
            self._on_departure(now, request.header)
        if self._departure is not None:
            return self._refuse(now, "leaving")
        if isinstance(request, Knock | HandOver | Announce):
            return self._on_gathering(now, request)
        # A greeting does not move the clock: a node that cannot hear must not set the others' pace.
        self.rounds.overhear(now, request.header)
        self._follow_round(now)
        if isinstance(request, Sync):
            leaves = request.header.sender.id in self.rounds.attendance.gone
            note = self.historian.on_sync(now, self._round, request.header, request.note, leaves)
            return Synced(self._header(now, voting=False), note)
        if isinstance(request, Fetch):
            return self._copier.answer(now, self._header(now), request)
        view = self.membership.on_greeting(now, request) if isinstance(request, Greeting) else ()
        stamp = self.rounds.estimate.stamp(now) if self.rounds.estimate else None
        sightings, news = self.rounds.paces.sightings(now), self.rounds.news.to_tell(now)
        if isinstance(request, Greeting):
            self.historian.on_greeting(now, request, self._round, self._crowd)
        shelf, skew = self.historian.shelf, self.historian.own_skew(now)
        told = stamp, sightings, news, shelf.wall(), shelf.history.digest, skew
        return Greeted(self._header(now), view, *told)

    def _on_exchange(self, now: float, request: Exchange) -> Reply:
        if request.to != self.identity:
            return self._refuse(now, "other-node")
        in_step = self._hear(now, request.header) and self._round.way.gossips
        answer = self._exchanger.answer(now, request, in_step, self.leaving)
        if isinstance(answer, str):
            return self._refuse(now, answer)
        return Exchanged(self._header(now, voting=False), answer)

    def _on_gathering(self, now: float, request: Knock | HandOver | Announce) -> Reply:
        in_step = self._hear(now, request.header)
        if isinstance(request, Announce):
            if request.header.clock.number == self._round.number:
                self._greeter.learn(now, request.news)
            return Accepted(self._header(now))
        if not in_step or self._gathering is None or self._round.way.gossips:
            return self._refuse(now, "other-round")
        if isinstance(request, Knock):
            return self._gathering.on_knock(now, request)
        refusal = self._gathering.on_hand_over(now, request)
        return self._refuse(now, refusal) if refusal else Accepted(self._header(now))

    def _on_departure(self, now: float, header: Header) -> None:
        self.membership.on_departure(now, header, self._round)
        self.rounds.attendance.excuse(header.sender.id)

    def _refuse(self, now: float, reason: Reason) -> Refusal:
        return Refusal(self._header(now), reason)

    # The caller's side

    def on_reply(self, now: float, call: Call, reply: Reply) -> list[Call]:
        self._keep_time(now)
        if not self._is_ours(now, reply.header):
            self.membership.redial.met_stranger(call.address)
            cause = f"it belongs to cluster {reply.header.cluster!r}"
            return self.on_failure(now, call, Failure(cause, undelivered=True))
        if not self._round.can_reach(reply.header.clock):
            return self.on_failure(now, call, Failure("its round number is out of range"))
        calls: list[Call] = []
        match call.request, reply:
            case (Knock() | HandOver() | Fetch(of_round=int()), _):
                self._hear(now, reply.header)
                if isinstance(reply, Refusal) and reply.reason == "leaving":
                    self._on_departure(now, reply.header)
                if gathering := self._gathering_of(call):
                    gathering.on_reply(now, call, reply)
            case Sync(), Synced(header=peer, note=note):
                header = self._header(now, voting=False)
                calls = self.historian.on_synced(now, header, self._round, call, peer, note)
            case Announce(), Accepted():
                pass
            case Greeting(), Greeted() as greeted:
                calls = self._on_greeted(now, call, greeted)
            case Exchange(id=exchange), Exchanged(mass=mass):
                self._exchanger.on_answer(exchange, mass, now - call.sent_at)
                self._hear(now, reply.header)
            case Fetch(), Fetched() as fetched:
                if self._expects(now, fetched.estimate):
                    self._copier.give_up()
                else:
                    self._copier.on_fetched(now, call, fetched)
            case Farewell(), Greeted() as greeted if self._departure is not None:
                self._departure.on_answer(call, greeted)
            case _, Refusal(reason=reason):
                self._hear(now, reply.header)  # first: a half that its round has outlived is void
                if reason == "leaving":
                    self._on_departure(now, reply.header)
                return self.on_failure(
                    now, call, Failure(f"it refused: {reason}", undelivered=True)
                )
            case _:
                return self.on_failure(now, call, Failure("it answered another question"))
        return calls + self._follow_up(now)

    def on_failure(self, now: float, call: Call, failure: Failure) -> list[Call]:
        self._keep_time(now)
        match call.request:
            case Greeting():
                self.membership.on_silence(now, call)
                if call.address in self.membership.redial.seeds:
                    text = f"seed {call.address} is unreachable: {failure.cause}"
                    self.warn(now, f"seed {call.address}", text)
            case Exchange(id=exchange) if failure.undelivered:
                self._exchanger.on_undelivered(exchange)
            case Knock() | HandOver() | Fetch(of_round=int()):
                if gathering := self._gathering_of(call):
                    gathering.on_failure(now, call, failure)
            case Fetch():
                self._copier.give_up()
            case Sync():
                self.historian.on_failure(call)
            case Farewell() if self._departure is not None:
                return self._departure.on_failure(now, call, failure) + self._follow_up(now)
        return self._follow_up(now)

    def _gathering_of(self, call: Call) -> Gathering | None:
        return self._gathering if self._gathering and self._gathering.has_made(call) else None

    def _on_greeted(self, now: float, call: Call, reply: Greeted) -> list[Call]:
        self.membership.on_greeted(now, call, reply.header, reply.view, self._round)
        self.notices.clear(f"seed {call.address}")
        peer = reply.header
        if peer.sender.id == self.identity.id or self._departure is not None:
            return []
        for seen in reply.sightings:
            # Counted from the request, so that time on the wire keeps no dead node's pace alive.
            self.rounds.paces.saw(seen.pace, call.sent_at - seen.age_s, now)
        self._round_trip_s += (now - call.sent_at - self._round_trip_s) / 4
        self._hear(now, peer)
        calls, in_step = [], peer.clock.number == self._round.number
        timeout = timeout_s(self._round)
        if (news := self.rounds.news.to_tell(now)) and GATHERING_VERSION in peer.speaks:
            announce = Announce(self._header(now), news)
            calls.append(Call(call.address, announce, now, timeout, reader_speaks=peer.speaks))
        if reply.news is not None and in_step:
            self._greeter.learn(now, reply.news)
        offered = None if self._copier.is_waiting(now) else reply.estimate
        if offered and not self._expects(now, offered) and self._copier.wants(now, offered):
            calls.append(self._copier.ask(now, self._header(now), call.address, peer))
        expects = self._gathering is not None and self._gathering.is_spreading(now)
        if self.historian.on_greeted(now, call, reply, self._crowd, expects):
            calls.append(self._compare(now, call.address, peer))
        # A redialled address gets no mass, so that partners stay a uniform sample.
        if call.peer is not None and self._round.way.gossips and not self._round.closed:
            calls.append(self._lend(now, call.address, peer, now - call.sent_at, final=False))
        return calls

    @property
    def _crowd(self) -> int:
        """The cluster's size, which a newcomer's view shows before any round does."""
        return max(self.rounds.known_nodes, len(self.membership.view.peers) + 1)

    def _expects(self, now: float, offered: Stamp) -> bool:
        """Whether that estimate is likely to come down the tree."""
        is_running = offered.round == self._round.number
        return is_running and self._gathering is not None and self._gathering.expects(now)

    def _compare(self, now: float, address: str, peer: Header) -> Call:
        return self.historian.open(now, self._header(now, voting=False), self._round, address, peer)

    def _lend(self, now: float, address: str, to: Header, greeting_s: float, final: bool) -> Call:
        header = self._header(now, voting=False)
        return self._exchanger.start(now, header, address, to, greeting_s, final)

    def _follow_up(self, now: float) -> list[Call]:
        if self._gathering is None:
            return self._bequeath(now)
        self._gathering.above.round_trip_s = self._round_trip_s
        return self._gathering.step(now) + self._bequeath(now)

    def _bequeath(self, now: float) -> list[Call]:
        """With nothing out on loan, a leaving node gives all to a peer that has just answered.

        It also lets a few of them fetch what only its own history holds.
        """
        if self._departure is None:
            return []
        if keeper := self.historian.next_keeper():
            return [self._compare(now, keeper.address, keeper.header), *self._bequeath(now)]
        if self._attempts or not self._departure.heirs:
            return []
        gossips = self._round.way.gossips and not self._round.closed
        if not gossips or self.rounds.ledger.mass.census.share == 0:
            return []
        return [self._lend(now, *self._departure.heirs.pop(), greeting_s=0, final=True)]

    # Time

    def _header(self, now: float, voting: bool = True) -> Header:
        dials_out = self._reach.dials_out
        return Header(
            self.settings.cluster,
            self.identity,
            self.address,
            self._pace,
            self._round.clock(now),
            self.speaks,
            dials_out,
            # A node that hears nobody cannot be waited for.
            0.0 if self.membership.is_alone else self.rounds.claim,
            self.rounds.next_election.ballot(dials_out) if voting else None,
        )

    def _is_ours(self, now: float, header: Header) -> bool:
        for topic, text in diagnosis.of_peer(header, self.settings, self.identity, self.address):
            self.warn(now, topic, text)
        if header.cluster != self.settings.cluster:
            return False
        self.rounds.paces.saw(header.configured, now, now, header.address)
        return True

    def _hear(self, now: float, header: Header) -> bool:
        in_step = self.rounds.hear(now, header)
        self._follow_round(now)
        return in_step

    def _keep_time(self, now: float) -> None:
        if now - max(self.deadline, self._awake_at) > self._round.quarter_s:
            self._round.stalled = True
            self.warn(now, "stall", diagnosis.STALLED)
        self._awake_at = now
        self.rounds.keep_time(now)
        self._follow_round(now)
        self._exchanger.abandon_overdue(now)

    def _follow_round(self, now: float) -> None:
        if self.rounds.round is not self._round:
            self._round = self.rounds.round
            self._exchanger.on_new_round()
            self._gathering = None
        if self._gathering is None and not (self._round.way.gossips or self._round.closed):
            self._gathering = Gathering(
                self.rounds, self.membership.view, self.historian, self._header, now
            )
            if self.leaving:
                self._gathering.hurry(now)
        self._greeter.follow_round(now)
