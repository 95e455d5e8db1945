"""A simulated daemon: the real holdings, driven as `_daemon/` drives them, on a virtual clock."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

from dkde_node._holdings import defining, hosting, recording
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Definition
from dkde_node._model.offered import Offered
from dkde_node._protocol.gateways.visits import Visit, Visited
from dkde_node._protocol.history.blocks import Disowned
from dkde_node._protocol.history.history import Arrival, History
from dkde_node._protocol.history.outbox import Outbox
from dkde_node._protocol.messages import Identity
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStreams
from dkde_node._simulator.network import Network
from dkde_node._simulator.schedules.history.register import TAG, Rows

EPOCH = 1_800_000_000.0  # a right wall clock, as a schedule starts

_OFFERED = Offered(1, tags=(TAG,))
_LEAVE_S = 6.0  # then the daemon exits all the same


@dataclass(eq=False)
class Directory:
    holdings: Holdings = field(default_factory=Holdings)
    identity: Identity | None = None
    peers: dict[int, str] = field(default_factory=dict)
    proven: float | None = None
    taken: Rows = 0  # that its node has acknowledged
    held: Rows = 0  # in its history
    ever_held: Rows = 0
    erased: Rows = 0  # that its node has deleted everywhere


@dataclass(eq=False)
class Machine:
    address: str
    settings: ProtocolSettings
    commit_s: float  # the longest that its disk takes
    is_behind_nat: bool = False
    ahead_s: float = 0.0  # its wall clock
    was_ever_wrong: bool = False
    directory: Directory = field(default_factory=Directory)


def pushed(
    was: Holdings, name: str, definition: Definition, batch: Batch, around: Surroundings
) -> Holdings:
    stream = defining.stream_for(
        was, name, _OFFERED, around, window_s=definition.window_s, history_s=definition.history_s
    )
    intake = ingest(stream, _OFFERED, [batch], was, around)
    return was.with_stream(intake.stream, intake.parts, around.time)


class Process:
    """It is its node's shelf."""

    def __init__(
        self,
        machine: Machine,
        network: Network,
        seeds: list[str],
        rng: Random,
        on_stored: Callable[["Process"], object],
    ) -> None:
        self.machine, self.directory, self.name = machine, machine.directory, machine.address
        self.arrivals: list[Arrival] = []
        self.is_closing = False
        self._network, self._rng, self._on_stored = network, rng, on_stored
        self._sizing = Sizing.of(machine.settings)
        self._has_started = False
        directory, was = self.directory, self.directory.identity
        reopened = self.outbox.reopened(rng.getrandbits(63))
        directory.holdings = replace(directory.holdings, outbox=reopened)
        self.host = network.add(
            self._contribution,
            seeds,
            settings=machine.settings,
            address=machine.address,
            identity=was and Identity(was.id, was.incarnation + 1),
            is_behind_nat=machine.is_behind_nat,
            shelf=self,
        )
        self.node, self._has_started = self.host.node, True
        directory.identity = self.node.identity
        self.node.historian.resume(directory.proven)
        self.node.recall(directory.peers)
        self._after(0, self._keep_up)

    # What the protocol asks of it

    @property
    def history(self) -> History:
        return self.directory.holdings.history

    @property
    def outbox(self) -> Outbox:
        return self.directory.holdings.outbox

    @property
    def disowned(self) -> Disowned:
        return self.directory.holdings.disowned

    @property
    def is_busy(self) -> bool:
        return bool(self.arrivals)

    @property
    def is_recording(self) -> bool:
        return self.directory.holdings.is_recording

    def wall(self) -> float:
        return EPOCH + self._network.now + self.machine.ahead_s

    def take(self, arrival: Arrival) -> None:
        if not self.arrivals:
            self._commit(self._store_arrivals)
        self.arrivals.append(arrival)

    def with_windows(self, own: SharedStreams) -> SharedStreams:
        return self._holdings.with_windows(own)

    # What users ask of it

    @property
    def time(self) -> float:
        return self.node.historian.clocks.time(self._network.now)

    def push(self, name: str, definition: Definition, batch: Batch) -> None:
        self._store(pushed(self._holdings, name, definition, batch, self._around()))

    def host_visit(self, visit: Visit, answer: Callable[[Visited], None]) -> None:
        def store() -> None:
            if not self.is_closing:
                self.node.historian.on_delivery()
                self.directory.proven = self.node.historian.clocks.proven
                self._store(hosting.hosting(self._holdings, visit, self.node.identity, self.time))
                answer(hosting.answer_to(visit, self._holdings, self.node, self._network.now))

        self._commit(store)

    def delete(self, name: str, everywhere: bool) -> None:
        self._store(recording.deleting(self._holdings, name, everywhere, self._around()))

    def leave(self) -> None:
        def go() -> None:
            self._seal()
            self._network.leave(self.host)
            self._network.clock.after(_LEAVE_S, partial(self._network.crash, self.host))

        self.is_closing = True
        self._commit(go)

    # Its own work

    @property
    def _holdings(self) -> Holdings:
        return self.directory.holdings.at(self._network.now)

    def _around(self) -> Surroundings:
        status = self.node.status(self._network.now)
        return Surroundings.of(status, self._sizing, history=self.history)

    def _contribution(self) -> SharedStreams:
        if self._has_started and self.outbox.open is not None:
            self._commit(self._seal)
        return self._holdings.shared()

    def _seal(self) -> None:
        self._store(recording.sealed(self._holdings))

    def _store_arrivals(self) -> None:
        arrivals, self.arrivals = self.arrivals, []
        self.directory.proven = self.node.historian.clocks.proven
        self._store(recording.taking(self._holdings, arrivals, self._around()))
        if self.node.leaving:
            self._network.wake(self.host)

    def _keep_up(self) -> None:
        now, clocks = self._network.now, self.node.historian.clocks
        ages = clocks.widen_at(now), clocks.delete_at(now)
        self.directory.proven = clocks.proven
        self.directory.peers = self.node.addresses() or self.directory.peers
        self._store(recording.aged(self._holdings, self._around(), *ages))
        self._after(self._rng.uniform(0.5, 1.5) * self.node.settings.pace.period_s, self._keep_up)

    def _store(self, holdings: Holdings) -> None:
        was, self.directory.holdings = self.history, holdings
        if holdings.history is not was:
            self._on_stored(self)

    def _commit(self, change: Callable[[], None]) -> None:
        self._after(self._rng.random() * self.machine.commit_s, change)

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        self._network.clock.after(seconds, lambda: self.host.run(action))
