"""One schedule: rows come in while faults strike, the faults stop, and the histories must agree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.history.clocks import TOLERANCE_S
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._simulator.network import Network
from dkde_node._simulator.schedules.breach import BrokenInvariantError, require
from dkde_node._simulator.schedules.history.faults import Saboteur
from dkde_node._simulator.schedules.history.fleet import KEPT, SCRAP, Fleet, unfolded
from dkde_node._simulator.schedules.history.process import Machine, Process
from dkde_node._simulator.schedules.history.register import Rows, named

RECOVERY_ROUNDS = 12

_ROUND_CYCLES = 6
_MOST_NODES = 5


@dataclass(frozen=True, slots=True)
class Verdict:
    rounds: float
    recovery_rounds: float
    rows: int
    most_blocks: int
    kills_checked: int  # in a sound cluster
    leaves_checked: int  # with a peer in reach
    clocks_named: int
    shown_lost: int  # rows that are missing at the end, and were shown as a loss


class Trial:
    def __init__(
        self,
        random_seed: int,
        say: Callable[[str], object] = lambda line: None,
        *,
        may_lose: bool = False,
    ) -> None:
        """With `may_lose`, rows may be missing at the end if some node has shown the loss."""
        self._rng = rng = Random(random_seed)
        self._say, self._may_lose = say, may_lose
        # In slow rounds, a partition lasts for hours, and slices widen many times.
        period_s = rng.choice([5.0, 5.0, 60.0, 600.0])
        settings = ProtocolSettings(
            cycle_s=period_s / _ROUND_CYCLES,
            round_cycles=_ROUND_CYCLES,
            mixing=rng.choice(["auto", "gather"]),
            message_kernels=4,
        )
        history_s = period_s * rng.choice([12, 1000, 1000])
        definition = Definition((Column("value"),), window_s=period_s * 2, history_s=history_s)
        self._network = Network(random_seed, settings)
        self.fleet = Fleet(self._network, definition, rng, say)
        self._faults = Saboteur(self.fleet, rng)
        self.further_checks: list[Callable[[], str | None]] = []  # each says what is still astray

    @property
    def is_calm(self) -> bool:
        return self._faults.has_ended

    def run(self) -> Verdict:
        """Raises `BrokenInvariantError`, or whatever the protocol itself raises."""
        fleet, faults, network = self.fleet, self._faults, self._network
        self._say(str(network.settings))
        self._form()
        self._strike()
        calm_at = network.now
        fleet.note("the faults have stopped")
        network.run_until(lambda: not self._astray(), RECOVERY_ROUNDS * fleet.period_s)
        if fault := self._astray():
            raise BrokenInvariantError(f"no recovery in {RECOVERY_ROUNDS} rounds: {fault}")
        fleet.note("all nodes hold the same history")
        require(not any(map(unfolded, fleet.running)), "a chain's blocks do not fold")
        return Verdict(
            network.now / fleet.period_s,
            (network.now - calm_at) / fleet.period_s,
            len(fleet.register.rows),
            fleet.most_blocks,
            faults.kills_checked,
            faults.leaves_checked,
            sum(bool(machine.ahead_s) for machine in fleet.processes),
            (self._owed() & ~fleet.running[0].directory.held).bit_count(),
        )

    def _form(self) -> None:
        rng, fleet, settings = self._rng, self.fleet, self._network.settings
        for number in range(1, 1 + rng.choice([2, 3, 3, 3, 3, 4, _MOST_NODES])):
            is_behind_nat = number > 2 and rng.random() < 0.15
            own = replace(settings, dials_out=is_behind_nat and rng.random() < 0.7)
            commit_s = rng.choice([0.005, 0.005, 0.3])
            process = fleet.start(Machine(f"node{number}:7420", own, commit_s, is_behind_nat))
            if is_behind_nat:
                fleet.note(f"{process.name} is behind NAT")
            fleet.push(process)
            self._network.run_for(rng.random() * 0.05 * fleet.period_s)
        self._feed()
        self._network.run_for(rng.uniform(0.5, 3) * fleet.period_s)

    def _feed(self) -> None:
        rng, fleet = self._rng, self.fleet
        if not self._faults.has_ended:
            stream = SCRAP if self._faults.has_scrap and rng.random() < 0.5 else KEPT
            if fleet.running:
                fleet.push(rng.choice(fleet.running), stream)
            self._network.clock.after(rng.random() * fleet.period_s, self._feed)

    def _strike(self) -> None:
        rng, network, period_s = self._rng, self._network, self.fleet.period_s
        span_s = rng.uniform(1, 8) * period_s
        if len(self.fleet.processes) == _MOST_NODES and rng.random() < 0.2:
            network.clock.after(3 * period_s, self._faults.jump_alike)
            span_s += 3 * period_s
        else:
            for _ in range(rng.randint(1, 7)):
                network.clock.after(rng.random() * span_s, self._faults.any)
        network.run_for(span_s + period_s / 2)
        network.run_until(lambda: self._faults.is_mended, 30 * period_s)
        self._faults.end()

    def _owed(self) -> Rows:
        """What the surviving nodes have acknowledged, or have ever had in their histories."""
        rows = 0
        for process in self.fleet.running:
            rows |= process.directory.taken | process.directory.ever_held
        return self.fleet.register.due(rows)

    def _astray(self) -> str | None:
        fleet, register = self.fleet, self.fleet.register
        if len(fleet.running) < len(fleet.processes):
            return "a node has yet to leave"
        owed, first = self._owed() & ~(fleet.shown_lost * self._may_lose), fleet.running[0]
        for process in fleet.running:
            held = process.directory.held
            if lost := owed & ~held:
                return f"{process.name} lacks {named(lost)}"
            if self._owed() & ~held and not process.history.losses:
                return f"{process.name} lacks rows, and shows no loss"
            if apart := register.unexpired((held ^ first.directory.held) & ~register.misdated):
                return f"{process.name} and {first.name} differ in {named(apart)}"
            if stale := first.directory.held & process.directory.erased:
                return f"{first.name} holds {named(stale)}, which were deleted"
            if process.node.status(self._network.now).is_behind:
                return f"{process.name} says that it is behind"
            if fault := self._about_clock(process):
                return fault
        return next(filter(None, (check() for check in self.further_checks)), None)

    def _about_clock(self, process: Process) -> str | None:
        if abs(process.time - self.fleet.true_time) > TOLERANCE_S:
            return f"{process.name} does not go by the cluster's time"
        if process.machine.ahead_s:
            others = (other for other in self.fleet.running if other is not process)
            texts = (text for o in others for text in o.node.warnings(self._network.now).values())
            if not any(f"the clock of the node {process.name}" in text for text in texts):
                return f"nobody names the clock of {process.name}"
        return None
