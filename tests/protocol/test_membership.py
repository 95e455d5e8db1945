"""Nodes find each other, lose each other, and find each other again."""

import pytest

from dkde_node._protocol.messages import Exchange, Identity
from dkde_node._simulator.links import Conditions
from dkde_node._simulator.schedules.audit import ghosts
from tests.support.virtual_cluster import SEED, Cluster, estimate_of, peers_of, round_of


def test_nodes_that_start_at_the_same_instant_form_one_cluster():
    cluster = Cluster()
    for _ in range(6):
        cluster.start()
    assert cluster.agrees_within(rounds=2)
    assert all(len(peers_of(host)) == 5 for host in cluster.hosts)
    assert not any(cluster.warnings_of(host) for host in cluster.hosts)


def test_a_seed_that_starts_last_gathers_the_nodes_that_waited_for_it():
    cluster = Cluster()
    for _ in range(4):
        waiting = cluster.start(["late:7420"])
        cluster.run_for(3.3)
    assert "unreachable" in cluster.warnings_of(waiting)["seed late:7420"]

    cluster.start([], address="late:7420")
    assert cluster.agrees_within(rounds=4)
    assert cluster.warnings_of(waiting) == {}


def test_a_node_joins_once_its_seed_stands_for_the_right_address():
    cluster = Cluster.settled(3)
    joiner = cluster.start([])
    cluster.run_rounds(1)
    cluster.set_seeds(joiner, ["stale:7420"])
    cluster.run_rounds(1)
    cluster.set_seeds(joiner, [SEED])
    assert cluster.agrees_within(rounds=4)


@pytest.mark.parametrize("gap_rounds", [0, 3])
def test_an_empty_replacement_of_the_only_seed_is_found_by_its_old_peers(gap_rounds):
    cluster = Cluster.settled(4)
    cluster.crash(cluster.hosts[0])
    cluster.run_rounds(gap_rounds)
    cluster.start([], address=SEED)
    assert cluster.agrees_within(rounds=4)


def test_sides_that_have_forgotten_each_other_serve_their_own_data_and_then_reunite():
    cluster = Cluster.settled(5)
    cluster.crash(cluster.hosts[0])  # so that no seed can bring them together
    east, west = cluster.hosts[:2], cluster.hosts[2:]
    cluster.partition(east, west)
    cluster.run_rounds(4)
    for side in east, west:
        assert cluster.agrees(side)
        assert all(peers_of(host) < {peer.address for peer in side} for host in side)

    cluster.heal()
    assert cluster.agrees_within(rounds=4)


def test_fifty_restarts_at_new_addresses_count_once_and_leave_no_ghost():
    cluster = Cluster.settled(4)
    restless = cluster.hosts[-1]
    for port in range(8000, 8050):
        restless = cluster.restart(restless, address=f"restless:{port}")
        assert cluster.always(lambda: estimate_of(cluster.hosts[0]).nodes <= 4, rounds=0.07)
    assert cluster.agrees_within(rounds=4)
    assert ghosts(cluster) == []


def test_a_rolling_restart_onto_new_addresses_ends_in_one_cluster():
    cluster = Cluster.settled(4)
    for number, host in enumerate(cluster.hosts):  # the seed first, and nothing takes its place
        cluster.restart(host, address=f"new{number}:7420")
        cluster.run_rounds(0.3)
    assert cluster.agrees_within(rounds=4)
    assert cluster.run_until(lambda: not ghosts(cluster), within_s=10)


def test_fifty_restarts_without_memory_leave_no_ghost():
    cluster = Cluster.settled(4)
    for _ in range(50):
        cluster.crash(cluster.hosts[-1])
        cluster.start()
        cluster.run_rounds(0.07)
    assert cluster.agrees_within(rounds=4)
    assert cluster.run_until(lambda: not ghosts(cluster), within_s=10)


def test_a_node_that_restarts_while_its_seed_is_down_rejoins_through_stored_peers():
    cluster = Cluster.settled(4)
    cluster.crash(cluster.hosts[0])
    cluster.restart(cluster.hosts[0], address="where-nobody-looks:7420")
    assert cluster.agrees_within(rounds=4)


def test_a_node_restored_from_an_older_backup_gets_back_into_the_views():
    cluster = Cluster.settled(3)
    newer = cluster.restart(cluster.hosts[-1])
    cluster.run_rounds(1)
    cluster.crash(newer)
    cluster.run_rounds(1)
    older = cluster.add(newer.data, [SEED], identity=Identity(newer.node.identity.id, 1))
    assert cluster.run_until(lambda: older.address in peers_of(cluster.hosts[0]), within_s=15)
    assert cluster.agrees_within(rounds=3)


def test_two_nodes_on_copies_of_one_data_directory_say_so():
    cluster = Cluster(1)
    original = cluster.hosts[0]
    copy = cluster.add(original.data, [SEED], identity=original.node.identity)
    cluster.run_for(1)
    assert "--data-dir" in cluster.warnings_of(original)["same-id"]
    assert SEED in cluster.warnings_of(copy)["same-id"]


