"""What can go wrong for a history. A machine whose process ends starts another, sooner or later."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random

from dkde_node._protocol.messages import Fetched, HandOver, Sync, Synced
from dkde_node._simulator.host import Host
from dkde_node._simulator.links import Conditions
from dkde_node._simulator.network import Delivery
from dkde_node._simulator.schedules.breach import require
from dkde_node._simulator.schedules.history.fleet import KEPT, SCRAP, SEEDS, Fleet
from dkde_node._simulator.schedules.history.process import Directory, Machine, Process
from dkde_node._simulator.schedules.history.register import named

_JUMPS_S = 3600, 6 * 3600, 40 * 86_400, 3 * 365 * 86_400
_SOUND_ROUNDS = 5  # after a fault, until a cluster counts as sound again
_LONGEST_PARTITION_ROUNDS = 20  # in which both sides fold, forget each other and end their chains


class Saboteur:
    def __init__(self, fleet: Fleet, rng: Random) -> None:
        self.has_ended = False
        self.has_scrap = rng.random() < 0.3
        self.kills_checked = self.leaves_checked = 0
        self._fleet, self._network, self._rng = fleet, fleet.network, rng
        self._struck_at, self._sound_from = 0.0, 2 * fleet.period_s
        self._mends: list[Callable[[], object]] = []
        self._ambush: Callable[[Delivery], bool] | None = None
        self._wants_root = False
        self._deleters: set[Machine] = set()
        self._leaving: dict[Host, tuple[Process, float, list[Process]]] = {}
        self._network.observers.append(self._spring_ambush)
        self._network.watchers.append(self._watch)

    def any(self) -> None:
        of_processes = self.kill, self.kill, self.leave, self.leave, self.leave_together
        of_timing = self.ambush, self.ambush, self.strike_root, self.strike_root, self.freeze
        of_links = self.partition, self.partition, self.cut_one_way, self.spoil
        faults: list[Callable[[], object]] = [*of_processes, *of_timing, *of_links]
        faults += [self.jump, self.jump, self.gossip, self.delete_on_one]
        faults += [self.delete_everywhere] * (4 * self.has_scrap)
        if self._fleet.running:
            self._rng.choice(faults)()

    def end(self) -> None:
        self.has_ended, self._ambush, self._wants_root = True, None, False
        while self._mends:
            self._mend(self._mends[0])

    # Processes

    def kill(self, process: Process | None = None) -> None:
        fleet, process = self._fleet, process or self._victim()
        fleet.note(f"{process.name} is killed")
        if self._is_sound:
            long_ago = fleet.true_time - 2 * fleet.period_s
            old = process.directory.taken & fleet.register.where(lambda row: row.time < long_ago)
            lost = fleet.register.due(old & ~fleet.held_by_others(process))
            require(not lost, f"{process.name} dies with {named(lost)}, of over two rounds ago")
            self.kills_checked += 1
        self._network.crash(process.host)
        self._lasts(self._rng.choice([0, 0.3, 4]), partial(self._start_again, process))

    def leave(self, process: Process | None = None) -> None:
        process = process or self._victim()
        if process.host.state == "up":
            self._fleet.note(f"{process.name} leaves")
            known = {peer.identity for peer in process.node.membership.view.peers.values()}
            peers = [other for other in self._fleet.running if other.node.identity in known]
            struck_at = self._struck_at
            self._leaving[process.host] = process, self._network.now, peers
            process.leave()
            self._lasts(self._rng.choice([0.3, 4]), partial(self._start_again, process))
            self._struck_at = struck_at  # one leave is no excuse for another

    def leave_together(self) -> None:
        for process in self._rng.sample(self._fleet.running, min(len(self._fleet.running), 2)):
            self.leave(process)

    def freeze(self, process: Process | None = None) -> None:
        process = process or self._victim()
        self._fleet.note(f"{process.name} freezes")
        self._network.freeze(process.host)
        self._lasts(self._rng.choice([1, 5]), partial(self._network.thaw, process.host))

    def ambush(self) -> None:
        """A node is struck just as rows have reached it, which chance alone would seldom hit."""
        self._ambush = self._rng.choice([_hands_rows_over, _hands_rows_over, _brings_a_block])

    def strike_root(self) -> None:
        """It has made the round's block, and nobody else has that yet."""
        self._wants_root = True

    def gossip(self) -> None:
        """A node that is set to gossip makes the whole cluster do so."""
        process = self._victim()
        machine, usual = process.machine, self._network.settings.mixing
        self._fleet.note(f"{process.name} is set to gossip")

        def set_to(mixing: str) -> None:
            machine.settings = replace(machine.settings, mixing=mixing)  # type: ignore[arg-type]
            if (running := self._fleet.processes[machine]) in self._fleet.running:
                self._network.crash(running.host)
                self._fleet.start(machine)

        set_to("gossip")
        self._lasts(6, partial(set_to, usual))

    def _start_again(self, process: Process) -> None:
        machine = process.machine
        if process.host.state != "down":
            self._network.clock.after(0.5, partial(self._start_again, process))
            return
        self._check_leave(process.host)
        self._disturb()
        if is_new := self._rng.random() < 0.5:
            machine.directory = Directory()
        if machine.address not in SEEDS and self._rng.random() < 0.3:
            machine.address = f"moved{self._rng.getrandbits(24)}:7420"
        how = "without" if is_new else "with"
        self._fleet.note(f"{process.name} starts as {machine.address}, {how} its directory")
        self._fleet.start(machine)

    def _check_leave(self, host: Host) -> None:
        if host not in self._leaving:
            return
        fleet, (process, began_at, peers) = self._fleet, self._leaving.pop(host)
        links = self._network.conditions
        is_calm = self._struck_at < began_at and links.request_loss + links.reply_loss == 0
        reached = [p for p in peers if p in fleet.running and self._network.can_call(host, p.host)]
        if is_calm and reached and links.jitter_s + links.delay_s < 0.1:
            lost = fleet.register.due(process.directory.taken & ~fleet.held_by_others(process))
            require(not lost, f"{process.name} has left with {named(lost)}")
            self.leaves_checked += 1

    def _watch(self, host: Host) -> None:
        if host in self._leaving and host.node.has_left:
            self._network.clock.after(0, partial(self._check_leave, host))
        result = host.node.rounds.result if self._wants_root else None
        if result and result.blocks and result.finished_at == self._network.now:
            self._wants_root = False
            self._strike(host)

    def _spring_ambush(self, delivery: Delivery) -> None:
        if self._ambush and self._ambush(delivery):
            self._ambush = None
            self._strike(delivery.receiver)

    def _strike(self, host: Host) -> None:
        strike = self._rng.choice([self.kill, self.kill, self.leave, self.freeze, self.partition])

        def now() -> None:
            for process in self._fleet.running:
                if process.host is host and not self.has_ended:
                    strike(process)

        self._network.clock.after(self._rng.choice([0, 0.005 * self._fleet.period_s]), now)

    # Clocks

    def jump(self) -> None:
        """Of a minority of the machines, each by its own amount."""
        machines, machine = list(self._fleet.processes), self._rng.choice([*self._fleet.processes])
        wrong = [other for other in machines if other.was_ever_wrong and other is not machine]
        if 2 * (len(wrong) + 1) >= len(machines):
            return
        jumps_s = [sign * jump_s for jump_s in _JUMPS_S for sign in (-1, 1)]
        machine.ahead_s = round(self._rng.choice(jumps_s) * self._rng.uniform(1, 2))
        machine.was_ever_wrong = True
        self._fleet.note(f"the clock of {machine.address} is {machine.ahead_s:,} s ahead")
        process = self._fleet.processes[machine]
        if process in self._fleet.running and self._rng.random() < 0.6:
            self._rng.choice([self.kill, self.partition])(process)
        if self._rng.random() < 0.3:
            self._lasts(10, lambda: setattr(machine, "ahead_s", 0.0))

    def jump_alike(self) -> None:
        """As with a bad time server. Other faults could make these the most that a node hears."""
        machines = list(self._fleet.processes)
        ahead_s = self._rng.choice(_JUMPS_S) * self._rng.choice([-1, 1])
        for machine in machines[-((len(machines) - 1) // 2) :]:
            machine.ahead_s, machine.was_ever_wrong = ahead_s, True
            self._fleet.note(f"the clock of {machine.address} is {ahead_s:,} s ahead")
        self._rng.choice([self.kill, self.partition])()

    # Users

    def delete_on_one(self) -> None:
        """Which takes no row from the history, as long as a third of the nodes keep the stream."""
        process = self._victim()
        deleters = self._deleters | {process.machine}
        is_harmless = 3 * len(deleters) <= 2 * len(self._fleet.processes)
        if process.host.state == "up" and self._is_sound and is_harmless:
            self._deleters = deleters
            self._fleet.note(f"{process.name} deletes {KEPT}")
            process.delete(KEPT, everywhere=False)

    def delete_everywhere(self) -> None:
        if (process := self._victim()).host.state == "up":
            self._fleet.push(self._victim(), SCRAP)
            self._fleet.note(f"{process.name} deletes {SCRAP} everywhere")
            self._fleet.erase(process)
            self._fleet.push(process, SCRAP)

    # Links

    def partition(self, around: Process | None = None) -> None:
        one, other = self._sides(around)
        self._fleet.note(f"{_names(one)} are cut off from {_names(other)}")
        self._network.partition(one, other)
        self._lasts(self._rng.choice([3, 8, _LONGEST_PARTITION_ROUNDS]), self._heal)

    def cut_one_way(self) -> None:
        (senders, receivers), replies_pass = self._sides(None), self._rng.random() < 0.5
        lost = "calls" if replies_pass else "messages"
        self._fleet.note(f"{lost} from {_names(senders)} to {_names(receivers)} are lost")
        self._network.cut(senders, receivers, replies_pass=replies_pass)
        self._lasts(6, self._heal)

    def spoil(self) -> None:
        choose, length_s = self._rng.choice, self._network.settings.pace.length_s
        self._network.conditions = conditions = Conditions(
            delay_s=choose([0.001, 0.01]) * length_s,
            jitter_s=choose([0, 0.02, 0.3]) * length_s,
            request_loss=choose([0, 0.2, 0.5]),
            reply_loss=choose([0, 0.2, 0.5]),
            duplication=choose([0, 0.2, 1]),
        )
        self._fleet.note(f"the links have {conditions}")
        self._lasts(6, lambda: setattr(self._network, "conditions", Conditions()))

    def _heal(self) -> None:
        self._fleet.note("all cuts heal")
        self._network.heal()

    def _sides(self, around: Process | None) -> tuple[list[Host], list[Host]]:
        hosts = self._network.hosts
        self._rng.shuffle(hosts)
        hosts.sort(key=lambda host: around is None or host is not around.host)
        size = self._rng.randint(1, max(len(hosts) - 1, 1))
        return hosts[:size], hosts[size:]

    # Time

    @property
    def _is_sound(self) -> bool:
        return not self._mends and self._network.now >= self._sound_from

    def _lasts(self, most_rounds: float, mend: Callable[[], object]) -> None:
        self._disturb()
        self._mends.append(own := partial(mend))
        rounds = most_rounds * math.sqrt(self._rng.random())
        self._network.clock.after(rounds * self._fleet.period_s, partial(self._mend, own))

    def _mend(self, mend: Callable[[], object]) -> None:
        if mend in self._mends:
            self._mends.remove(mend)
            self._disturb()
            mend()

    def _disturb(self) -> None:
        self._struck_at = self._network.now
        self._sound_from = self._network.now + _SOUND_ROUNDS * self._fleet.period_s

    def _victim(self) -> Process:
        return self._rng.choice(self._fleet.running)

    @property
    def is_mended(self) -> bool:
        return not self._mends


def _hands_rows_over(delivery: Delivery) -> bool:
    return isinstance(delivery.message, HandOver) and bool(delivery.message.parcel.offer.blocks)


def _brings_a_block(delivery: Delivery) -> bool:
    message = delivery.message
    is_page = isinstance(message, Sync | Synced) and message.note.page is not None
    return is_page or (isinstance(message, Fetched) and bool(message.blocks))


def _names(hosts: list[Host]) -> str:
    return ", ".join(host.address for host in hosts)
