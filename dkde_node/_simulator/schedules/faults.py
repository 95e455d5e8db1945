"""What can go wrong in a schedule. Each fault picks its own victims, and says what it did."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from dkde_node._protocol.messages import Exchange, Greeting
from dkde_node._simulator.data import streams_of
from dkde_node._simulator.host import Host
from dkde_node._simulator.links import Conditions
from dkde_node._simulator.network import Delivery, Network

SEED = "seed:7420"

_FEWEST_NODES = 2
_LONGEST_FAULT_ROUNDS = 2.5


class Saboteur:
    def __init__(
        self, network: Network, rng: Random, mixed_paces: bool, note: Callable[[str], object]
    ) -> None:
        self._network = network
        self._rng = rng
        self._mixed_paces = mixed_paces
        self._note = note
        self._leaving: set[Host] = set()
        self._moves = 0
        self._ambushed: type | None = None  # the kind of request whose next receiver is struck
        network.observers.append(self._spring_ambush)

    def any(self) -> None:
        of_processes = self.join, self.churn, self.depart, self.restart, self.restart, self.replace
        of_time = self.freeze, self.freeze, self.ambush, self.ambush, self.arrive_from_the_future
        of_links = self.partition, self.partition, self.cut_one_way, self.spoil, self.spoil
        faults: list[Callable[[], object]] = [*of_processes, *of_time, *of_links]
        self._rng.choice(faults)()

    def end(self) -> None:
        self._ambushed = None
        self._heal()
        self._set_conditions(Conditions())
        for host in self._network.hosts:
            self._thaw(host)

    # Processes

    def join(self, address: str | None = None) -> Host:
        """A new node with data, caps and perhaps a pace of its own."""
        rng, common = self._rng, self._network.settings
        settings = replace(
            common,
            message_kernels=rng.randint(1, 5),
            stored_kernels=rng.randint(3, 8),
            round_cycles=common.round_cycles + self._mixed_paces * rng.choice([0, 0, 4]),
            cycle_s=common.cycle_s * (rng.choice([1, 1, 0.5]) if self._mixed_paces else 1),
        )
        centre = rng.uniform(-5, 5)
        rows = [rng.gauss(centre, 1) for _ in range(rng.randint(1, 20))]
        host = self._network.add(
            streams_of(rows, settings), [SEED], settings=settings, address=address
        )
        self._note(f"{host.address} starts with {len(rows)} rows")
        return host

    def churn(self) -> None:
        self._rng.choice([self.depart, self.depart, self.restart, self.replace])()
        if len(self._staying()) < self._rng.randint(3, 6):
            self.join()

    def depart(self, host: Host | None = None) -> None:
        if len(self._staying()) <= _FEWEST_NODES:
            return
        host = host or self._victim()
        if self._rng.random() < 0.5:
            self._note(f"{host.address} crashes")
            self._network.crash(host)
        else:
            self._note(f"{host.address} leaves")
            self._leaving.add(host)
            self._network.leave(host)

    def lose_seed(self) -> None:
        """Only what nodes remember of each other can then mend a partition."""
        if len(self._staying()) > _FEWEST_NODES:
            self._note(f"{SEED} crashes")
            self._network.crash(next(host for host in self._staying() if host.address == SEED))

    def restart(self, host: Host | None = None) -> None:
        host, address = host or self._victim(), None
        if self._rng.random() < 0.5:
            self._moves += 1
            address = f"moved{self._moves}:7420"
        again = self._network.restart(host, address=address)
        self._note(f"{host.address} restarts as {again.address}")

    def replace(self) -> None:
        """A node without a data directory is killed, and another takes its address."""
        host = self._victim()
        self._note(f"{host.address} crashes")
        self._network.crash(host)
        self.join(host.address)

    # Time

    def freeze(self, host: Host | None = None) -> None:
        host = host or self._victim()
        self._note(f"{host.address} freezes")
        self._network.freeze(host)
        self._later(lambda: self._thaw(host))

    def ambush(self) -> None:
        """A node goes in the middle of a conversation, which chance alone would seldom hit."""
        self._ambushed = self._rng.choice([Greeting, Exchange])

    def arrive_from_the_future(self) -> None:
        """A node that has run alone for longer than the cluster."""
        host = self.join()
        current = host.node.rounds.round
        newest = max(other.node.rounds.round.number for other in self._network.hosts)
        current.number = newest + self._rng.choice([0, 1, 2, 1000])
        current.started_at -= self._rng.random() * current.pace.length_s
        self._note(f"{host.address} is in round {current.number}")

    # Links

    def partition(self) -> None:
        one, other = self._sides()
        self._note(f"{_names(one)} are cut off from {_names(other)}")
        self._network.partition(one, other)
        self._later(self._heal)

    def cut_one_way(self) -> None:
        (senders, receivers), replies_pass = self._sides(), self._rng.random() < 0.5
        lost = "calls" if replies_pass else "messages"
        self._note(f"{lost} from {_names(senders)} to {_names(receivers)} are lost")
        self._network.cut(senders, receivers, replies_pass=replies_pass)
        self._later(self._heal)

    def spoil(self) -> None:
        choose, cycle_s = self._rng.choice, self._network.settings.cycle_s
        conditions = Conditions(
            delay_s=choose([0.004, 0.1, 0.4]) * cycle_s,
            jitter_s=choose([0, 0.2, 1, 4]) * cycle_s,
            request_loss=choose([0, 0.2, 0.5]),
            reply_loss=choose([0, 0.2, 0.5]),
            duplication=choose([0, 0.2, 1]),
        )
        self._set_conditions(conditions)
        self._later(lambda: self._set_conditions(Conditions()))

    def _spring_ambush(self, delivery: Delivery) -> None:
        if type(delivery.message) is self._ambushed:
            self._ambushed, host = None, delivery.receiver
            strike = self._rng.choice([self.depart, self.depart, self.restart, self.freeze])
            self._network.clock.after(0, lambda: host in self._staying() and strike(host))

    def _later(self, mend: Callable[[], None]) -> None:
        rounds = _LONGEST_FAULT_ROUNDS * self._rng.random()
        self._network.clock.after(rounds * self._network.settings.pace.period_s, mend)

    def _heal(self) -> None:
        self._note("all cuts heal")
        self._network.heal()

    def _thaw(self, host: Host) -> None:
        if host.state == "frozen":
            self._note(f"{host.address} thaws")
            self._network.thaw(host)

    def _set_conditions(self, conditions: Conditions) -> None:
        if conditions != self._network.conditions:
            self._note(f"the links have {conditions}")
            self._network.conditions = conditions

    def _staying(self) -> list[Host]:
        return [host for host in self._network.hosts if host not in self._leaving]

    def _victim(self) -> Host:
        return self._rng.choice(self._staying())

    def _sides(self) -> tuple[list[Host], list[Host]]:
        hosts = self._network.hosts
        self._rng.shuffle(hosts)
        size = self._rng.randint(1, len(hosts) - 1)
        return hosts[:size], hosts[size:]


def _names(hosts: list[Host]) -> str:
    return ", ".join(host.address for host in hosts)
