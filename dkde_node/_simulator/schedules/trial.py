"""One schedule from start to end: a cluster forms, faults strike it, they stop, and it recovers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from dkde_node._density.kernels.sets import Kernels
from dkde_node._protocol.fitting import Capacity
from dkde_node._protocol.messages import Greeted, Greeting
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._simulator.data import kernels_in, summaries_in
from dkde_node._simulator.host import Host
from dkde_node._simulator.network import Delivery, Network
from dkde_node._simulator.schedules.audit import Audit, ghosts
from dkde_node._simulator.schedules.breach import BrokenInvariantError
from dkde_node._simulator.schedules.faults import MAIN_LABEL, SEED, Saboteur, site_of
from dkde_node._simulator.schedules.site import Site
from dkde_node._simulator.topologies import part_sizes

RECOVERY_ROUNDS = 4

_ROUND_CYCLES = 12
_GHOST_CYCLES = 50  # a view forgets after forty
_TOLERANCE = 0.02  # of the count, and in standard deviations of the mean and the spread


@dataclass(frozen=True, slots=True)
class Verdict:
    recovery_rounds: float
    balanced: int  # how often the weight was found to be kept exactly
    gossiped: int  # the converged results whose counts were checked
    gathered: int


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
            mixing=rng.choice(["auto", "auto", "gather", "gather", "gossip"]),
            silence=rng.random() < 0.8,
            capacity=Capacity(labels=3),
        )
        self.network = Network(random_seed, settings)
        self._audit = Audit(self.network)
        self._faults = Saboteur(self.network, rng, rng.random() < 0.2, self._note)
        self._acquainted: set[tuple[Host, Host]] = set()
        self._shares: dict[Site, SharedStream] = {}
        self._shares_changed_at = 0.0
        self.network.observers += [self._remember_meeting, self._keep_up]

    def run(self) -> Verdict:
        """Raises `BrokenInvariantError`, or whatever the protocol itself raises."""
        self._say(str(self.network.settings))
        self._form()
        self._strike()
        paces = (host.node.rounds.round.pace.period_s for host in self.network.hosts)
        period_s = max(min(period_s, self._usual_period_s()) for period_s in paces)
        self._faults.end()
        self._keep_a_way_back()
        rounds, audit = self._recover(period_s), self._audit
        return Verdict(rounds, audit.balanced, audit.counts.gossiped, audit.counts.gathered)

    def _usual_period_s(self) -> float:
        """The longest that any node but a visitor can be set to."""
        settings = self.network.settings
        return max(settings.pace.period_s, (_ROUND_CYCLES + 4) * settings.cycle_s)

    def _form(self) -> None:
        rng, length_s = self._rng, self.network.settings.pace.length_s
        addresses = [SEED] + [None] * rng.randint(1, 4)
        rng.shuffle(addresses)
        spread_s = rng.choice([0.02, 0.3]) * length_s
        for address in addresses:
            self._faults.join(address)
            self.network.run_for(rng.random() * spread_s)
        self.network.run_for(rng.random() * length_s)
        if self.network.settings.silence and rng.random() < 0.4:  # until no kernel moves any more
            self.network.run_for(6 * self.network.settings.pace.period_s)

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
        needs_hub = self.network.settings.neighbours_only or any(h.is_behind_nat for h in hosts)
        if len(part_sizes(links)) > 1 or needs_hub:
            self.network.run_until(lambda: len(self.network.hosts) == len(hosts), within_s=60)
            self._faults.join(SEED)

    def _recover(self, period_s: float) -> float:
        network, calm_at = self.network, self.network.now
        self._note("the faults have stopped")
        staying = (host.node for host in network.hosts if not host.node.leaving)
        period_s = max(period_s, *(node.settings.pace.period_s for node in staying))
        lapse_s = max(2 * period_s, 32 * network.settings.cycle_s) * self._faults.has_slowed

        def is_over() -> bool:
            """The time to recover counts from the last change that a definition made to a share."""
            since = max(calm_at + lapse_s, self._shares_changed_at)
            return network.now >= since + RECOVERY_ROUNDS * period_s or not self._astray(calm_at)

        network.run_until(is_over, lapse_s + 3 * RECOVERY_ROUNDS * period_s)
        if fault := self._astray(calm_at):
            raise BrokenInvariantError(f"no recovery in {RECOVERY_ROUNDS} rounds: {fault}")
        rounds = (network.now - calm_at) / period_s
        self._note("all nodes serve the pooled data")
        if not network.settings.neighbours_only:  # fixed links outlast any silence
            forgotten_at = calm_at + lapse_s + period_s + _GHOST_CYCLES * network.settings.cycle_s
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
            # A round gossips to its end, but may be gathered after three tenths of it.
            took_s = host.node.rounds.round.pace.length_s * (0.3 if estimate.tally else 1)
            if estimate.finished_at < calm_at + took_s:
                return f"{host.address} has no estimate from after the faults"
            if estimate.nodes != len(hosts):
                return f"{host.address} counts {estimate.nodes} of {len(hosts)} nodes"
        newest = max(site_of(host).stream.revision for host in hosts)
        for host in hosts:
            stream = site_of(host).stream
            if stream.revision < newest and not stream.explicit:
                return f"{host.address} does not follow the newest definition"
            if host.node.rounds.round.pace.period_s > self._usual_period_s():
                return f"{host.address} keeps the pace of a node that has gone"
        pooled = _figures([site_of(host)() for host in hosts])
        count, main, _, spread = pooled
        for host in hosts:
            assert host.node.rounds.estimate is not None
            found = _figures([host.node.rounds.estimate.streams])
            scales = count, main, spread or 1, spread or 1
            if any(
                abs(ours - true) > _TOLERANCE * scale
                for ours, true, scale in zip(found, pooled, scales, strict=True)
            ):
                return (
                    f"{host.address} has count, main label, mean and spread {found}, not {pooled}"
                )
        return None

    def _keep_up(self, delivery: Delivery) -> None:
        """What a daemon's upkeep does. A definition is heard with mass, or with an estimate."""
        if isinstance(delivery.message, Greeting | Greeted):
            return
        site = site_of(delivery.receiver)
        site.keep_up(delivery.receiver.node)
        share = site.stream.shared
        if self._shares.setdefault(site, share) is not share:
            self._shares[site], self._shares_changed_at = share, self.network.now

    def _remember_meeting(self, delivery: Delivery) -> None:
        if isinstance(delivery.message, Greeted):
            self._acquainted.add((delivery.sender, delivery.receiver))

    def _note(self, event: str) -> None:
        self._say(f"{self.network.now:7.3f} s  {event}")


def _figures(parts: list[SharedStreams]) -> tuple[float, float, float, float]:
    """The count, that of the heavy label, the mean and the spread."""
    held = [kernels for part in parts if (kernels := kernels_in(part))]
    if not held:
        return 0.0, 0.0, 0.0, 0.0
    main = sum(s.count for part in parts if (s := summaries_in(part).get(MAIN_LABEL)))
    kernels = Kernels.union(held)
    mean, covariance = kernels.moments()
    return kernels.weight, main, float(mean[0]), math.sqrt(covariance[0, 0])
