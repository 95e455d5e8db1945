"""A small cluster on the virtual clock, judged against a plain KDE of its pooled rows."""

from dataclasses import replace

import numpy as np

from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStreams
from dkde_node._simulator.data import streams_of, summary_in
from dkde_node._simulator.network import Network
from dkde_node._simulator.schedules.audit import Audit

SEED = "node1:7420"
SMALL = ProtocolSettings(message_kernels=32, stored_kernels=64)

_PLACING = "address", "advertise", "is_behind_nat", "is_first_release"
_BANDWIDTH = 0.7
_GRID = np.linspace(-12, 12, 241)


def _density(weights, means, variances):
    variances = variances + _BANDWIDTH**2
    bells = np.exp(-((_GRID[:, None] - means) ** 2) / (2 * variances)) / np.sqrt(variances)
    return bells @ weights / (bells @ weights).sum()


def estimate_of(host):
    return host.node.rounds.estimate


def round_of(host):
    return host.node.rounds.round


def count_of(host, name="default"):
    return summary_in(estimate_of(host).streams, name).count


def ways_in(cluster):
    return {round_of(host).way for host in cluster.hosts}


def peers_of(host):
    return {peer.address for peer in host.node.membership.view.peers.values()}


class Cluster(Network):
    """Each node's rows lie around a centre of their own, so a node that is missed shows."""

    def __init__(self, nodes=0, random_seed=0, audit=True, **settings):
        super().__init__(random_seed, replace(SMALL, **settings))
        self._draws = np.random.default_rng(random_seed)
        self._rows = {}  # by the streams that hold them
        self.audit = Audit(self) if audit else None
        for _ in range(nodes):
            self.start()
            self.run_for(self.settings.cycle_s / nodes)

    @classmethod
    def settled(cls, nodes=5, **settings):
        cluster = cls(nodes, **settings)
        assert cluster.agrees_within(rounds=3)
        return cluster

    def start(self, seeds=(SEED,), *, rows=60, **options):
        """Options are settings, or those of `Network.add`."""
        placing = {name: options.pop(name) for name in _PLACING if name in options}
        own = replace(self.settings, **options)
        values = self._draws.normal(len(self._rows) * 4.7 % 12 - 6, 1, rows)
        streams = streams_of(values, own)
        self._rows[streams] = values
        return self.add(streams, seeds, settings=own, **placing)

    def feed(self, host, rows=10):
        """More rows in its one stream; any other stream stays the very same."""
        values = np.concatenate([self._rows[host.data], self._draws.normal(0, 1, rows)])
        self._replace(host, streams_of(values, host.node.settings), values)

    def set_stream(self, host, name, values):
        self._replace(host, streams_of(values, host.node.settings, name), self._rows[host.data])

    def _replace(self, host, streams, values):
        host.data = SharedStreams([*host.data.all, *streams.all])
        self._rows[host.data] = values

    def warnings_of(self, host):
        return host.node.warnings(self.now)

    def run_rounds(self, rounds):
        self.run_for(rounds * self.settings.pace.period_s)

    def run_to_age(self, host, fraction):
        """On to the next time that the host's round is this far through its gossip."""
        current = round_of(host)
        time = current.started_at + fraction * current.pace.length_s
        self.clock.run_to(time if time > self.now else time + current.pace.period_s)

    def kl(self, host, among=None):
        """From the KDE of these hosts' rows to the host's estimate, by quadrature."""
        rows = self._pooled(among or self.hosts)
        kernels = summary_in(estimate_of(host).streams).kernels
        p = _density(np.ones(len(rows)), rows, np.zeros(len(rows)))
        q = _density(kernels.weights, kernels.means[:, 0], kernels.covariances[:, 0, 0])
        return float(p @ np.log(p / q))

    def serves(self, host, among=None):
        """Whether its estimate is that of exactly these hosts, by default all."""
        among, estimate = among or self.hosts, estimate_of(host)
        return (
            estimate is not None
            and estimate.converged
            and estimate.nodes == len(among)
            and abs(count_of(host) / len(self._pooled(among)) - 1) < 0.01
            and self.kl(host, among) < 1e-3
        )

    def agrees(self, among=None):
        return all(self.serves(host, among) for host in among or self.hosts)

    def agrees_within(self, rounds, among=None):
        return self.run_until(lambda: self.agrees(among), rounds * self.settings.pace.period_s)

    def always(self, condition, rounds):
        """Whether the condition holds after every message, and every cycle, of that many rounds."""
        verdicts = []
        self.observers.append(lambda _: verdicts.append(condition()))
        broke = self.run_until(lambda: not condition(), rounds * self.settings.pace.period_s)
        self.observers.pop()
        return not broke and all(verdicts)

    def record(self, kind):
        """A list that fills with the deliveries of this kind of message."""
        seen = []
        self.observers.append(lambda d: seen.append(d) if isinstance(d.message, kind) else None)
        return seen

    def _pooled(self, hosts):
        return np.concatenate([self._rows[host.data] for host in hosts])
