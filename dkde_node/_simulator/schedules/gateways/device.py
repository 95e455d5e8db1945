"""A simulated gateway: the real holdings and the real call, over a link that breaks anywhere."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random

from dkde_node._holdings import calling, delivering
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Definition
from dkde_node._protocol.gateways.dispatches import Card, Dispatches
from dkde_node._protocol.gateways.visits import Visit, Visited
from dkde_node._protocol.wire import codec
from dkde_node._simulator.network import Network
from dkde_node._simulator.schedules.history.process import EPOCH, Process, pushed

_TIMEOUT_S = 2.0
_LATENCY_S = 0.02


class Device:
    def __init__(
        self,
        card: Card,
        network: Network,
        hubs: Callable[[], list[Process]],
        rng: Random,
        on_stored: Callable[["Device"], object] = lambda device: None,
    ) -> None:
        self.card, self.holdings = card, Holdings(dispatches=Dispatches())
        self.loss = 0.0  # the chance that a request vanishes, and likewise a reply or the power
        self.ahead_s = 0.0  # its wall clock
        self.earlier_s = 0.0  # than the network's time, for what it did before the schedule
        self.calls = self.cut_calls = 0
        self._network, self._hubs, self._rng, self._on_stored = network, hubs, rng, on_stored
        self._sizing = Sizing.of(network.settings)
        self._steps: calling.Steps | None = None
        self._turn = 0  # so that nothing late reaches a call that has moved on
        self.reboot()

    @property
    def is_calling(self) -> bool:
        return self._steps is not None

    def surroundings(self) -> Surroundings:
        offset_s = delivering.dispatches_in(self.holdings).offset_s
        return Surroundings(self._now, self._sizing, self.card.interval_s, offset_s=offset_s)

    def wall(self) -> float:
        return EPOCH + self._now + self.ahead_s

    def reboot(self) -> None:
        self._hang_up()
        self.holdings = delivering.started(
            replace(self.holdings, outbox=self.holdings.outbox.reopened(self._rng.getrandbits(63))),
            self.wall() - self._now,
        )

    def push(self, name: str, definition: Definition, batch: Batch) -> None:
        was = self.holdings.at(self._now)
        self.holdings = delivering.aged(was, self.surroundings(), self.wall() - self._now)
        self._store(pushed(self.holdings, name, definition, batch, self.surroundings()))

    def call(self, hub: Process | None = None) -> None:
        """If that fails, the next call is likely to reach another hub."""
        if self._steps is None and (hubs := self._hubs()):
            self._steps = calling.call(self)
            self._go_on(hub or self._rng.choice(hubs), self._turn, None)

    @property
    def _now(self) -> float:
        return self._network.now - self.earlier_s

    def _go_on(self, hub: Process, turn: int, answer: Visited | None) -> None:
        if turn != self._turn or self._steps is None:
            return
        self._turn += 1
        try:
            step = self._steps.send(answer)
        except StopIteration:
            self._steps, self.calls = None, self.calls + 1
            return
        if self._rng.random() < self.loss / 4:
            self.reboot()
        elif isinstance(step, Visit):
            self._send(hub, codec.encode_visit(step))
        else:
            self._store(step(self.holdings))
            self._go_on(hub, self._turn, None)

    def _send(self, hub: Process, body: bytes) -> None:
        """A request that seems lost may still arrive, also after a retry has."""
        after, rng, turn = self._network.clock.after, self._rng, self._turn

        def answer(reply: Visited) -> None:
            decoded = codec.decode_visited(codec.encode_visit(reply))
            if isinstance(decoded, Visited) and rng.random() >= self.loss:
                after(_LATENCY_S, partial(self._go_on, hub, turn, decoded))

        def arrive() -> None:
            hub.host.run(lambda: hub.host_visit(codec.decode_visit(body), answer))

        after(_TIMEOUT_S, lambda: self._hang_up() if turn == self._turn else None)
        if rng.random() >= self.loss:
            after(_LATENCY_S, arrive)
        if rng.random() < self.loss / 2:
            after(_TIMEOUT_S + rng.random() * 3 * self.card.interval_s, arrive)

    def _hang_up(self) -> None:
        self.cut_calls += self._steps is not None
        self._steps, self._turn = None, self._turn + 1

    def _store(self, holdings: Holdings) -> None:
        self.holdings = holdings
        self._on_stored(self)
