"""Real `Node` objects on a virtual clock. Every message goes through the real codec.

>>> from dkde_node._simulator.data import streams_of, summary_in
>>> network = Network(random_seed=1)
>>> first = network.add(streams_of([1.0, 2.0]))
>>> rest = [network.add(streams_of([x]), seeds=[first.address]) for x in (3.0, 4.0, 5.0)]
>>> network.conditions = Conditions(delay_s=0.01, jitter_s=0.02, request_loss=0.05)
>>> def all_count(nodes):
...     estimates = [host.node.rounds.estimate for host in network.hosts]
...     return all(estimate and estimate.nodes == nodes for estimate in estimates)
>>> network.run_until(lambda: all_count(4), within_s=30)
True
>>> round(summary_in(first.node.rounds.estimate.streams).count)
5
>>> network.partition([first, rest[0]], rest[1:])
>>> network.run_until(lambda: all_count(2), within_s=30)
True
>>> network.heal()
>>> moved = network.restart(rest[2], address="elsewhere:9000", seeds=[])
>>> network.run_until(lambda: all_count(4), within_s=30)
True

A call to an address where nothing listens fails as undelivered. A lost message ends in a timeout.
The same seed and the same steps give the same run.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from random import Random

from dkde_node._protocol.calls import Call, Failure
from dkde_node._protocol.history.shelf import Shelf
from dkde_node._protocol.messages import FIRST_VERSION, Identity, Reply, Request, Versions
from dkde_node._protocol.rounds.succession import Contribution
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._protocol.wire import codec
from dkde_node._simulator import first_release
from dkde_node._simulator.clock import VirtualClock
from dkde_node._simulator.host import Host
from dkde_node._simulator.links import Conditions, Cut

_TIMED_OUT = Failure("it did not answer in time")
_NOT_UNDERSTOOD = Failure("it speaks another protocol version")
_REFUSED = Failure("the connection was refused", undelivered=True)


@dataclass(frozen=True, slots=True)
class Delivery:
    """A message that its receiver has just acted on."""

    sender: Host
    receiver: Host
    message: Request | Reply
    size_bytes: int


@dataclass(slots=True)
class _Trip:
    caller: Host
    call: Call | None  # None once its one outcome is reported
    arrived: bool = False


class Network:
    def __init__(self, random_seed: int = 0, settings: ProtocolSettings | None = None) -> None:
        self.settings = settings or ProtocolSettings()  # of the hosts that are given none
        self.conditions = Conditions()
        self.clock = VirtualClock()
        self.observers: list[Callable[[Delivery], object]] = []
        self.watchers: list[Callable[[Host], object]] = []  # called after whatever a node does
        self.forwards: dict[str, str] = {}  # from a dialled address to the one that it reaches
        self.bytes_sent = 0  # by all hosts, past and present
        self._rng = Random(random_seed)
        self._listening: dict[str, Host] = {}
        self._cuts: list[Cut] = []
        self._numbers = itertools.count(1)

    @property
    def now(self) -> float:
        return self.clock.now

    @property
    def hosts(self) -> list[Host]:
        """Those that are up or frozen, the oldest first."""
        return list(self._listening.values())

    def run_for(self, seconds: float) -> None:
        self.clock.run_to(self.now + seconds)

    def run_until(self, condition: Callable[[], object], within_s: float) -> bool:
        """Whether the condition came true in time. It is checked once a cycle."""
        end = self.now + within_s
        while not condition():
            if self.now >= end:
                return False
            self.clock.run_to(min(self.now + self.settings.cycle_s, end))
        return True

    # Processes

    def add(
        self,
        data: SharedStreams | Contribution | None,
        seeds: Iterable[str] = (),
        *,
        settings: ProtocolSettings | None = None,
        address: str | None = None,
        advertise: str | None = None,
        identity: Identity | None = None,
        is_behind_nat: bool = False,
        is_first_release: bool = False,
        shelf: Shelf | None = None,
    ) -> Host:
        settings = settings or self.settings
        address = address or f"node{next(self._numbers)}:7420"
        if address in self._listening:
            raise ValueError(f"{address} is in use")
        host = self._listening[address] = Host(
            first_release.settings_like(settings) if is_first_release else settings,
            identity or Identity(self._rng.getrandbits(63), 1),
            address,
            advertise or address,
            data,
            Random(self._rng.getrandbits(63)),
            self.now,
            shelf,
        )
        host.is_behind_nat, host.is_first_release = is_behind_nat, is_first_release
        if is_first_release:
            host.node.speaks = FIRST_VERSION
        self.set_seeds(host, seeds)
        return host

    def restart(
        self,
        host: Host,
        seeds: Iterable[str] | None = None,
        *,
        address: str | None = None,
        remember_peers: bool = True,
    ) -> Host:
        """Crash the host if it still runs, and start its next incarnation with the same data."""
        self.crash(host)
        old = host.node
        new = self.add(
            host.data,
            old.membership.redial.seeds if seeds is None else seeds,
            settings=old.settings,
            address=address or host.address,
            advertise=address or old.address,
            identity=Identity(old.identity.id, old.identity.incarnation + 1),
            is_behind_nat=host.is_behind_nat,
            is_first_release=host.is_first_release,
        )
        if remember_peers:
            new.node.recall(old.addresses())
        return new

    def set_seeds(self, host: Host, addresses: Iterable[str]) -> None:
        host.node.set_seeds(self.now, addresses)
        self._follow_up(host, [])

    def announce(self, host: Host, stream: SharedStream) -> None:
        def spread() -> None:
            host.node.announce(self.now, stream)
            self._follow_up(host, [])

        host.run(spread)

    def wake(self, host: Host) -> None:
        """Before its deadline, since something that it waits for has happened."""
        host.run(lambda: self._follow_up(host, host.node.advance(self.now)))

    def leave(self, host: Host) -> None:
        """Start a graceful exit. The host goes down once its node has left."""
        host.run(lambda: self._follow_up(host, host.node.leave(self.now)))

    def crash(self, host: Host) -> None:
        if host.state != "down":
            host.state = "down"
            host.backlog.clear()
            del self._listening[host.address]

    def freeze(self, host: Host) -> None:
        """As SIGSTOP does: requests, replies and timers wait until the thaw."""
        if host.state == "up":
            host.state = "frozen"

    def thaw(self, host: Host) -> None:
        if host.state == "frozen":
            host.state = "up"
            backlog, host.backlog = host.backlog, []
            self._rng.shuffle(backlog)  # a waking process has no say in what it sees first
            for action in backlog:
                host.run(action)

    # Links. A cut is between addresses, so it outlives a restart in place.

    def cut(
        self, senders: Iterable[Host], receivers: Iterable[Host], *, replies_pass: bool = False
    ) -> None:
        """Lose every message in one direction; with `replies_pass`, only the requests."""
        sources, targets = ({host.address for host in side} for side in (senders, receivers))
        self._cuts.append(Cut(sources, targets, replies_pass))

    def partition(self, *sides: list[Host]) -> None:
        for senders, receivers in itertools.permutations(sides, 2):
            self.cut(senders, receivers)

    def heal(self) -> None:
        self._cuts.clear()

    def can_call(self, caller: Host, callee: Host) -> bool:
        there, back = (caller.address, callee.address), (callee.address, caller.address)
        is_cut = self._is_cut(*there, False) or self._is_cut(*back, True)
        return callee.state == "up" and not (callee.is_behind_nat or is_cut)

    # The driver

    def _follow_up(self, host: Host, calls: list[Call]) -> None:
        """What a driver owes a node after each of its methods."""
        for watcher in self.watchers:
            watcher(host)
        for call in calls:
            self._dial(host, call)
        if host.node.has_left:
            self.crash(host)
        elif (deadline := host.node.deadline) != host.alarm_at:
            host.alarm_at = deadline
            self.clock.at(deadline, partial(host.run, partial(self._wake, host, deadline)))

    def _wake(self, host: Host, alarm_at: float) -> None:
        if host.alarm_at == alarm_at:
            host.alarm_at = None
            self._follow_up(host, host.node.advance(self.now))

    def _dial(self, caller: Host, call: Call) -> None:
        trip, body = _Trip(caller, call), self._encode(caller, call.request, call.reader_speaks)
        address = self.forwards.get(call.address, call.address)
        link = self._link(caller, self._listening.get(address))
        self.clock.after(call.timeout_s, partial(caller.run, partial(self._fail, trip, _TIMED_OUT)))
        if self._rng.random() < link.request_loss or self._is_cut(caller.address, address, False):
            return
        for _ in range(1 + (self._rng.random() < link.duplication)):
            self.clock.after(self._delay_s(link), partial(self._arrive, trip, address, body))

    def _arrive(self, trip: _Trip, address: str, body: bytes) -> None:
        callee = self._listening.get(address)
        if callee is not None and callee.is_behind_nat:
            return
        if callee is not None:
            trip.arrived = True
            callee.run(partial(self._answer, trip, callee, body))
        elif not trip.arrived:
            trip.caller.run(partial(self._fail, trip, _REFUSED))

    def _answer(self, trip: _Trip, callee: Host, body: bytes) -> None:
        caller, request = trip.caller, codec.decode_request(body)
        if callee.is_first_release:
            if body[1] not in FIRST_VERSION:
                caller.run(partial(self._fail, trip, _NOT_UNDERSTOOD))
                return
            request = first_release.stripped(request)
        reply = callee.node.on_request(self.now, request)
        answer = self._encode(callee, reply, request.header.speaks)
        self._follow_up(callee, [])
        self._observe(Delivery(caller, callee, request, len(body)))
        link = self._link(caller, callee)
        lost = self._rng.random() < link.reply_loss
        if not (lost or self._is_cut(callee.address, caller.address, True)):
            receive = partial(self._receive, trip, callee, answer)
            self.clock.after(self._delay_s(link), partial(caller.run, receive))

    def _receive(self, trip: _Trip, callee: Host, body: bytes) -> None:
        caller, call, trip.call = trip.caller, trip.call, None
        if call is not None:
            reply = codec.decode_reply(body)
            reply = first_release.stripped(reply) if caller.is_first_release else reply
            self._follow_up(caller, caller.node.on_reply(self.now, call, reply))
            self._observe(Delivery(callee, caller, reply, len(body)))

    def _fail(self, trip: _Trip, failure: Failure) -> None:
        caller, call, trip.call = trip.caller, trip.call, None
        if call is not None:
            self._follow_up(caller, caller.node.on_failure(self.now, call, failure))

    def _encode(self, sender: Host, message: Request | Reply, reader_speaks: Versions) -> bytes:
        message = first_release.stripped(message) if sender.is_first_release else message
        body = codec.encode(message, reader_speaks)
        sender.bytes_sent += len(body)
        self.bytes_sent += len(body)
        return body

    def _link(self, caller: Host, callee: Host | None) -> Conditions:
        return caller.conditions or (callee.conditions if callee else None) or self.conditions

    def _delay_s(self, link: Conditions) -> float:
        return link.delay_s + self._rng.random() * link.jitter_s

    def _is_cut(self, sender: str, receiver: str, is_reply: bool) -> bool:
        return any(cut.stops(sender, receiver, is_reply) for cut in self._cuts)

    def _observe(self, delivery: Delivery) -> None:
        for observer in self.observers:
            observer(delivery)
