"""One node of the protocol. The daemon and the simulator both drive this object.

It takes the time and messages as arguments, and returns the calls to make. A driver must

- call `advance` at `deadline`, which may change after any other method;
- pass each incoming request to `on_request`, and send back what it returns;
- make each `Call`, and report it once, to `on_reply` or `on_failure`.

Each cycle the node greets one peer, which swaps views; if that peer answers, they exchange mass.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from random import Random

from dkde_node._protocol import diagnosis
from dkde_node._protocol.calls import Call, Failure
from dkde_node._protocol.gossip.exchanger import Exchanger
from dkde_node._protocol.membership.contacts import Membership, timeout_s
from dkde_node._protocol.messages import (
    Exchange,
    Exchanged,
    Farewell,
    Fetch,
    Fetched,
    Greeted,
    Greeting,
    Header,
    Identity,
    Reason,
    Refusal,
    Reply,
    Request,
    Stamp,
)
from dkde_node._protocol.notices import Notices
from dkde_node._protocol.rounds.cadence import Cadence
from dkde_node._protocol.rounds.succession import Contribution, Succession
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.status import NodeStatus
from dkde_node._protocol.streams import SharedStream
from dkde_node._protocol.wire import codec


@dataclass(slots=True)
class _Departure:
    farewells_out: int
    heirs: list[tuple[str, Header]] = field(default_factory=list)  # peers that have answered


class Node:
    def __init__(
        self,
        settings: ProtocolSettings,
        identity: Identity,
        address: str,
        contribution: Contribution,
        rng: Random,
        now: float,
    ) -> None:
        self.settings = settings
        self.identity = identity
        self.address = address
        self.speaks = tuple(codec.FORMATS)
        self.membership = Membership(settings, identity.id, rng, now)
        self.rounds = Succession(settings, contribution, identity.incarnation > 1, rng, now)
        self.notices = Notices()
        self._exchanger = Exchanger(self.rounds, rng)
        self.exchanges = self._exchanger.outcomes
        self._attempts = self._exchanger.attempts
        self._cadence = Cadence(settings.cycle_s, rng, now)
        self._pace = settings.pace
        self._round = self.rounds.round  # the one that the attempts belong to
        self._started_at = self._awake_at = now
        self._fetching_since: float | None = None
        self._departure: _Departure | None = None

    @property
    def deadline(self) -> float:
        return min(self._cadence.due_at, self.rounds.deadline, self._attempts.deadline)

    @property
    def introduced(self) -> bool:
        """Whether the node has had the chance to learn the cluster's stream definitions."""
        heard = self.exchanges["completed"] or self.exchanges["answered"]
        waited = self._round.closed or self._awake_at >= self._started_at + self._pace.length_s
        return bool(heard or waited) and not self._fetching

    @property
    def _fetching(self) -> bool:
        """By the present pace, since a call that was made under a slower one may take hours."""
        since = self._fetching_since
        return since is not None and self._awake_at <= since + timeout_s(self._round)

    @property
    def leaving(self) -> bool:
        return self._departure is not None

    @property
    def has_left(self) -> bool:
        return self._departure is not None and not (self._departure.farewells_out or self._attempts)

    def status(self, now: float) -> NodeStatus:
        rounds, current = self.rounds, self.rounds.round
        return NodeStatus(
            now,
            current.number,
            current.started_at,
            current.pace,
            rounds.ledger.mass,
            rounds.estimate,
            tuple(self.membership.view.peers.values()),
            self.exchanges,
        )

    def addresses(self) -> dict[int, str]:
        """By id, what is worth dialling after a restart: the view, and then the lost peers."""
        view = {peer_id: peer.route for peer_id, peer in self.membership.view.peers.items()}
        return view | {i: a for i, a in self.membership.redial.lost.items() if i not in view}

    def recall(self, addresses: Mapping[int, str]) -> None:
        """Dial those of an earlier start."""
        for peer_id, address in addresses.items():
            self.membership.redial.lose(peer_id, address)

    def announce(self, stream: SharedStream) -> None:
        """Spread a definition now, without waiting for the next round."""
        self.rounds.ledger.announce(stream)

    def set_seeds(self, now: float, addresses: Iterable[str]) -> None:
        """Replace the seeds. One that is new is dialled at once."""
        before = set(self.membership.redial.seeds)
        self.membership.redial.set_seeds(addresses)
        if not before.issuperset(self.membership.redial.seeds):
            self.membership.redial_now()
            self._cadence.hurry(now)

    def warnings(self, now: float) -> dict[str, str]:
        """What is wrong, by topic."""
        lasting = diagnosis.of_rounds(now, self.rounds, self.settings)
        return lasting | self.notices.since(now - max(2 * self._round.pace.period_s, 5))

    def warn(self, now: float, topic: str, text: str) -> None:
        """Post a warning that clears itself unless it is posted again within two rounds."""
        self.notices.post(topic, text, now)

    def advance(self, now: float) -> list[Call]:
        self._keep_time(now)
        calls = self._attempts.repeats(now)
        if now >= self._cadence.due_at:
            estimate = self.rounds.estimate
            settled = estimate is not None and bool(self.membership.view.peers)
            self._cadence.step(now, self._round, settled, self.rounds.paces.longest_silence_s)
            if not self.leaving:
                nodes, doubted = self.rounds.known_nodes, self.rounds.paces.in_doubt(now)
                calls += self.membership.greet(now, self._header(now), self._round, nodes, doubted)
        return calls + self._hand_over(now)

    def leave(self, now: float) -> list[Call]:
        """Tell the view, and hand the running mass to a peer. Drive on until `has_left`."""
        self._keep_time(now)
        if self._departure is not None:
            return []
        farewell, timeout = Farewell(self._header(now)), timeout_s(self._round)
        peers = self.membership.view.peers.values()
        self._departure = _Departure(len(peers))
        self.rounds.retire()
        return [Call(peer.route, farewell, now, timeout, peer.identity.id) for peer in peers]

    # The callee's side

    def on_request(self, now: float, request: Request) -> Reply:
        self._keep_time(now)
        if not self._is_ours(now, request.header):
            return self._refuse(now, "other-cluster")
        if not self._round.can_reach(request.header.clock):
            return self._refuse(now, "other-round")
        if isinstance(request, Exchange):
            return self._on_exchange(now, request)
        if isinstance(request, Farewell):
            self.membership.on_departure(now, request.header, self._round)
        if self._departure is not None:
            return self._refuse(now, "leaving")
        if isinstance(request, Fetch):
            return self._on_fetch(now)
        # A greeting does not move the clock: a node that cannot hear must not set the others' pace.
        view = self.membership.on_greeting(now, request) if isinstance(request, Greeting) else ()
        stamp = self.rounds.estimate.stamp(now) if self.rounds.estimate else None
        return Greeted(self._header(now), view, stamp, self.rounds.paces.sightings(now))

    def _on_exchange(self, now: float, request: Exchange) -> Reply:
        if request.to != self.identity:
            return self._refuse(now, "other-node")
        in_step = self._hear(now, request.header)
        answer = self._exchanger.answer(now, request, in_step, self.leaving)
        if isinstance(answer, str):
            return self._refuse(now, answer)
        return Exchanged(self._header(now), answer)

    def _on_fetch(self, now: float) -> Reply:
        estimate = self.rounds.estimate
        if estimate is None:
            return self._refuse(now, "no-estimate")
        streams = self.settings.sendable(estimate.streams)
        return Fetched(self._header(now), estimate.stamp(now), streams)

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
            case Greeting(), Greeted() as greeted:
                calls = self._on_greeted(now, call, greeted)
            case Exchange(id=exchange), Exchanged(mass=mass):
                self._exchanger.on_answer(exchange, mass, now - call.sent_at)
                self._hear(now, reply.header)
            case Fetch(), Fetched(estimate=stamp, streams=streams):
                self._fetching_since = None
                if self._wants(now, stamp):
                    self.rounds.copy(stamp, streams, call.sent_at)
            case Farewell(), Greeted() if self._departure is not None:
                self._departure.farewells_out -= 1
                self._departure.heirs.append((call.address, reply.header))
            case _, Refusal(reason=reason):
                self._hear(now, reply.header)  # first: a half that its round has outlived is void
                if reason == "leaving":
                    self.membership.on_departure(now, reply.header, self._round)
                return self.on_failure(
                    now, call, Failure(f"it refused: {reason}", undelivered=True)
                )
            case _:
                return self.on_failure(now, call, Failure("it answered another question"))
        return calls + self._hand_over(now)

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
            case Fetch():
                self._fetching_since = None
            case Farewell() if self._departure is not None:
                self._departure.farewells_out -= 1
        return self._hand_over(now)

    def _on_greeted(self, now: float, call: Call, reply: Greeted) -> list[Call]:
        self.membership.on_greeted(now, call, reply.header, reply.view)
        self.notices.clear(f"seed {call.address}")
        peer = reply.header
        if peer.sender.id == self.identity.id or self._departure is not None:
            return []
        for seen in reply.sightings:
            # Counted from the request, so that time on the wire keeps no dead node's pace alive.
            self.rounds.paces.saw(seen.pace, call.sent_at - seen.age_s, now)
        self._hear(now, peer)
        calls = []
        if not self._fetching and reply.estimate and self._wants(now, reply.estimate):
            self._fetching_since = now
            fetch, timeout = Fetch(self._header(now)), timeout_s(self._round)
            calls.append(Call(call.address, fetch, now, timeout, reader_speaks=peer.speaks))
        # A redialled address gets no mass, so that partners stay a uniform sample.
        if call.peer is not None and not self._round.closed:
            calls.append(self._lend(now, call.address, peer, now - call.sent_at, final=False))
        return calls

    def _wants(self, now: float, offered: Stamp) -> bool:
        was_alone = now - self.membership.alone_at < self._round.pace.length_s
        return self.rounds.wants(now, offered, was_alone)

    def _lend(self, now: float, address: str, to: Header, greeting_s: float, final: bool) -> Call:
        return self._exchanger.start(now, self._header(now), address, to, greeting_s, final)

    def _hand_over(self, now: float) -> list[Call]:
        """With nothing out on loan, a leaving node gives all to a peer that has just answered."""
        if self._departure is None or self._attempts or not self._departure.heirs:
            return []
        if self._round.closed or self.rounds.ledger.mass.census.share == 0:
            return []
        return [self._lend(now, *self._departure.heirs.pop(), greeting_s=0, final=True)]

    # Time

    def _header(self, now: float) -> Header:
        cluster, clock = self.settings.cluster, self._round.clock(now)
        return Header(cluster, self.identity, self.address, self._pace, clock, self.speaks)

    def _is_ours(self, now: float, header: Header) -> bool:
        for topic, text in diagnosis.of_peer(header, self.settings, self.identity, self.address):
            self.warn(now, topic, text)
        if header.cluster != self.settings.cluster:
            return False
        self.rounds.paces.saw(header.configured, now, now, header.address)
        return True

    def _hear(self, now: float, header: Header) -> bool:
        in_step = self.rounds.hear(now, header.clock)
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
            self._cadence.end_rest(now)
