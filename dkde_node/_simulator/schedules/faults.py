"""What can go wrong in a schedule. Each fault picks its own victims, and says what it did."""

from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Any

from dkde_node._model.definition import Definition
from dkde_node._model.names import Label
from dkde_node._protocol.messages import Exchange, Fetch, Greeting, HandOver, Knock
from dkde_node._protocol.node import Node
from dkde_node._simulator.data import streams_of
from dkde_node._simulator.host import Host
from dkde_node._simulator.links import Conditions
from dkde_node._simulator.network import Delivery, Network
from dkde_node._simulator.schedules.site import ONE_COLUMN, Site

SEED = "seed:7420"

MAIN_LABEL = "main"
_LIGHT = 1e-4  # the weight of a flood's row
_LONGEST_LEAVE_S = 10.0  # then a process is killed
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
        self._visitors: list[Host] = []  # they go when the faults end
        self.has_slowed = False
        self._has_aside = rng.random() < 0.3
        self._labelled = rng.random() < 0.5
        self._has_ended = False
        self._moves = 0
        self._ambushed: type | None = None  # the kind of request whose next receiver is struck
        network.observers.append(self._spring_ambush)

    def any(self) -> None:
        of_processes = self.join, self.churn, self.depart, self.restart, self.restart, self.replace
        of_time = self.freeze, self.freeze, self.ambush, self.ambush, self.arrive_from_the_future
        of_links = self.partition, self.partition, self.cut_one_way, self.spoil, self.spoil
        of_users = self.redefine, self.withdraw_floor, self.feed, self.flood_labels, self.slow_down
        of_ways = self.join_behind_nat, self.join_otherwise, self.host_first_release, self.starve
        faults: list[Callable[[], object]] = [*of_processes, *of_time, *of_links, *of_users]
        faults += [*of_ways, *[self.feed_aside] * (3 * self._has_aside)]
        self._rng.choice(faults)()

    def end(self) -> None:
        self._ambushed, self._has_ended = None, True
        self._heal()
        self._set_conditions(Conditions())
        for host in self._network.hosts:
            self._thaw(host)
        for host in self._visitors:
            self._send_away(host)

    # Processes

    def join(
        self, address: str | None = None, *, is_behind_nat: bool = False, **set_to: Any
    ) -> Host:
        """A new node with data, caps and perhaps a pace of its own."""
        rng, common = self._rng, self._network.settings
        settings = replace(
            common,
            message_kernels=rng.randint(1, 5),
            stored_kernels=rng.randint(3, 8),
            round_cycles=common.round_cycles + self._mixed_paces * rng.choice([0, 0, 4]),
            cycle_s=common.cycle_s * (rng.choice([1, 1, 0.5]) if self._mixed_paces else 1),
            **set_to,
        )
        site = Site(settings, self._network.clock)
        rows = self._fill(site, None)
        host = self._network.add(
            site, [SEED], settings=settings, address=address, is_behind_nat=is_behind_nat
        )
        self._note(f"{host.address} starts with {rows} rows")
        if self._has_aside and rng.random() < 0.7:
            self.feed_aside(host)
        return host

    def churn(self) -> None:
        self._rng.choice([self.depart, self.depart, self.restart, self.replace])()
        if len(self._staying()) < self._rng.randint(3, 6):
            self.join()

    def depart(self, host: Host | None = None) -> None:
        if len(self._staying()) <= _FEWEST_NODES:
            return
        self._send_away(host or self._victim())

    def _send_away(self, host: Host) -> None:
        if host.state == "down" or host in self._leaving:
            return
        if self._rng.random() < 0.5:
            self._note(f"{host.address} crashes")
            self._network.crash(host)
        else:
            self._note(f"{host.address} leaves")
            self._leaving.add(host)
            self._network.leave(host)
            self._network.clock.after(_LONGEST_LEAVE_S, lambda: self._network.crash(host))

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
        self._ambushed = self._rng.choice(
            [Greeting, Exchange, Exchange, Knock, HandOver, HandOver, Fetch]
        )

    def arrive_from_the_future(self) -> None:
        """A node that has run alone for longer than the cluster."""
        host = self.join()
        current = host.node.rounds.round
        newest = max(other.node.rounds.round.number for other in self._network.hosts)
        current.number = newest + self._rng.choice([0, 1, 2, 1000])
        current.started_at -= self._rng.random() * current.pace.length_s
        self._note(f"{host.address} is in round {current.number}")

    # Ways to mix

    def join_behind_nat(self) -> None:
        is_declared = self._rng.random() < 0.5
        host = self.join(is_behind_nat=True, dials_out=is_declared)
        self._note(f"{host.address} is behind NAT, {'and says so' if is_declared else 'unawares'}")
        if self._rng.random() < 0.5:
            self._visit(host)

    def join_otherwise(self) -> None:
        mixing = self._rng.choice(["auto", "gossip", "gather"])
        host = self.join(mixing=mixing)
        self._note(f"{host.address} is set to {mixing}")
        if self._rng.random() < 0.5:
            self._visit(host)

    def host_first_release(self) -> None:
        site = Site(self._network.settings, self._network.clock)
        self._fill(site, None)
        host = self._network.add(site, [SEED], is_first_release=True)
        self._note(f"{host.address} visits, of release 0.1.0")
        self._visit(host)

    def starve(self) -> None:
        """A node gets the processor only now and then."""
        host, network = self._victim(), self._network
        self._note(f"{host.address} starves")
        at_s = 0.0
        for _ in range(self._rng.randint(2, 8)):
            network.clock.after(at_s, lambda: None if self._has_ended else network.freeze(host))
            at_s += self._rng.uniform(0.1, 0.5) * network.settings.pace.length_s
            network.clock.after(at_s, lambda: network.thaw(host))
            at_s += self._rng.random() * network.settings.cycle_s

    def _visit(self, host: Host) -> None:
        self._visitors.append(host)
        self._later(lambda: self._send_away(host))

    # Users

    def feed_aside(self, host: Host | None = None) -> None:
        host = host or self._victim()
        rows = [self._rng.gauss(0, 1) for _ in range(self._rng.randint(1, 3))]
        self._note(f"{host.address} has {len(rows)} rows aside")
        site_of(host).aside = streams_of(rows, name="aside")

    def redefine(self) -> None:
        """A window or a floor comes, changes or goes, by a call to one node."""
        choose = self._rng.choice
        self._define(self._victim(), choose([None, 0.5, 2.0]), choose([None, None, 3, 8]))

    def withdraw_floor(self) -> None:
        """Rows are taken under a floor that then goes, which chance alone would seldom bring."""
        host = self._victim()
        self._define(host, None, self._rng.choice([3, 8]))

        def feed_and_withdraw() -> None:
            if host in self._staying() and not self._has_ended:
                for other in self._staying():
                    self.feed(other)
                self._define(host, None, None)

        self._network.clock.after(4 * self._network.settings.cycle_s, feed_and_withdraw)

    def feed(self, host: Host | None = None) -> None:
        host = host or self._victim()
        self._note(f"{host.address} takes {self._fill(site_of(host), host.node)} more rows")

    def flood_labels(self) -> None:
        """Light rows under labels that sort first. Each node is within the limit, but not both."""
        rng = self._rng
        for host in self._victim(), rng.choice([self._victim, self.join])():
            count = rng.randint(1, 2 * self._network.settings.capacity.labels)
            labels: list[Label] = [f"/{rng.getrandbits(16)}" for _ in range(count)]
            self._note(f"{host.address} takes {count} new labels")
            site_of(host).feed([rng.gauss(0, 1) for _ in labels], labels, _LIGHT, host.node)

    def slow_down(self) -> None:
        """A node with a far slower pace visits."""
        common = self._network.settings
        slow = self._rng.choice(
            [
                replace(common, round_interval_s=7200),
                replace(common, cycle_s=100, round_interval_s=None),
            ]
        )
        site = Site(slow, self._network.clock)
        self._fill(site, None)
        host = self._network.add(site, [SEED], settings=slow)
        self._note(f"{host.address} visits, with {slow.pace}")
        self._visit(host)
        self.has_slowed = True

    def _define(self, host: Host, window_s: float | None, floor: float | None) -> None:
        self._note(f"{host.address} defines a window of {window_s} and a floor of {floor}")
        columns = ONE_COLUMN.definition().columns
        site_of(host).define(Definition(columns, "auto", window_s, floor), host.node)
        self._network.announce(host, site_of(host).stream.declaration)

    def _fill(self, site: Site, node: Node | None) -> int:
        rng = self._rng
        centre, count = rng.uniform(-5, 5), rng.randint(1, 20)
        labels: list[Label] | None = [MAIN_LABEL] * count if self._labelled else None
        site.feed([rng.gauss(centre, 1) for _ in range(count)], labels, 1.0, node)
        return count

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
        return [
            h for h in self._network.hosts if h not in self._leaving and h not in self._visitors
        ]

    def _victim(self) -> Host:
        return self._rng.choice(self._staying())

    def _sides(self) -> tuple[list[Host], list[Host]]:
        hosts = self._network.hosts
        self._rng.shuffle(hosts)
        size = self._rng.randint(1, len(hosts) - 1)
        return hosts[:size], hosts[size:]


def site_of(host: Host) -> Site:
    assert isinstance(host.data, Site)
    return host.data


def _names(hosts: list[Host]) -> str:
    return ", ".join(host.address for host in hosts)
