"""One schedule: gateways take rows and call while faults strike, and every row must arrive once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from dkde_node._holdings import delivering
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.gateways.dispatches import Card
from dkde_node._protocol.history.clocks import TOLERANCE_S
from dkde_node._simulator.schedules.breach import require
from dkde_node._simulator.schedules.gateways.device import Device
from dkde_node._simulator.schedules.history.process import EPOCH, Directory, Process
from dkde_node._simulator.schedules.history.register import Row, Rows, named
from dkde_node._simulator.schedules.history.trial import Trial

STREAM = "field"

_WEEK_S = 7 * 86_400
_DEFINITION = Definition((Column("value"),), window_s=3600, history_s=2 * _WEEK_S)
_ROWS_IN_A_WEEK = 40
_CALLS_IN_FLIGHT = 3  # of which other hubs have yet to hear


@dataclass(frozen=True, slots=True)
class GatewayVerdict:
    rows: int
    weeks_offline: int
    calls: int
    cut_calls: int


class GatewayTrial:
    def __init__(self, random_seed: int, say: Callable[[str], object] = lambda line: None) -> None:
        self._rng = rng = Random(f"gateways {random_seed}")
        self._hubs = Trial(random_seed, say)
        self._fleet = fleet = self._hubs.fleet
        self._kept: dict[Device, Rows] = {}  # in its outbox
        self._taken: Rows = 0
        self._directories: set[Directory] = set()  # of the hubs that were called, also lost ones
        self._weeks = 0
        for number in range(rng.randint(1, 3)):
            interval_s = rng.choice([0.3, 1, 3]) * fleet.period_s
            card = Card("default", number, f"gateway{number}", interval_s, rng.choice([400, 9999]))
            self._kept[Device(card, fleet.network, self._reachable, rng, self._check)] = 0
        self._hubs.further_checks.append(self._astray)

    def run(self) -> GatewayVerdict:
        """Raises `BrokenInvariantError`, or whatever the protocol itself raises."""
        if self._rng.random() < 0.3:
            self._spend_a_week_offline()
        for device in self._kept:
            device.loss = self._rng.choice([0, 0.1, 0.3])
            self._fleet.network.clock.after(0, partial(self._work, device))
        self._hubs.run()
        calls = sum(d.calls for d in self._kept), sum(d.cut_calls for d in self._kept)
        return GatewayVerdict(self._taken.bit_count(), self._weeks, *calls)

    def _spend_a_week_offline(self) -> None:
        device, self._weeks = next(iter(self._kept)), 1
        ages_s = [_WEEK_S * self._rng.random() ** 3 for _ in range(_ROWS_IN_A_WEEK)]
        for age_s in sorted([_WEEK_S, *ages_s], reverse=True):
            device.earlier_s = age_s
            if self._rng.random() < 0.1:
                device.reboot()
            self._push(device)
        device.earlier_s = 0.0

    def _work(self, device: Device) -> None:
        rng, fleet = self._rng, self._fleet
        if self._hubs.is_calm:
            device.loss = 0.0
        elif rng.random() < 0.7:
            self._push(device)
        if rng.random() < 0.6 or self._hubs.is_calm:
            device.call()
        pause_s = fleet.period_s if self._hubs.is_calm else device.card.interval_s
        fleet.network.clock.after(rng.random() * pause_s, partial(self._work, device))

    def _push(self, device: Device) -> None:
        register, time = self._fleet.register, EPOCH + self._fleet.network.now - device.earlier_s
        row, batch = register.add(Row(STREAM, time, time + 2 * _WEEK_S))
        self._fleet.note(f"{device.card.name} takes {named(row)}")
        if abs(device.surroundings().time - time) > TOLERANCE_S:
            register.misdated |= row
        self._taken |= row
        device.push(STREAM, _DEFINITION, batch)

    def _reachable(self) -> list[Process]:
        self._directories.update(process.directory for process in self._fleet.processes.values())
        return [process for process in self._fleet.running if not process.machine.is_behind_nat]

    def _check(self, device: Device) -> None:
        """A gateway lets a row go only once it has been in some hub's history."""
        register = self._fleet.register
        kept = register.in_blocks(device.holdings.outbox.blocks)
        gone = register.due(self._kept[device] & ~kept)
        for directory in self._directories:
            gone &= ~directory.ever_held
        require(not gone, f"{device.card.name} lets {named(gone)} go undelivered")
        self._kept[device] = kept

    def _astray(self) -> str | None:
        """The rows that a gateway has let go are owed by the hubs, as far as those survive."""
        for device in self._kept:
            if device.holdings.outbox.blocks:
                return f"{device.card.name} still holds {named(self._kept[device])}"
            calls = delivering.dispatches_in(device.holdings).calls
            for hub in self._fleet.running:
                listed = hub.history.callers.by_id.get(device.card.id)
                if listed is None or listed.serial < calls - _CALLS_IN_FLIGHT:
                    return f"{hub.name} does not know when {device.card.name} last called"
        return None
