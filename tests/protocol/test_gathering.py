"""A gathered round counts every node once and exactly, with a few messages, whatever the links."""

from collections import Counter

import numpy as np
import pytest

from dkde_node._protocol.gather.roster import Roster
from dkde_node._protocol.messages import Exchange, HandOver
from dkde_node._protocol.rounds.stakes import draw
from dkde_node._simulator.data import kernels_in
from dkde_node._simulator.links import Conditions
from tests.support.virtual_cluster import Cluster, count_of, estimate_of, round_of


def gathering(nodes, **settings):
    cluster = Cluster.settled(nodes, mixing="gather", silence=False, **settings)
    cluster.run_to_age(cluster.hosts[0], 0.99)
    return cluster


def next_root(cluster):
    number = round_of(cluster.hosts[0]).number + 1
    return min(cluster.hosts, key=lambda host: draw(host.node.identity.id, number))


def test_all_nodes_serve_the_very_same_kernels_and_the_exact_count():
    cluster = gathering(12)
    exchanges = cluster.record(Exchange)
    cluster.run_rounds(1)
    first, *others = (kernels_in(estimate_of(host).streams) for host in cluster.hosts)
    assert first.weight == pytest.approx(12 * 60, rel=1e-12)
    assert all(np.array_equal(other.means, first.means) for other in others)
    assert cluster.agrees()
    assert not exchanges


@pytest.mark.parametrize("view_size", [6, 30])
def test_each_node_hands_over_once_and_no_parent_is_crowded(view_size):
    cluster = gathering(80, view_size=view_size)
    cluster.run_rounds(1)
    handed = cluster.record(HandOver)
    cluster.run_rounds(1)
    assert cluster.agrees()
    assert sorted(Counter(d.sender for d in handed).values()) == [1] * 79
    assert max(Counter(d.receiver for d in handed).values()) <= 10


def test_the_root_is_another_node_in_nearly_every_round():
    cluster, roots = gathering(8), []
    for _ in range(10):
        handed = cluster.record(HandOver)
        expected = next_root(cluster)
        cluster.run_rounds(1)
        assert set(cluster.hosts) - {d.sender for d in handed} == {expected}
        roots.append(expected)
    assert len(set(roots)) >= 4


def test_rounds_are_whole_though_half_of_all_messages_are_lost_and_others_repeated():
    cluster = gathering(20)
    cluster.conditions = Conditions(0.005, 0.01, request_loss=0.5, reply_loss=0.5, duplication=0.2)
    for _ in range(4):
        cluster.run_rounds(1)
        assert cluster.agrees()
        number = round_of(cluster.hosts[0]).number
        assert all(estimate_of(host).round >= number - 1 for host in cluster.hosts)


@pytest.mark.parametrize("age", [0.01, 0.1, 0.2, 0.31])
def test_the_children_of_a_root_that_dies_take_their_parcels_to_its_successor(age):
    cluster = gathering(10)
    root = next_root(cluster)
    cluster.run_to_age(root, age)
    cluster.crash(root)
    cluster.run_to_age(cluster.hosts[0], 0.99)
    for host in cluster.hosts:
        result = host.node.rounds.last
        assert result.round == round_of(host).number
        assert all(other.node.identity.id in result.roster for other in cluster.hosts)
    assert cluster.agrees_within(rounds=2)


def test_a_node_that_leaves_is_out_of_the_very_next_round():
    cluster = gathering(6)
    cluster.leave(cluster.hosts[2])
    cluster.run_rounds(1)
    assert len(cluster.hosts) == 5
    assert cluster.agrees()


@pytest.mark.parametrize("age", [0.05, 0.2])
def test_a_node_that_restarts_within_a_round_is_in_it_once(age):
    cluster = gathering(6)
    host = next(host for host in cluster.hosts if host is not next_root(cluster))
    cluster.run_to_age(host, age)
    again = cluster.restart(host)
    cluster.run_to_age(cluster.hosts[0], 0.99)
    assert estimate_of(again).round == round_of(again).number
    assert count_of(again) == pytest.approx(6 * 60, rel=1e-12)


def test_fixed_links_gather_along_a_chain():
    cluster = Cluster(mixing="gather", neighbours_only=True)
    hosts = [cluster.start(seeds=())]
    for _ in range(7):
        hosts.append(cluster.start(seeds=[hosts[-1].address]))
    handed = cluster.record(HandOver)
    assert cluster.agrees_within(rounds=4)
    assert {abs(hosts.index(d.sender) - hosts.index(d.receiver)) for d in handed} == {1}


def test_a_roster_agrees_with_a_set():
    rng = np.random.default_rng(0)
    ids = rng.integers(0, 1 << 63, 60).tolist()
    stakes = dict(zip(ids, rng.lognormal(-4, 2, 60).clip(max=1).tolist(), strict=True))
    first, second, third = (
        Roster.union([Roster.of(node, stakes[node]) for node in part])
        for part in (ids[:30], ids[20:50], ids[50:])
    )
    assert [node in first for node in ids] == [True] * 30 + [False] * 30
    assert (first.overlaps(second), first.overlaps(third)) == (True, False)
    lacking = first.lacks(second, excused=ids[45:])
    assert lacking.keys() == set(ids[30:45])
    assert all(stakes[node] <= stake < 1.2 * stakes[node] for node, stake in lacking.items())
