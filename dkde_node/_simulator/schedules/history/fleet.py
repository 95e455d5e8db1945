"""The processes of one schedule and the rows that they take, with the checks of every commit."""

import math
from collections import Counter
from collections.abc import Callable
from random import Random

from dkde_node._model.definition import Definition
from dkde_node._protocol.history.clocks import TOLERANCE_S
from dkde_node._simulator.network import Network
from dkde_node._simulator.schedules.breach import require
from dkde_node._simulator.schedules.history.process import EPOCH, Machine, Process
from dkde_node._simulator.schedules.history.register import Register, Row, Rows, named

SEEDS = ["node1:7420", "node2:7420"]
KEPT, SCRAP = "kept", "scrap"  # two streams, of which only the second is deleted everywhere

MOST_BLOCKS = 512


class Fleet:
    def __init__(
        self, network: Network, definition: Definition, rng: Random, say: Callable[[str], object]
    ) -> None:
        self.network = network
        self.register = Register(lambda: self.true_time)
        self.processes: dict[Machine, Process] = {}  # the last of each machine
        self.period_s = network.settings.pace.period_s
        self.shown_lost: Rows = 0
        self.most_blocks = 0
        self._erased_at = 0.0
        self._definition, self._rng, self._say = definition, rng, say

    @property
    def true_time(self) -> float:
        return EPOCH + self.network.now

    @property
    def running(self) -> list[Process]:
        """Frozen or not, but not on their way out."""
        return [p for p in self.processes.values() if p.host.state != "down" and not p.is_closing]

    def note(self, event: str) -> None:
        self._say(f"{self.network.now / self.period_s:7.2f} rounds  {event}")

    def start(self, machine: Machine) -> Process:
        seeds = [seed for seed in SEEDS if seed != machine.address]
        self.processes[machine] = Process(machine, self.network, seeds, self._rng, self._check)
        return self.processes[machine]

    def push(self, process: Process, stream: str = KEPT) -> None:
        if process.host.state != "up" or process.is_closing:
            return
        register, time = self.register, self.true_time
        row, batch = register.add(Row(stream, time, time + (self._definition.history_s or 0)))
        self.note(f"{process.name} takes {named(row)} of {stream}")
        if abs(process.time - time) > TOLERANCE_S:
            require(process.machine.was_ever_wrong, "a right clock goes by a wrong one")
            register.misdated |= row
        if stream == SCRAP and not self._knows_every_erasure(process):
            register.deletable |= row
        process.directory.taken |= row
        process.push(stream, self._definition, batch)

    def erase(self, process: Process) -> None:
        """Rows that clocks cannot place before the deletion may go or stay."""
        register, time = self.register, min(self.true_time, process.time) - 2 * TOLERANCE_S
        register.deletable |= register.where(lambda row: row.stream == SCRAP)
        earlier = register.where(lambda row: row.stream == SCRAP and row.time < time)
        process.delete(SCRAP, everywhere=True)
        process.directory.erased |= earlier & ~register.misdated
        self._erased_at = max(self._erased_at, process.history.erased_at(SCRAP))

    def held_by_others(self, process: Process) -> Rows:
        """What has reached some other node."""
        rows = 0
        for other in self.processes.values():
            if other is not process:
                rows |= other.directory.held
                for block in (block for arrival in other.arrivals for block in arrival.blocks):
                    rows |= self.register.in_block(block)
        return rows

    def _knows_every_erasure(self, process: Process) -> bool:
        return process.history.erased_at(SCRAP) >= self._erased_at

    def _check(self, process: Process) -> None:
        history, directory = process.history, process.directory
        held = self.register.in_blocks(history.blocks)
        if gone := self.register.due(directory.held & ~held):
            self.note(f"{process.name} loses {named(gone)}")
            require(bool(history.losses), f"{process.name} let {named(gone)} go, and shows no loss")
            self.shown_lost |= gone
        directory.held = held
        directory.ever_held |= held
        self.most_blocks = max(self.most_blocks, len(history.blocks))
        require(len(history.blocks) <= MOST_BLOCKS, f"{process.name} holds too many blocks")


def unfolded(process: Process) -> bool:
    """Whether it holds more blocks of some chain than folding by halves leaves."""
    links = [block.link for block in process.history.blocks if block.link]
    lengths = Counter[int]()
    for link in links:
        lengths[link.chain] += link.size
    blocks = Counter(link.chain for link in links)
    return any(count > 6 + 2 * math.log2(lengths[chain]) for chain, count in blocks.items())
