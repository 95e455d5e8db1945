"""How soon a change of members shows in every estimate."""

import pytest

from dkde_node._protocol.messages import Exchange
from dkde_node._simulator.links import Conditions
from dkde_node._simulator.schedules.audit import ghosts
from tests.support.virtual_cluster import SEED, Cluster, estimate_of, peers_of, round_of

MOMENTS = pytest.mark.parametrize("moment", [0.06, 0.5, 0.99])


@MOMENTS
def test_a_joiner_answers_within_a_second_and_is_counted_within_three_rounds(moment):
    cluster = Cluster.settled(4)
    cluster.conditions = Conditions(delay_s=0.04)
    members = cluster.hosts
    cluster.run_to_age(members[0], moment)
    joiner = cluster.start()
    cluster.run_for(1)
    assert cluster.serves(joiner, among=members)
    assert cluster.agrees_within(rounds=2.8)


@pytest.mark.slow
@MOMENTS
@pytest.mark.parametrize("way", ["leave", "crash"])
def test_a_node_that_goes_is_out_within_three_rounds_even_the_seed(way, moment):
    cluster = Cluster.settled(5)
    seed, *rest = cluster.hosts
    cluster.run_to_age(seed, moment)
    getattr(cluster, way)(seed)
    assert cluster.agrees_within(rounds=3, among=rest)
    assert ghosts(cluster) == []


def test_a_leaver_hands_over_its_mass_so_the_running_round_stays_whole():
    cluster = Cluster.settled(5)
    everyone = cluster.hosts
    *rest, leaver = everyone
    cluster.run_to_age(leaver, 0.06)
    cluster.leave(leaver)
    cluster.run_for(0.01)
    assert leaver.state == "down"
    assert not any(leaver.address in peers_of(host) for host in rest)

    number = round_of(rest[0]).number
    cluster.run_rounds(1)
    assert all(estimate_of(host).round == number for host in rest)
    assert all(cluster.serves(host, among=everyone) for host in rest)


def test_a_leaver_brings_nothing_to_a_round_that_starts_while_it_says_farewell():
    cluster = Cluster.settled(4, silence=False)
    *rest, dead, leaver = cluster.hosts
    cluster.run_to_age(leaver, 0.97)
    cluster.freeze(dead)  # its farewell goes unanswered, into the next round
    cluster.conditions = Conditions(delay_s=0.1)
    cluster.leave(leaver)
    cluster.run_for(0.3)
    cluster.conditions = Conditions()
    cluster.run_rounds(1.1)
    assert cluster.agrees(rest)


def test_a_node_leaves_even_if_nobody_answers():
    cluster = Cluster.settled(3)
    leaver, *rest = cluster.hosts
    cluster.partition([leaver], rest)
    cluster.leave(leaver)
    assert cluster.run_until(lambda: leaver.state == "down", within_s=1.1)


def test_all_nodes_can_leave_at_once():
    cluster = Cluster.settled(4)
    for host in cluster.hosts:
        cluster.leave(host)
    assert cluster.run_until(lambda: not cluster.hosts, within_s=0.1)


def test_a_node_that_restarts_early_in_a_round_does_not_contribute_to_it_again():
    cluster = Cluster.settled(4)
    cluster.run_to_age(cluster.hosts[0], 0.12)
    assert round_of(cluster.hosts[0]).number == 2  # the one that follows a restarted node's first
    again = cluster.restart(cluster.hosts[-1])
    cluster.run_for(0.1)
    assert (round_of(again).number, round_of(again).late) == (2, True)
    assert cluster.always(lambda: estimate_of(cluster.hosts[0]).nodes == 4, rounds=2)


@pytest.mark.slow
@pytest.mark.parametrize("lead_rounds", [0.5, 1, 1.5, 40])
@pytest.mark.parametrize("moment", [0.1, 0.99])
def test_a_lone_node_in_a_later_round_never_makes_a_node_serve_its_data_alone(lead_rounds, moment):
    cluster = Cluster()
    loner = cluster.start([], address="loner:7420")
    cluster.run_rounds(lead_rounds)
    members = [cluster.start() for _ in range(4)]
    assert cluster.agrees_within(rounds=2, among=members)
    cluster.run_to_age(loner, moment)

    cluster.set_seeds(loner, [SEED])
    cluster.run_for(0.01)
    assert cluster.always(lambda: min(estimate_of(h).nodes for h in cluster.hosts) >= 4, rounds=3)
    assert cluster.agrees_within(rounds=1)


def test_a_node_that_is_not_ready_relays_and_is_counted_once_it_is():
    cluster = Cluster.settled(3, audit=False)
    members, loading = cluster.hosts, cluster.start()
    data, loading.data = loading.data, None
    exchanges = cluster.record(Exchange)
    cluster.run_rounds(2.2)
    assert cluster.agrees(members)
    assert any(delivery.sender is loading for delivery in exchanges)
    loading.data = data
    assert cluster.agrees_within(rounds=2)


def test_a_node_is_introduced_by_its_first_exchange():
    cluster = Cluster.settled(2)
    joiner = cluster.start()
    assert not joiner.node.introduced
    assert cluster.run_until(lambda: joiner.node.introduced, within_s=0.5)


def test_a_node_whose_seeds_are_down_waits_one_round_to_be_introduced():
    cluster = Cluster()
    joiner = cluster.start(["down:7420"])
    assert cluster.always(lambda: not joiner.node.introduced, rounds=0.95)
    cluster.run_rounds(0.1)
    assert cluster.always(lambda: joiner.node.introduced, rounds=2)
