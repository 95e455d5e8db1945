"""Heavy-tailed rows on nodes of very different sizes, mixed by a round of the simulator."""

import numpy as np

from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries.quantile_table import QuantileTable
from dkde_node._model.definition import Definition
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._simulator.data import summary_in
from dkde_node._simulator.network import Network
from dkde_node._simulator.startup import introduce, start_hosts
from tests.support.exact import quantile_errors
from tests.support.round_trips import Q

SIZES = np.geomspace(7, 9000, 16).round().astype(int)  # rows on each node
_LEANING = np.array([[1, 0.6], [0, 0.8]])

PAIRS = {
    "Student's t, 5 degrees": lambda rng, n: (
        rng.standard_t(5, (n, 2)) @ _LEANING + rng.normal(size=2)
    ),
    "Student's t, 3 degrees": lambda rng, n: rng.standard_t(3, (n, 2)) + rng.normal(0, 1.5, 2),
    "log-normal": lambda rng, n: np.exp(
        0.7 * rng.normal(size=(n, 2)) @ _LEANING + rng.normal(0, 0.3, 2)
    ),
    "log-normal beside normal": lambda rng, n: np.column_stack(
        [rng.lognormal(rng.uniform(3, 3.8), 0.8, n), rng.normal(rng.uniform(0, 3), 1, n)]
    ),
}

LATENCIES = {
    "log-normal": lambda rng, n: rng.lognormal(rng.normal(3, 0.3), 1.5, n),
    "Pareto": lambda rng, n: 5 * (1 + rng.pareto(1.2, n)),
    "stalls": lambda rng, n: (
        rng.lognormal(3, 0.3, n) * np.where(rng.random(n) < 0.004, rng.uniform(10, 99, n), 1)
    ),
}


def after_a_round(parts, columns, seed=0, **settings):
    """The summary that each node serves, when each starts with one part of the rows."""
    network, rng = Network(seed, ProtocolSettings(**settings)), np.random.default_rng(seed)

    def holding(rows):
        rows = rows.reshape(len(rows), -1)
        summary = Summary.of_rows(columns, rows, None, network.settings.stored_kernels)
        return SharedStreams([SharedStream("default", Definition(columns), 0, {None: summary})])

    def has_all(host):
        estimate = host.node.rounds.estimate
        return estimate and estimate.converged and estimate.nodes == len(parts)

    hosts, everyone = start_hosts(network, list(map(holding, parts)), rng), range(len(parts))
    introduce(network, hosts, [[peer for peer in everyone if peer != own] for own in everyone])
    assert network.run_until(lambda: all(map(has_all, hosts)), within_s=30)
    return [summary_in(host.node.rounds.estimate.streams) for host in hosts]


def served_quantiles(summary, column, q):
    extremes = summary.minimum[0], summary.maximum[0]
    return QuantileTable(summary.kernels, column, extremes, summary.effective_size).quantile(q)


def worst_errors(parts, column, seed=0):
    """Of p50, p90, p99 and p99.9, each on the node where it is worst."""
    served = [served_quantiles(own, column, Q) for own in after_a_round(parts, (column,), seed)]
    return quantile_errors(np.array(served), np.concatenate(parts), Q).max(axis=0)


class PooledPairs:
    """The KDE of two columns at Scott's bandwidth, on a grid that follows the rows however far."""

    def __init__(self, rows):
        self._bandwidth = np.cov(rows.T) * len(rows) ** (-1 / 3)
        root = np.linalg.cholesky(self._bandwidth)
        near = np.argwhere(np.hypot(*np.mgrid[-6:7, -6:7]) <= 6) - 6
        cells = np.unique(np.linalg.solve(root, rows.T).T.round(), axis=0)
        self._points = np.unique((cells[:, None] + near).reshape(-1, 2), axis=0) @ root.T
        self._log_p = self._log_density(Kernels.at_rows(rows))

    def kl(self, kernels):
        return np.average(self._log_p - self._log_density(kernels), weights=np.exp(self._log_p))

    def _log_density(self, kernels):
        smoothed = kernels.scaled(1 / kernels.weight).widened(self._bandwidth)
        return Evaluator(smoothed).logpdf(self._points)
