"""Nodes that nobody can call take part as leaves, whether they know it or have to find it out."""

import pytest

from dkde_node._protocol.messages import Way
from dkde_node._simulator.links import Conditions
from tests.support.virtual_cluster import Cluster, count_of, peers_of, ways_in


def dialling_out(cluster):
    return [host for host in cluster.hosts if host.node.status(cluster.now).dials_out]


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_hub_and_eleven_nodes_behind_nat_agree_though_one_holds_most_rows(is_declared):
    cluster = Cluster(1)
    (hub,) = cluster.hosts
    leaves = [
        cluster.start(rows=rows, is_behind_nat=True, dials_out=is_declared)
        for rows in [2640, *[60] * 10]
    ]
    assert cluster.agrees_within(rounds=4)
    cluster.run_rounds(2)
    for _ in range(3):
        cluster.feed(leaves[0])
        cluster.run_rounds(1)
    cluster.run_rounds(2)
    assert [count_of(host) for host in cluster.hosts] == pytest.approx([3330] * 12, rel=1e-12)
    assert (dialling_out(cluster), ways_in(cluster)) == (leaves, {Way.GATHER})
    assert len(hub.node.status(cluster.now).peers) == 11
    assert [peers_of(leaf) for leaf in leaves] == [{hub.address}] * 11
    assert not cluster.warnings_of(hub)
    for leaf in leaves:
        assert [*cluster.warnings_of(leaf)] == ([] if is_declared else ["unreachable"])


def test_nodes_that_reach_each_other_behind_one_gateway_still_find_out():
    cluster = Cluster(1)
    (hub,) = cluster.hosts
    site = [cluster.start() for _ in range(6)]
    cluster.cut([hub], site, replies_pass=True)
    assert cluster.run_until(lambda: dialling_out(cluster) == site, within_s=20)
    assert cluster.agrees_within(rounds=3)
    cluster.run_rounds(5)
    assert (dialling_out(cluster), cluster.agrees()) == (site, True)


def test_a_node_notices_when_it_can_be_called_again():
    cluster = Cluster(3)
    host = cluster.start(is_behind_nat=True)
    assert cluster.run_until(lambda: dialling_out(cluster) == [host], within_s=10)
    assert "--advertise none" in cluster.warnings_of(host)["unreachable"]
    cluster.run_rounds(4)
    host.is_behind_nat = False
    assert cluster.run_until(lambda: not dialling_out(cluster), within_s=10)
    assert cluster.run_until(lambda: host.address in peers_of(cluster.hosts[0]), within_s=10)


def test_lossy_links_make_no_node_think_that_it_is_out_of_reach():
    cluster = Cluster(8, audit=False)
    cluster.conditions = Conditions(request_loss=0.35, reply_loss=0.35)
    assert not cluster.run_until(lambda: dialling_out(cluster), within_s=60)


def test_dial_out_nodes_move_to_another_hub_when_theirs_dies():
    cluster = Cluster(2)
    for _ in range(5):
        cluster.start(is_behind_nat=True, dials_out=True)
    assert cluster.agrees_within(rounds=3)
    cluster.crash(cluster.hosts[0])
    assert cluster.agrees_within(rounds=3)