def test_a_stranger_at_a_dead_nodes_address_mixes_nothing_and_is_named():
    cluster = Cluster.settled(4)
    *ours, dead = cluster.hosts
    cluster.crash(dead)
    stranger = cluster.start([], address=dead.address, cluster="staging")
    assert cluster.agrees_within(rounds=3, among=ours)
    cluster.run_rounds(1)

    assert cluster.serves(stranger, among=[stranger])
    assert peers_of(stranger) == set()
    assert not any(dead.address in peers_of(host) for host in ours)
    assert "'staging'" in cluster.warnings_of(ours[0])[f"cluster {dead.address}"]
    assert "'default'" in cluster.warnings_of(stranger)[f"cluster {SEED}"]


def test_a_seed_behind_a_forwarded_port_is_reached_there():
    cluster = Cluster()
    cluster.forwards["gateway:17420"] = "inside:7420"
    cluster.start([], address="inside:7420", advertise="unroutable:7420")
    for _ in range(3):
        cluster.start(["gateway:17420"])
    assert cluster.agrees_within(rounds=3)
    cluster.run_rounds(3)
    assert cluster.agrees()


def test_a_cluster_forms_on_ipv6_addresses():
    cluster = Cluster()
    for port in 7420, 7421, 7422:
        last = cluster.start(["[::1]:7420"], address=f"[::1]:{port}")
    assert cluster.agrees_within(rounds=2)
    assert peers_of(last) == {"[::1]:7420", "[::1]:7421"}


def test_a_node_that_nobody_can_dial_takes_part_by_its_own_calls():
    cluster = Cluster.settled(4)
    others = cluster.hosts
    cluster.cut(others, [cluster.start()], replies_pass=True)
    assert cluster.agrees_within(rounds=3)


def test_one_lost_greeting_does_not_drop_a_peer_that_has_answered_since():
    cluster = Cluster.settled(2)
    one, other = cluster.hosts
    cluster.cut([one], [other], replies_pass=True)
    cluster.run_for(cluster.settings.cycle_s)
    cluster.heal()
    assert cluster.always(lambda: peers_of(one) == {other.address}, rounds=0.5)


def test_a_view_stays_within_its_size_and_the_cluster_still_mixes():
    cluster = Cluster.settled(10, view_size=4)
    assert [len(peers_of(host)) for host in cluster.hosts] == [4] * 10


@pytest.mark.slow
def test_under_constant_churn_a_long_lived_node_keeps_a_fresh_estimate():
    cluster = Cluster.settled(7)
    veteran = cluster.hosts[0]
    cluster.conditions = Conditions(delay_s=0.005, jitter_s=0.01)
    for turn in range(18):  # three of seven nodes each round
        (cluster.crash if turn % 2 else cluster.leave)(cluster.hosts[1])
        cluster.start()
        assert cluster.always(lambda: cluster.now - estimate_of(veteran).finished_at < 16, 1 / 3)
        assert 4 <= estimate_of(veteran).nodes <= 7
    assert cluster.agrees_within(rounds=4)


def test_neighbours_only_gossips_with_seeds_and_callers_and_nobody_else():
    cluster = Cluster(neighbours_only=True, round_cycles=60)
    exchanges = cluster.record(Exchange)
    a = cluster.start([])
    b = cluster.start([a.address])
    c = cluster.start([b.address])
    d = cluster.start([c.address])
    assert cluster.agrees_within(rounds=2)
    links = {frozenset([delivery.sender, delivery.receiver]) for delivery in exchanges}
    assert links == {frozenset(pair) for pair in [(a, b), (b, c), (c, d)]}
    assert peers_of(b) == {a.address, c.address}


def test_a_fixed_link_outlasts_any_silence():
    cluster = Cluster.settled(2, neighbours_only=True)
    one, other = cluster.hosts
    cluster.partition([one], [other])
    cluster.run_rounds(20)
    assert (peers_of(one), peers_of(other)) == ({other.address}, {one.address})
    cluster.heal()
    assert cluster.agrees_within(rounds=4)


def test_fixed_links_to_the_dead_take_no_cycles_from_the_living():
    cluster = Cluster.settled(2, neighbours_only=True, silence=False)
    hub = cluster.hosts[0]
    for _ in range(20):
        visitor = cluster.start()
        cluster.run_for(0.1)
        cluster.crash(visitor)
    cluster.run_rounds(3)

    exchanges = cluster.record(Exchange)
    cluster.run_rounds(1)
    assert sum(delivery.sender is hub for delivery in exchanges) >= 19
    assert round_of(hub).number == round_of(cluster.hosts[1]).number


def test_a_ring_of_32_does_not_converge_in_20_cycles_and_names_the_remedy():
    cluster = Cluster(neighbours_only=True, audit=False)
    for place in range(32):
        cluster.start([f"node{(place + 1) % 32 + 1}:7420"])
    cluster.run_rounds(1.05)
    for host in cluster.hosts:
        assert not estimate_of(host).converged
        assert "--round-cycles" in cluster.warnings_of(host)["unconverged"]
