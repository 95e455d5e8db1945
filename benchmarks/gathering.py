"""Simulated clusters over many rounds: the bytes of gathering, and the error under loss.

Every node holds 200 rows of one column, and they change in every round. Bytes are those of message
bodies. The first whole rounds also spread the list of contributors, so a later one is measured.
"""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from benchmarks.measuring import Row
from dkde_node._protocol.rounds.estimate import Estimate
from dkde_node._protocol.settings import Mixing, ProtocolSettings
from dkde_node._simulator.data import Dataset, Split, kernels_in, streams_of
from dkde_node._simulator.generated import five_gaussians
from dkde_node._simulator.links import Conditions
from dkde_node._simulator.network import Network
from dkde_node._simulator.reference import Reference
from dkde_node._simulator.startup import introduce, start_hosts
from dkde_node._simulator.topologies import random_views

SIZES = 100, 1_000, 10_000
ROWS_EACH = 200
MOST_ROUNDS = 8  # to find three whole ones in
LOSSY_NODES, FIRST_ROUNDS, LOSSY_ROUNDS = 100, 4, 20  # the first rounds are not measured
MOST_KL = 1e-3


def run() -> list[Row]:
    lossy = product(("gather", "auto"), ("random", "sorted"))
    return [*_traffic_rows(), *(_loss_row(mixing, split) for mixing, split in lossy)]


def _traffic_rows() -> list[Row]:
    rounds = {nodes: list(islice(_whole_rounds(nodes), 3)) for nodes in SIZES}
    *_, (_, least) = rounds[SIZES[0]]
    return [
        Row(
            f"bytes that a node sends in a gathered round, {nodes:,} nodes",
            f"{SIZES[0]} nodes",
            settled / least,
            accuracy=f"whole from round {first}; {listed:,.0f} bytes in the round after that",
            figures=f"{settled:,.0f} against {least:,.0f} bytes",
            lower_is_better=True,
        )
        for nodes, ((first, _), (_, listed), (_, settled)) in rounds.items()
    ]


def _whole_rounds(nodes: int) -> Iterator[tuple[int, float]]:
    """The number and a node's bytes of each round that ends with every node counting every node."""
    network = Network(0, ProtocolSettings(mixing="gather"))
    shards = five_gaussians(nodes * ROWS_EACH, 1, 0).dealt(nodes, "random", 0)
    for number, sent in _rounds(network, shards, MOST_ROUNDS):
        results = (host.node.rounds.last for host in network.hosts)
        if all(one and (one.round, one.nodes) == (number, nodes) for one in results):
            yield number, sent / nodes
    raise SystemExit(f"{nodes:,} nodes did not gather three whole rounds in {MOST_ROUNDS}")


def _loss_row(mixing: Mixing, split: Split) -> Row:
    """With sorted rows, an estimate shows any single node that it lacks."""
    network = Network(0, ProtocolSettings(mixing=mixing))
    network.conditions = Conditions(request_loss=0.5, reply_loss=0.5)
    rows = five_gaussians(LOSSY_NODES * ROWS_EACH, 1, 0)
    shards = rows.dealt(LOSSY_NODES, split, 0)
    served: list[Estimate | None] = []
    for number, _ in _rounds(network, shards, FIRST_ROUNDS + LOSSY_ROUNDS):
        if number > FIRST_ROUNDS:
            served += [host.node.rounds.estimate for host in network.hosts]
    reference = Reference(rows, "auto", 0)
    held = [one and kernels_in(one.streams) for one in served]
    kl = np.array([reference.kl(kernels) if kernels else np.inf for kernels in held])
    converged = np.array([bool(one and one.converged) for one in served])
    return Row(
        f"worst KL with half of all messages lost, --mixing {mixing}, {split} rows",
        f"{MOST_KL:.0e}",
        float(kl.max()) / MOST_KL,
        1,
        accuracy=f"{np.mean(kl < MOST_KL):.1%} of the estimates are under it; "
        f"{converged.mean():.1%} say converged, the worst at {kl[converged].max(initial=0):.1e}",
        figures=f"{kl.max():.1e}",
        lower_is_better=True,
    )


def _rounds(network: Network, shards: list[Dataset], count: int) -> Iterator[tuple[int, int]]:
    """Starts a node for each shard. Just before each round ends: its number, and all its bytes."""
    settings, rng = network.settings, np.random.default_rng(0)
    data = [streams_of(shard, settings) for shard in shards]
    hosts = start_hosts(network, data, rng)
    introduce(network, hosts, random_views(len(hosts), settings.view_size, rng))
    for number in range(1, count + 1):
        for host, own in zip(hosts, data, strict=True):
            host.data = own.scaled(1.0)  # a new object counts as changed
        before = network.bytes_sent
        network.clock.run_to(number * settings.pace.period_s - settings.cycle_s / 25)
        yield number, network.bytes_sent - before
