"""One scenario of 16 nodes, simulated and on real processes. Run with -s to see the figures."""

from itertools import pairwise
from statistics import mean
from typing import NamedTuple

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from dkde_node._density.kernels.sets import Kernels
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._simulator.generated import five_gaussians
from dkde_node._simulator.scenario import Scenario
from dkde_node._simulator.simulation import Simulation
from tests.support.nodes import in_one_round, settled, wait_for

NODES, ROWS = 16, 800
SETTINGS = ProtocolSettings(message_kernels=32, stored_kernels=64, cycle_s=0.75, round_cycles=16)
MOST_ROUNDS = 20


class Counters(NamedTuple):
    round: int
    sent: float
    exchanges: float


def start_with_rows(cluster, shards):
    nodes = cluster.start_many(
        NODES,
        *("--message-kernels", SETTINGS.message_kernels),
        *("--stored-kernels", SETTINGS.stored_kernels),
        *("--cycle", SETTINGS.cycle_s),
        *("--round-cycles", SETTINGS.round_cycles),
    )
    for node, shard in zip(nodes, shards, strict=True):
        node.push(shard.values)
    for node in nodes:
        node.request("GET", "/metrics")  # the first scrape is slow, and would delay an exchange
    settled(nodes, ROWS, timeout_s=180)
    return nodes


def keep_gossiping(node, shard):
    """The same rows anew, since unchanged data would not move."""
    node.ok("POST", "/v1/streams/default/samples", {"samples": shard.values.tolist()}, replace=True)


def counters_as_a_round_starts(nodes, shards):
    keep_gossiping(nodes[0], shards[0])
    before = nodes[0].get("/v1/node")["round"]
    number = wait_for(lambda: (n := nodes[0].get("/v1/node")["round"]) > before and n, 60, 0.1)
    pages = [node.request("GET", "/metrics").body.decode() for node in nodes]
    families = [family for page in pages for family in text_string_to_metric_families(page)]

    def total(name, **labels):
        return sum(
            s.value for f in families if f.name == name for s in f.samples if s.labels == labels
        )

    sent = total("dkde_gossip_bytes", direction="sent")
    return Counters(number, sent, total("dkde_exchanges", outcome="completed"))


def traffic(name, start, end):
    sent = end.sent - start.sent
    per_node = sent / NODES / (end.round - start.round)
    per_exchange = sent / max(end.exchanges - start.exchanges, 1)
    print(f"{name}: {per_node:,.0f} bytes a node a round, {per_exchange:,.0f} an exchange")
    return per_node, per_exchange


def served_kernels(node):
    mixture = node.query("/mixture")
    return Kernels(*(np.array(mixture[part]) for part in ("weights", "means", "covariances")))


@pytest.mark.processes
@pytest.mark.slow
def test_the_simulator_predicts_the_bytes_and_the_error_of_real_nodes(cluster):
    shards = five_gaussians(ROWS, columns=2, random_seed=0).dealt(NODES, "sorted")
    simulation = Simulation(Scenario(NODES, SETTINGS.round_cycles, protocol=SETTINGS), shards)
    for _ in range(SETTINGS.round_cycles):
        simulation.step()
    network = simulation.network
    exchanges = sum(host.node.exchanges["completed"] for host in network.hosts)
    predicted = traffic("simulated", Counters(0, 0, 0), Counters(1, network.bytes_sent, exchanges))

    # A node that is kept waiting for a CPU repeats its messages, so wait for an undisturbed round.
    nodes = start_with_rows(cluster, shards)
    readings = (counters_as_a_round_starts(nodes, shards) for _ in range(MOST_ROUNDS + 1))
    rounds = (traffic("real", *ends) for ends in pairwise(readings))
    assert any(real == pytest.approx(predicted, rel=0.1) for real in rounds)

    simulated_kl = mean(map(simulation.reference.kl, simulation.held_kernels()))

    counters_as_a_round_starts(nodes, shards)

    def check(*nodes):
        real_kl = mean(simulation.reference.kl(served_kernels(node)) for node in nodes)
        print(f"final KL: {simulated_kl:.2e} simulated, {real_kl:.2e} real")
        assert 0.5 < real_kl / simulated_kl < 2

    in_one_round(check, nodes)
