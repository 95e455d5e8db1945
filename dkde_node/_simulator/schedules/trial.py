"""One schedule from start to end: a cluster forms, faults strike it, they stop, and it recovers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from dkde_node._density.kernels.sets import Kernels
from dkde_node._protocol.messages import Greeted
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStreams
from dkde_node._simulator.data import kernels_in
from dkde_node._simulator.host import Host
from dkde_node._simulator.network import Delivery, Network
from dkde_node._simulator.schedules.audit import Audit, BrokenInvariantError, ghosts
from dkde_node._simulator.schedules.faults import SEED, Saboteur
from dkde_node._simulator.topologies import part_sizes

RECOVERY_ROUNDS = 4

_ROUND_CYCLES = 12
_GHOST_CYCLES = 50  # a view forgets after forty
_TOLERANCE = 0.02  # of the count, and in standard deviations of the mean and the spread


@dataclass(frozen=True, slots=True)
class Verdict:
    recovery_rounds: float
    balanced: int  # how often the weight was found to be kept exactly


class Trial:
    def __init__(self, random_seed: int, say: Callable[[str], object] = lambda line: None) -> None:
        self._rng = rng = Random(random_seed)
        self._say = say
        settings = ProtocolSettings(
            round_cycles=_ROUND_CYCLES,
            round_interval_s=rng.choice([None, None, None, 8.0]),
            view_size=rng.choice([4, 30]),
            neighbours_only=rng.random() < 0.1,
            merge_cost=rng.choice(["balanced", "closest"]),
        )
        self.network = Network(random_seed, settings)
        self._audit = Audit(self.network)
        self._faults = Saboteur(self.network, rng, rng.random() < 0.2, self._note)
        self._acquainted: set[tuple[Host, Host]] = set()
        self.network.observers.append(self._remember_meeting)

    def run(self) -> Verdict:
        """Raises `BrokenInvariantError`, or whatever the protocol itself raises."""
        self._say(str(self.network.settings))
        self._form()
        self._strike()
        period_s = max(host.node.rounds.round.pace.period_s for host in self.network.hosts)
        self._faults.end()
        self._keep_a_way_back()
        return Verdict(self._recover(period_s), self._audit.balanced)

    def _form(self) -> None:
        rng, length_s = self._rng, self.network.settings.pace.length_s
        addresses = [SEED] + [None] * rng.randint(1, 4)
        rng.shuffle(addresses)
        spread_s = rng.choice([0.02, 0.3]) * length_s
        for address in addresses:
            self._faults.join(address)
            self.network.run_for(rng.random() * spread_s)
        self.network.run_for(rng.random() * length_s)

    def _strike(self) -> None:
        rng, network = self._rng, self.network
        span_s = rng.uniform(0.5, 3) * network.settings.pace.period_s
        if rng.random() < 0.3:
            self._faults.lose_seed()
        for _ in range(rng.randint(1, 8)):
            network.clock.after(rng.random() * span_s, self._faults.any)
        if rng.random() < 0.25:
            self._note("constant churn begins")
            for _ in range(math.ceil(span_s / (3 * network.settings.cycle_s))):
                network.clock.after(rng.random() * span_s, self._faults.churn)
        network.run_for(span_s)

    def _keep_a_way_back(self) -> None:
        """Nodes that have met must find each other again. Strangers can only meet at the seed."""
        hosts = [host for host in self.network.hosts if not host.node.leaving]
        if any(host.address == SEED for host in hosts):
            return
        met = self._acquainted
        links = [[i for i, b in enumerate(hosts) if {(a, b), (b, a)} & met] for a in hosts]
        if len(part_sizes(links)) > 1 or self.network.settings.neighbours_only:
            self.network.run_until(lambda: len(self.network.hosts) == len(hosts), within_s=60)
            self._faults.join(SEED)

    def _recover(self, period_s: float) -> float:
        network, calm_at = self.network, self.network.now
        self._note("the faults have stopped")
        period_s = max(period_s, *(host.node.settings.pace.period_s for host in network.hosts))
        if not network.run_until(lambda: not self._astray(calm_at), RECOVERY_ROUNDS * period_s):
            fault = self._astray(calm_at)
            raise BrokenInvariantError(f"no recovery in {RECOVERY_ROUNDS} rounds: {fault}")
        rounds = (network.now - calm_at) / period_s
        self._note("all nodes serve the pooled data")
        if not network.settings.neighbours_only:  # fixed links outlast any silence
            forgotten_at = calm_at + period_s + _GHOST_CYCLES * network.settings.cycle_s
            if not network.run_until(lambda: not ghosts(network), forgotten_at - network.now):
                raise BrokenInvariantError(f"a ghost stays: {ghosts(network)[0]}")
        return rounds

    def _astray(self, calm_at: float) -> str | None:
        """How some node's estimate differs from the pooled data. Merging keeps these moments."""
        hosts = self.network.hosts
        for host in hosts:
            estimate = host.node.rounds.estimate
            if estimate is None or not estimate.converged:
                return f"{host.address} has no converged estimate"
            if estimate.finished_at < calm_at + host.node.rounds.round.pace.length_s:
                return f"{host.address} has no estimate from after the faults"
            if estimate.nodes != len(hosts):
                return f"{host.address} counts {estimate.nodes} of {len(hosts)} nodes"
        count, mean, spread = _moments([host.data for host in hosts])
        for host in hosts:
            assert host.node.rounds.estimate is not None
            found = _moments([host.node.rounds.estimate.streams])
            errors = found[0] / count - 1, (found[1] - mean) / spread, found[2] / spread - 1
            if max(map(abs, errors)) > _TOLERANCE:
                return (
                    f"{host.address} has count, mean and spread {found}, not {count, mean, spread}"
                )
        return None

    def _remember_meeting(self, delivery: Delivery) -> None:
        if isinstance(delivery.message, Greeted):
            self._acquainted.add((delivery.sender, delivery.receiver))

    def _note(self, event: str) -> None:
        self._say(f"{self.network.now:7.3f} s  {event}")


def _moments(parts: list[object]) -> tuple[float, float, float]:
    held = [kernels_in(part) for part in parts if isinstance(part, SharedStreams)]
    kernels = Kernels.union([part for part in held if part is not None])
    mean, covariance = kernels.moments()
    return kernels.weight, float(mean[0]), math.sqrt(covariance[0, 0])
