"""Theorem 1: how fast the kernels' weights even out, with partners from real peer sampling.

Nothing is arranged for the nodes. They all start from one seed, spend a round finding each other,
and are measured in the second. Then half of them die at once.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dkde_node._experiments.report import Cell, Options, Report
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import Streams
from dkde_node._simulator.data import kernels_in, streams_of
from dkde_node._simulator.drawing import by_cycle
from dkde_node._simulator.host import Host
from dkde_node._simulator.network import Network
from dkde_node._simulator.startup import start_hosts
from dkde_node._simulator.topologies import Peers, part_sizes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

THEORY = 1 / (2 * math.sqrt(math.e))

_SIZES = (100, 1000)
_VALUES = 64  # node i holds the value i mod 64: copies fuse, and nothing is ever merged
_ROUND_CYCLES = 16
_MEASURED_CYCLES = 12
_CYCLES_AFTER_DEATHS = 5
_CYCLES = _ROUND_CYCLES + _MEASURED_CYCLES + _CYCLES_AFTER_DEATHS


class _Trial:
    def __init__(self, nodes: int, random_seed: int) -> None:
        self.nodes = nodes
        self.variances: list[float] = []
        self.in_degrees = np.zeros(0, dtype=np.intp)
        self.connected: list[float] = []  # the largest group's share of the survivors, by cycle
        self._rng = np.random.default_rng(random_seed)
        self._network = Network(random_seed, ProtocolSettings(round_cycles=_ROUND_CYCLES))

    def cycles(self) -> Iterator[None]:
        """Run, and yield after each cycle."""
        network, cycle_s = self._network, self._network.settings.cycle_s
        seed = network.add(Streams())
        hosts = [
            seed,
            *start_hosts(network, [Streams()] * (self.nodes - 1), self._rng, [seed.address]),
        ]
        held = [streams_of([number % _VALUES]) for number in range(self.nodes)]
        self.variances.append(_variance(held))
        for host, streams in zip(hosts, held, strict=True):
            host.data = streams  # counts from the second round
        for _ in range(_ROUND_CYCLES - 1):
            network.run_for(cycle_s)
            yield
        for _ in range(_MEASURED_CYCLES):
            network.run_for(cycle_s)
            held = [host.node.estimation.ledger.mass.streams for host in hosts]
            self.variances.append(_variance(held))
            yield
        self.in_degrees = np.bincount(np.concatenate(_views(hosts)), minlength=self.nodes)
        for number in self._rng.permutation(self.nodes)[: self.nodes // 2]:
            network.crash(hosts[number])
        for cycle in range(_CYCLES_AFTER_DEATHS + 1):
            network.run_for(cycle_s if cycle else 0)
            self.connected.append(part_sizes(_views(network.hosts)).max() / len(network.hosts))
            yield

    @property
    def factor(self) -> float:
        """The geometric mean of the cycles' factors."""
        return float((self.variances[-1] / self.variances[0]) ** (1 / _MEASURED_CYCLES))


def convergence(options: Options) -> Report:
    sizes = (options.nodes,) if options.nodes else _SIZES
    trials = [_Trial(nodes, options.random_seed) for nodes in sizes]
    done = 0
    for trial in trials:
        for _ in trial.cycles():
            done += trial.nodes
            options.progress(done / (sum(sizes) * _CYCLES))
    rows: list[dict[str, Cell]] = [
        {
            "nodes": trial.nodes,
            "factor": trial.factor,
            "in_degree_mean": float(trial.in_degrees.mean()),
            "in_degree_sd": float(trial.in_degrees.std()),
            "in_degree_least": int(trial.in_degrees.min()),
            "in_degree_most": int(trial.in_degrees.max()),
            "connected_after_half_die": float(min(trial.connected)),
        }
        for trial in trials
    ]
    last = trials[-1]
    return Report(
        "The variance of the kernel weights across nodes, by cycle",
        {
            "view_size": ProtocolSettings().view_size,
            "warm_up_cycles": _ROUND_CYCLES,
            "measured_cycles": _MEASURED_CYCLES,
            "distinct_values": _VALUES,
        },
        rows,
        partial(_draw, trials),
        [
            f"At {last.nodes:,} nodes the variance falls by {last.factor:.3f} a cycle; the paper's "
            f"theorem says {THEORY:.3f}.",
            f"After half of them die at once, {min(last.connected):.1%} of the rest can all reach "
            "each other through their views.",
        ],
        {"factor": last.factor, "theory": THEORY},
    )


def _variance(held: list[Streams]) -> float:
    """Of each value's weight across the nodes, summed over the values."""
    weights = np.zeros((len(held), _VALUES))
    for row, streams in zip(weights, held, strict=True):
        if kernels := kernels_in(streams):
            row[np.rint(kernels.means[:, 0]).astype(int)] = kernels.weights / kernels.weight
    return float(weights.var(axis=0).sum())


def _views(hosts: list[Host]) -> Peers:
    """Each host's peers among these hosts."""
    numbers = {host.node.identity.id: number for number, host in enumerate(hosts)}
    views = (host.node.membership.view.peers for host in hosts)
    return [[numbers[peer] for peer in view if peer in numbers] for view in views]


def _draw(trials: list[_Trial], figure: Figure) -> None:
    decay, degrees = figure.subplots(1, 2)
    for trial in trials:
        label = f"{trial.nodes:,} nodes"
        decay.semilogy(trial.variances, "o", fillstyle="none", label=f"{label}: {trial.factor:.3f}")
        degrees.plot(
            np.bincount(trial.in_degrees) / trial.nodes, drawstyle="steps-mid", label=label
        )
    decay.plot(THEORY ** np.arange(_MEASURED_CYCLES + 1), "k", lw=1, label=f"theory: {THEORY:.3f}")
    decay.set_ylabel("variance of the weights")
    decay.legend(title="factor a cycle")
    by_cycle(decay)
    degrees.set(xlabel="views that hold a node", ylabel="share of the nodes")
    degrees.legend()
