"""Theorem 1, at any size: one round through real peer sampling, and then half the nodes die.

Merging blurs which node a kernel's weight came from. The census tokens are halved and added exactly
as kernel weights are, and never merge, so the variance is taken of theirs.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dkde_node._experiments.gossip.runs import on_five_gaussians, parameters_of
from dkde_node._experiments.report import Cell, ExperimentOptions, Report
from dkde_node._protocol.gossip.census import TOKENS, Census
from dkde_node._protocol.rounds.stakes import CONVERGED_BELOW
from dkde_node._simulator.drawing import by_cycle
from dkde_node._simulator.host import Host
from dkde_node._simulator.scenario import Scenario
from dkde_node._simulator.simulation import Simulation
from dkde_node._simulator.topologies import Peers, part_sizes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

THEORY = 1 / (2 * math.sqrt(math.e))

_SIZES = (100, 1000)
_CYCLES = 20
_CYCLES_AFTER_DEATHS = 3
_MEASURED_NODES = 200
_ROWS_EACH = 2  # so that even 100 nodes fill a message


class _Trial:
    def __init__(self, nodes: int, random_seed: int) -> None:
        self.scenario = Scenario(
            nodes, _CYCLES + _CYCLES_AFTER_DEATHS, random_seed, measured_nodes=_MEASURED_NODES
        )
        self.variances: list[float] = []
        self.imbalances: list[float] = []  # of the worst node, by cycle
        self.connected: list[float] = []  # the largest group's share of the survivors, by cycle

    def cycles(self) -> Iterator[None]:
        """Run, and yield after each cycle."""
        simulation = on_five_gaussians(self.scenario, run=0, columns=1, rows_each=_ROWS_EACH)
        hosts = simulation.network.hosts
        self._observe(hosts)
        for _ in range(_CYCLES - 1):
            simulation.step()
            self._observe(hosts)
            yield
        self.last = simulation.measured_step()
        self._observe(hosts)
        self.in_degrees = np.bincount(np.concatenate(_views(hosts)), minlength=len(hosts))
        yield from self._kill_half(simulation)

    @property
    def factor(self) -> float:
        """The geometric mean of the cycles' factors."""
        return float((self.variances[-1] / self.variances[0]) ** (1 / _CYCLES))

    def row(self) -> dict[str, Cell]:
        unmixed = np.flatnonzero(np.array(self.imbalances) >= CONVERGED_BELOW)
        return {
            "nodes": self.scenario.nodes,
            "factor": self.factor,
            "converged_at": int(unmixed.max(initial=0)) + 1,
            "kl_mean": self.last.kl_mean,
            "counted": f"{self.last.counted_least} to {self.last.counted_most}",
            "bytes_per_node": round(self.last.bytes_per_node),
            "in_degree": f"{self.in_degrees.min()} to {self.in_degrees.max()}",
            "in_degree_sd": float(self.in_degrees.std()),
            "connected": float(min(self.connected)),
        }

    def _observe(self, hosts: list[Host]) -> None:
        censuses = [host.node.rounds.ledger.mass.census for host in hosts]
        self.variances.append(_variance(censuses))
        self.imbalances.append(max(census.imbalance for census in censuses))

    def _kill_half(self, simulation: Simulation) -> Iterator[None]:
        network, rng = simulation.network, np.random.default_rng(self.scenario.random_seed + 1)
        hosts = network.hosts
        for number in rng.permutation(len(hosts))[: len(hosts) // 2]:
            network.crash(hosts[number])
        for cycle in range(_CYCLES_AFTER_DEATHS + 1):
            if cycle:
                simulation.step()
            self.connected.append(part_sizes(_views(network.hosts)).max() / len(network.hosts))
            yield


def convergence(options: ExperimentOptions) -> Report:
    sizes = (options.nodes,) if options.nodes else _SIZES
    trials = [_Trial(nodes, options.random_seed) for nodes in sizes]
    done = 0
    for trial in trials:
        for _ in trial.cycles():
            done += trial.scenario.nodes
            options.progress(done / (sum(sizes) * trial.scenario.cycles))
    last = trials[-1]
    parameters: dict[str, Cell] = {
        **parameters_of(last.scenario),
        "nodes": " and ".join(map(str, sizes)),
        "cycles": _CYCLES,
        "view_size": last.scenario.protocol.view_size,
        "rows_per_node": _ROWS_EACH,
    }
    return Report(
        "Five Gaussians in 1-D: how a round mixes, and what it ends with",
        parameters,
        [trial.row() for trial in trials],
        partial(_draw, trials),
        [
            f"At {sizes[-1]:,} nodes the variance of the weights falls by {last.factor:.3f} a "
            f"cycle; the paper's theorem says {THEORY:.3f}.",
            f"After half of them die at once, {min(last.connected):.1%} of the rest can all reach "
            "each other through their views.",
        ],
        {"factor": last.factor, "theory": THEORY},
    )


def _variance(censuses: list[Census]) -> float:
    """Of a token's weight across the nodes, averaged over the tokens that no node ever drops."""
    held = [dict(census.tokens) for census in censuses]
    kept = sorted(set().union(*held))[:TOKENS]
    weights = np.array([[tokens.get(token, 0.0) for token in kept] for tokens in held])
    shares = np.array([[census.share] for census in censuses])
    return float((weights / shares).var(axis=0).mean())


def _views(hosts: list[Host]) -> Peers:
    """Each host's peers among these hosts."""
    numbers = {host.node.identity.id: number for number, host in enumerate(hosts)}
    views = (host.node.membership.view.peers for host in hosts)
    return [[numbers[peer] for peer in view if peer in numbers] for view in views]


def _draw(trials: list[_Trial], figure: Figure) -> None:
    decay, degrees = figure.subplots(1, 2)
    for trial in trials:
        nodes, relative = trial.scenario.nodes, np.array(trial.variances) / trial.variances[0]
        label = f"{nodes:,} nodes"
        decay.semilogy(relative, "o", fillstyle="none", label=f"{label}: {trial.factor:.3f}")
        degrees.plot(np.bincount(trial.in_degrees) / nodes, drawstyle="steps-mid", label=label)
    decay.plot(THEORY ** np.arange(_CYCLES + 1), "k", lw=1, label=f"theory: {THEORY:.3f}")
    decay.set_ylabel("variance of the weights, as a share of the first")
    decay.legend(title="factor a cycle")
    by_cycle(decay)
    degrees.set(xlabel="views that hold a node", ylabel="share of the nodes")
    degrees.legend()
