"""Names, addresses and clocks, which only real processes have."""

import socket

import pytest

from tests.support.forwarding import Forwarder
from tests.support.nodes import settled, wait_for
from tests.support.odd_machine import OddMachine

pytestmark = pytest.mark.processes


def pool(*nodes):
    for node in nodes:
        node.push([1, 2])
    return settled(nodes, 2 * len(nodes))


def test_a_seeds_name_may_fail_then_be_stale_then_be_right(cluster, tmp_path):
    machine, seed = OddMachine(tmp_path), cluster.start()
    node = cluster.start("--seed", f"seed.test:{seed.port}", **machine.options)
    wait_for(lambda: "seed.test" in node.warnings and "does not resolve" in node.warnings)
    machine.set(hosts={"seed.test": ["127.0.0.9"]})
    wait_for(lambda: "seed.test" in node.warnings and "connection refused" in node.warnings)
    machine.set(hosts={"seed.test": ["127.0.0.9", "127.0.0.1"]})
    pool(seed, node)
    wait_for(lambda: node.warnings == "")


@pytest.mark.slow
def test_a_seed_that_starts_last_or_is_replaced_by_an_empty_one_is_found(cluster):
    seed = cluster.start("--listen", "127.0.0.7:0")
    seed.kill()
    nodes = [cluster.launch(seed=seed) for _ in range(2)]
    for node in nodes:
        wait_for(lambda node=node: seed.address in node.wait_until_listening().warnings)
    pool(seed := cluster.start("--listen", seed.address), *nodes)
    seed.kill()
    settled([cluster.start("--listen", seed.address), *nodes], 4)


@pytest.mark.slow
def test_a_restarted_node_rejoins_through_its_stored_peers_and_counts_once(cluster, tmp_path):
    seed, other = cluster.start_many(2)
    node = cluster.start("--data-dir", tmp_path, seed=seed)
    pool(seed, other, node)
    seed.kill()
    node.kill()
    node = cluster.start("--data-dir", tmp_path, seed=seed)
    settled([other, node], 4)
    wait_for(lambda: [p["address"] for p in other.get("/v1/peers")["peers"]] == [node.address])


@pytest.mark.slow
def test_a_node_of_another_cluster_at_a_dead_nodes_address_does_not_mix(cluster):
    dead = cluster.start("--listen", "127.0.0.8:0")
    node = cluster.start(seed=dead)
    pool(dead, node)
    dead.kill()
    stranger = cluster.start("--listen", dead.address, "--cluster", "another")
    stranger.push([1000])
    wait_for(lambda: "belongs to cluster 'another'" in node.warnings)
    assert settled([node], 2)[0]["max"] == [2]
    assert settled([stranger], 1)[0]["min"] == [1000]


@pytest.mark.slow
def test_a_node_is_reached_through_a_forwarded_port(cluster):
    with Forwarder() as port:
        hidden = cluster.start("--advertise", port.address)
        port.target_port = hidden.port
        outside = cluster.start(seed=port)
        pool(hidden, outside)
        assert [peer["address"] for peer in outside.get("/v1/peers")["peers"]] == [port.address]


def test_a_cluster_runs_on_ipv6(cluster):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    nodes = cluster.start_many(2, "--listen", "[::1]:0")
    pool(*nodes)
    assert nodes[0].get("/v1/node")["address"] == f"[::1]:{nodes[0].port}"


@pytest.mark.slow
def test_the_wall_clock_may_jump_an_hour_either_way(cluster, tmp_path):
    machine, steady = OddMachine(tmp_path), cluster.start()
    steady.define(["x"], window_s=600)
    jumping = cluster.start("--data-dir", tmp_path / "data", seed=steady, **machine.options)
    last_round = pool(steady, jumping)[1]["round"]
    for offset_s in (3600, -3600):
        machine.set(clock_offset_s=offset_s)
        wait_for(lambda before=last_round: jumping.query()["round"] > before + 1)
        answer = settled([jumping, steady], 4)[0]
        assert (answer["age_s"] < 60, answer["round"] < last_round + 20) == (True, True)
        last_round = answer["round"]
