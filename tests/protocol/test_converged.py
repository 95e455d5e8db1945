"""`converged` speaks of rows: no answer that is called so has missed or miscounted many."""

import pytest

from dkde_node._simulator.links import Conditions
from tests.support.virtual_cluster import Cluster, count_of, estimate_of, round_of


def errors_when_converged(cluster, true_count, since):
    estimates = ((host, estimate_of(host)) for host in cluster.hosts)
    fresh = [host for host, e in estimates if e and e.converged and e.finished_at > since]
    return [abs(count_of(host) / true_count - 1) for host in fresh]


@pytest.mark.parametrize("random_seed", range(3))
def test_one_heavy_node_on_a_bad_link_among_many_is_not_passed_off_as_mixed(random_seed):
    cluster = Cluster(random_seed=random_seed, audit=False, mixing="gossip", silence=False)
    hosts = [cluster.start(rows=10, message_kernels=4) for _ in range(39)]
    heavy = cluster.start(rows=1560, message_kernels=4)
    cluster.run_rounds(1)
    heavy.conditions = Conditions(delay_s=0.3, request_loss=0.3, reply_loss=0.3)
    since, doubted = cluster.now + 1, 0
    for _ in range(3):
        cluster.run_to_age(hosts[0], 0.99)
        lives = [host.node.rounds.live(cluster.now) for host in hosts]
        doubted += sum(not live.converged for live in lives)
        cluster.run_for(0.2)
        assert max(errors_when_converged(cluster, 1950, since), default=0) < 0.02
    assert doubted


@pytest.mark.parametrize("mixing", ["gossip", "gather"])
def test_a_node_that_cannot_keep_up_says_so_and_nobody_calls_a_round_without_it_converged(mixing):
    cluster = Cluster.settled(5, mixing=mixing, silence=False)
    first, starved = cluster.hosts[0], cluster.hosts[4]
    cluster.run_to_age(first, 0.95)
    since = cluster.now + 1
    for _ in range(6):
        cluster.freeze(starved)  # for most of each round
        cluster.run_to_age(first, 0.75)
        cluster.thaw(starved)
        cluster.run_to_age(first, 0.95)
        assert "stall" in cluster.warnings_of(starved)
        assert max(errors_when_converged(cluster, 300, since), default=0) < 0.02
    assert not estimate_of(first).converged
    assert "unconverged" in cluster.warnings_of(first)
    assert cluster.agrees_within(rounds=2)


def test_a_gathered_round_that_misses_a_node_is_held_back_until_the_next_confirms_it():
    cluster = Cluster.settled(5, mixing="gather")
    host = cluster.hosts[0]
    cluster.run_to_age(host, 0.99)
    cluster.crash(cluster.hosts[3])
    cluster.run_rounds(1)
    assert (estimate_of(host).round, estimate_of(host).nodes) == (round_of(host).number - 1, 5)
    cluster.run_rounds(1)
    assert cluster.agrees()


def test_a_missing_node_that_holds_hardly_a_row_holds_no_round_back():
    cluster = Cluster(mixing="gather", silence=False)
    hosts = [cluster.start(rows=rows) for rows in (500, 500, 500, 2)]
    cluster.run_rounds(3)
    cluster.run_to_age(hosts[0], 0.99)
    cluster.crash(hosts[3])
    cluster.run_rounds(1)
    assert cluster.agrees()


@pytest.mark.parametrize("mixing", ["gossip", "gather"])
def test_a_starved_node_that_has_lost_its_peers_does_not_call_its_own_rows_converged(mixing):
    cluster = Cluster.settled(3, mixing=mixing, silence=False)
    starved, *others = cluster.hosts
    cluster.run_to_age(starved, 0.5)
    cluster.partition([starved], others)
    lone = []
    for _ in range(4):
        cluster.freeze(starved)
        cluster.run_rounds(0.6)
        cluster.thaw(starved)
        for _ in range(3):
            cluster.run_rounds(1)
            lone += [e.converged for e in [estimate_of(starved)] if e.nodes == 1]
    assert lone
    assert not any(lone)
    cluster.run_rounds(9)
    assert estimate_of(starved).converged
