"""What a node sends, and how `--round-interval` thins it."""

import numpy as np
import pytest

from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._simulator.data import streams_of
from dkde_node._simulator.network import Network
from dkde_node._simulator.startup import introduce, start_hosts
from dkde_node._simulator.topologies import random_views
from tests.support.virtual_cluster import Cluster, estimate_of

HTTP_BYTES_PER_S = 8_000


def bytes_per_s(network, seconds):
    before = network.bytes_sent
    network.run_for(seconds)
    return (network.bytes_sent - before) / seconds / len(network.hosts)


def test_a_node_with_one_stream_of_two_columns_sends_at_most_60_kb_a_second():
    network, rng = Network(), np.random.default_rng(0)
    nodes = 34  # enough to fill every view, and the census
    hosts = start_hosts(network, [streams_of(rng.normal(size=(400, 2))) for _ in range(nodes)], rng)
    introduce(network, hosts, random_views(nodes, ProtocolSettings().view_size, rng))
    network.run_for(1.5)
    assert 35_000 < bytes_per_s(network, 2) <= 60_000 - HTTP_BYTES_PER_S


def test_traffic_falls_in_proportion_to_the_round_interval():
    def rate(interval_s):
        cluster = Cluster.settled(
            4, message_kernels=128, stored_kernels=256, round_interval_s=interval_s
        )
        return bytes_per_s(cluster, interval_s or 5)

    busy = rate(None)
    for interval_s in 50, 3600:
        assert rate(interval_s) == pytest.approx(busy * 5 / interval_s, rel=0.1)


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
