"""Run one round of a scenario, and measure the nodes after every cycle.

>>> shards = [Dataset.of([float(node), node + 0.5]) for node in range(16)]
>>> simulation = Simulation(Scenario(nodes=16, cycles=20), shards)
>>> *_, last = (simulation.measured_step() for _ in range(20))
>>> last.kl_mean < 1e-6, last.counted_least, last.counted_most
(True, 16, 16)

`Cycle.bytes` counts the bodies of requests and replies, as a daemon's counters do, and
`simulation.reference.kl(kernels)` measures other kernels, such as a daemon's, in the same way.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from dkde_node._density.kernels.sets import Kernels
from dkde_node._protocol.rounds.estimate import Estimate
from dkde_node._protocol.streams import SharedStreams
from dkde_node._simulator.data import Dataset, kernels_in, streams_of
from dkde_node._simulator.host import Host
from dkde_node._simulator.network import Network
from dkde_node._simulator.reference import Reference
from dkde_node._simulator.scenario import Faults, Scenario
from dkde_node._simulator.startup import introduce, start_hosts


@dataclass(frozen=True, slots=True)
class Cycle:
    """The running round after one cycle. A figure is None if no live node holds any data."""

    cycle: int
    nodes: int  # alive
    kl_mean: float | None
    kl_var: float | None
    kl_median: float | None
    kl_max: float | None
    bytes: int  # sent by all nodes in this cycle
    bytes_per_node: float
    converged: float  # the share of the live nodes that would report `converged`
    counted_least: int | None  # the least and the most nodes that any node counts
    counted_most: int | None


@dataclass(frozen=True, slots=True)
class Outcome:
    cycles: list[Cycle]
    reference: Reference


class Simulation:
    """A cluster at the start of its round. `shards` holds each node's rows."""

    def __init__(self, scenario: Scenario, shards: list[Dataset]) -> None:
        pooled = Dataset.pooled(shards)
        scenario.check_size(len(pooled), pooled.columns, len(set(pooled.labels) - {None}))
        self._scenario = scenario
        self._sizes = [len(shard) for shard in shards]
        self._rng = np.random.default_rng(scenario.random_seed)
        peers, settings = scenario.peers(self._rng), scenario.settings
        self.reference = Reference(pooled, scenario.bandwidth, scenario.random_seed)
        self.network = Network(scenario.random_seed, settings)
        self.network.conditions = scenario.conditions
        data = [streams_of(shard, settings) for shard in shards]
        self._hosts = start_hosts(self.network, data, self._rng)
        introduce(self.network, self._hosts, peers)
        self._measuring_order = self._rng.permutation(len(shards)).tolist()
        self._troubled = self._rng.permutation(len(shards)).tolist()
        self._cycle = 0
        if scenario.mixing != "gossip":
            self._warm_up(data)

    def _warm_up(self, data: list[SharedStreams]) -> None:
        """A tree is elected in the round before. Then all data changes, so that all of it moves."""
        self._set_links(self._scenario.faults)
        for host, own in zip(self._hosts, data, strict=True):
            host.data = own.scaled(1.0)
        self.network.clock.run_to(min(host.node.rounds.round.ends_at for host in self._hosts))

    def step(self) -> None:
        """One cycle, with the faults that come before it."""
        self._cycle += 1
        self._set_links(self._scenario.faults)
        self._strike(self._scenario.faults)
        self.network.run_for(self.network.settings.cycle_s)

    def measured_step(self) -> Cycle:
        before = self.network.bytes_sent
        self.step()
        sent = self.network.bytes_sent - before
        kl = np.array([self.reference.kl(kernels) for kernels in self.held_kernels()])
        alive = self.network.hosts
        estimates = [e for host in alive if (e := self._running(host))]
        counts = [estimate.nodes for estimate in estimates]
        mean, variance, median, most = (
            float(statistic(kl)) if len(kl) else None
            for statistic in (np.mean, np.var, np.median, np.max)
        )
        return Cycle(
            cycle=self._cycle,
            nodes=len(alive),
            kl_mean=mean,
            kl_var=variance,
            kl_median=median,
            kl_max=most,
            bytes=sent,
            bytes_per_node=sent / max(len(alive), 1),
            converged=sum(estimate.converged for estimate in estimates) / max(len(alive), 1),
            counted_least=min(counts, default=None),
            counted_most=max(counts, default=None),
        )

    def held_kernels(self) -> list[Kernels]:
        """The running estimates of a random sample of the live nodes that hold data."""
        hosts = (self._hosts[number] for number in self._measuring_order)
        alive = [host for host in hosts if host.state == "up"]
        held = (kernels_in(self._held_by(host)) for host in alive)
        return list(islice(filter(None, held), self._scenario.measured_nodes))

    def _held_by(self, host: Host) -> SharedStreams:
        rounds = host.node.rounds
        running = None if rounds.round.way.gossips else self._running(host)
        return rounds.ledger.mass.streams if running is None else running.streams

    def _running(self, host: Host) -> Estimate | None:
        """Until a gathered round's result comes, a node has only its own rows of that round."""
        rounds = host.node.rounds
        number, last = rounds.round.number, rounds.last
        result = last if last is not None and last.round == number else None
        return Estimate.live(number, rounds.round.way, rounds.ledger.mass, result, self.network.now)

    def surviving_rows(self) -> Dataset:
        alive = np.array([host.state == "up" for host in self._hosts])
        return self.reference.rows[alive.repeat(self._sizes)]

    def _set_links(self, faults: Faults) -> None:
        network, hosts = self.network, self._hosts
        network.heal()
        deaf = round(faults.one_way * len(hosts))
        troubled = self._troubled[: deaf + round(faults.firewalled * len(hosts))]
        network.cut(hosts, (hosts[number] for number in troubled[:deaf]))
        network.cut(hosts, (hosts[number] for number in troubled[deaf:]), replies_pass=True)
        if faults.partition and faults.partition[0] <= self._cycle <= faults.partition[1]:
            network.partition(hosts[: len(hosts) // 2], hosts[len(hosts) // 2 :])

    def _strike(self, faults: Faults) -> None:
        for number, host in enumerate(self._hosts):
            self._hosts[number] = self._struck(host, faults) if host.state == "up" else host

    def _struck(self, host: Host, faults: Faults) -> Host:
        luck = self._rng.random()
        if luck < faults.crash:
            self.network.crash(host)
        elif luck < faults.crash + faults.leave:
            self.network.leave(host)
        elif luck < faults.crash + faults.leave + faults.churn:
            return self.network.restart(host)
        return host
