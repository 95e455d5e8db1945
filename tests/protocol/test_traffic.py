"""What a node sends, and how `--round-interval` thins it."""

import numpy as np
import pytest

from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._simulator.network import Network
from dkde_node._simulator.startup import introduce, start_hosts
from dkde_node._simulator.topologies import random_views
from tests.support.virtual_cluster import Cluster, estimate_of

HTTP_BYTES_PER_S = 4_500  # for the headers of HTTP, TCP and IP, which are not simulated


def bytes_per_s(network, seconds):
    before = network.bytes_sent
    network.run_for(seconds)
    return (network.bytes_sent - before) / seconds / len(network.hosts)


def measured(nodes, streams, labels, columns, **settings):
    """Bytes a second for each node in the second round, for which the data has changed."""
    network = Network(settings=ProtocolSettings(silence=False, **settings))
    definition = Definition(tuple(Column(f"column{i}") for i in range(columns)))
    kept, rng = network.settings.stored_kernels, np.random.default_rng(0)

    def stream(name):
        rows = {f"label{i}": rng.normal(size=(4000, columns)) for i in range(labels)}
        parts = {k: Summary.of_rows(definition.columns, x, None, kept) for k, x in rows.items()}
        return SharedStream(name, definition, 0, parts)

    data = [SharedStreams(stream(f"stream{i}") for i in range(streams)) for _ in range(nodes)]
    views = random_views(nodes, min(network.settings.view_size, nodes - 1), rng)
    introduce(network, start_hosts(network, data, rng), views)
    network.run_for(network.settings.pace.period_s / 2)
    for host in network.hosts:
        host.data = host.data.scaled(2)
    network.run_for(network.settings.pace.period_s / 2)
    return bytes_per_s(network, network.settings.pace.period_s)


def formula(nodes, streams, labels, columns, message_kernels, mixing, cycle_s=0.25):
    """As docs/protocol.md gives it."""
    d = columns
    mixture = message_kernels * (2 + 2 * d + d * (d + 1) / 2) + 16 * d + 20
    mixture += d * (4 * message_kernels + 30) if d > 2 else 0
    message = streams * (50 + 14 * d + labels * mixture)
    if mixing == "gather":
        return (2 * message * (nodes - 1) / nodes + 3300) / (20 * cycle_s)
    return 2 / cycle_s * (message + 420 + 24 * min(nodes, 14))


@pytest.mark.parametrize("mixing", ["gossip", "gather"])
@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((4, 1, 1, 1), {}),
        ((4, 1, 1, 2), {}),
        ((4, 1, 1, 6), {}),
        ((4, 3, 4, 1), {}),
        ((16, 1, 1, 2), {"message_kernels": 32, "cycle_s": 1.0}),
    ],
)
def test_the_formula_gives_the_traffic(shape, settings, mixing):
    settings = {"message_kernels": 128, "mixing": mixing} | settings
    found, expected = measured(*shape, **settings), formula(*shape, **settings)
    print(f"nodes, streams, labels, columns {shape} {settings}: {found:.0f} of {expected:.0f} B/s")
    assert found == pytest.approx(expected, rel=0.25)


@pytest.mark.slow
def test_one_stream_of_two_columns_costs_at_most_25_kb_a_second_however_many_nodes():
    few, many = (measured(nodes, 1, 1, 2) for nodes in (32, 64))  # 32 fill views and census
    print(f"32 nodes: {few:.0f} B/s, 64 nodes: {many:.0f} B/s")
    assert many <= 25_000 - HTTP_BYTES_PER_S
    assert many == pytest.approx(few, rel=0.02)


def test_traffic_falls_in_proportion_to_the_round_interval():
    def rate(interval_s):
        cluster = Cluster.settled(
            4, message_kernels=128, stored_kernels=256, round_interval_s=interval_s
        )
        return bytes_per_s(cluster, interval_s or 5)

    busy = rate(None)
    for interval_s in 50, 3600:
        share = rate(interval_s) / busy
        print(f"--round-interval {interval_s}: 1/{1 / share:.1f} of {busy:.0f} B/s")
        assert share == pytest.approx(5 / interval_s, rel=0.1)


def test_a_node_that_joins_during_the_rest_answers_at_once_and_is_in_the_next_round():
    cluster = Cluster.settled(3, round_interval_s=600)
    members = cluster.hosts
    cluster.run_for(100)
    joiner = cluster.start()
    cluster.run_for(1)
    assert cluster.serves(joiner, among=members)
    cluster.run_rounds(1)
    assert cluster.agrees()


def test_a_node_that_crashes_during_the_rest_is_out_of_the_next_round():
    cluster = Cluster.settled(4, round_interval_s=600)
    cluster.run_for(100)
    cluster.crash(cluster.hosts[0])
    cluster.run_rounds(1)
    assert cluster.agrees()


def test_nodes_that_start_seconds_apart_do_not_wait_an_interval_to_count_each_other():
    cluster = Cluster(round_interval_s=3600)
    for _ in range(3):
        cluster.start()
        cluster.run_for(1.5)
    assert cluster.run_until(cluster.agrees, within_s=10)


def test_a_cluster_that_restarts_does_not_wait_an_interval_for_its_first_estimate():
    cluster = Cluster.settled(3, round_interval_s=3600)
    cluster.run_for(100)
    for host in cluster.hosts:
        cluster.restart(host)
    assert all(estimate_of(host) is None for host in cluster.hosts)
    assert cluster.run_until(cluster.agrees, within_s=11)
