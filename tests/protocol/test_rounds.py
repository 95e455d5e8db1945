"""Rounds go on, and publish only what is whole, through freezes, odd paces and odd numbers."""

from functools import partial
from random import Random

import pytest
from msgspec.structs import replace

from dkde_node import _limits as limits
from dkde_node._protocol.messages import Exchange, Refusal
from dkde_node._protocol.node import Node
from tests.support.virtual_cluster import SEED, Cluster, estimate_of, round_of


def age_s(cluster, host):
    return cluster.now - estimate_of(host).finished_at


def exchange_in_round(cluster, number):
    """An honest exchange that is changed to claim this round, and the host that it is for."""
    exchanges = cluster.record(Exchange)
    cluster.run_for(cluster.settings.cycle_s)
    request, callee = exchanges[-1].message, exchanges[-1].receiver
    header = replace(request.header, clock=replace(request.header.clock, number=number))
    return replace(request, header=header, id=1), callee


class SkewedNode:
    """A host's node, begun again on a clock that differs from the network's."""

    def __init__(self, host, now, skew_s):
        old, self._skew_s = host.node, skew_s
        self._node = Node(
            old.settings,
            old.identity,
            old.address,
            lambda: host.data,
            Random(old.identity.id),
            now + skew_s,
        )

    @property
    def deadline(self):
        return self._node.deadline - self._skew_s + 1e-9  # never early, whatever the rounding

    def __getattr__(self, name):
        found = getattr(self._node, name)
        return partial(self._call, found) if callable(found) else found

    def _call(self, method, now, *arguments):
        return method(now + self._skew_s, *arguments)


def test_clocks_that_are_an_hour_apart_either_way_share_rounds_and_count_once():
    """The protocol is never told the wall clock, so a jump of it can show only as a skew."""
    cluster = Cluster(1)
    for skew_s in 3600, -3600:
        host = cluster.start([])
        host.node = SkewedNode(host, cluster.now, skew_s)
        cluster.set_seeds(host, [SEED])
    cluster.run_rounds(0.1)
    for number in 1, 2:
        cluster.run_rounds(1)
        assert [estimate_of(host).round for host in cluster.hosts] == [number] * 3
        assert cluster.agrees()


def test_the_others_stay_accurate_while_one_node_is_frozen():
    cluster = Cluster.settled(5)
    *others, frozen = cluster.hosts
    cluster.run_to_age(frozen, 0.5)
    cluster.freeze(frozen)
    cluster.run_rounds(0.6)
    assert all(cluster.serves(host) for host in others)
    cluster.run_rounds(1)
    assert cluster.always(lambda: estimate_of(others[0]).converged, rounds=1)
    assert cluster.agrees(others)

    cluster.thaw(frozen)
    assert cluster.agrees_within(rounds=4)


@pytest.mark.parametrize("unable_to", ["receive", "send"])
def test_the_others_stay_accurate_beside_a_node_with_a_one_way_link(unable_to):
    cluster = Cluster.settled(5)
    *others, impaired = cluster.hosts
    cluster.cut(*((others, [impaired]) if unable_to == "receive" else ([impaired], others)))
    assert cluster.agrees_within(rounds=3, among=others)
    for _ in range(2):
        cluster.run_rounds(1)
        assert cluster.agrees(others)

    cluster.heal()
    assert cluster.agrees_within(rounds=4)


def test_a_node_that_wakes_from_a_minutes_freeze_does_not_pass_its_old_round_off_as_fresh():
    cluster = Cluster.settled(3)
    sleeper = cluster.hosts[-1]
    cluster.run_to_age(sleeper, 0.95)
    held, interrupted = estimate_of(sleeper), round_of(sleeper).number
    cluster.freeze(sleeper)
    cluster.run_for(60)
    cluster.partition([sleeper], cluster.hosts[:-1])
    cluster.thaw(sleeper)

    assert estimate_of(sleeper) is held
    assert age_s(cluster, sleeper) > 60
    assert {"stall", "stale"} <= cluster.warnings_of(sleeper).keys()
    cluster.heal()
    assert cluster.always(
        lambda: all(estimate_of(host).round != interrupted for host in cluster.hosts), rounds=0.4
    )
    assert age_s(cluster, sleeper) < 5  # a peer's
    assert cluster.agrees_within(rounds=3)


def test_a_round_in_which_a_node_stalled_is_published_by_the_others_only():
    cluster = Cluster.settled(3)
    steady, _, stalling = cluster.hosts
    cluster.run_to_age(stalling, 0.4)
    number = round_of(stalling).number
    cluster.freeze(stalling)
    cluster.run_rounds(0.4)
    cluster.thaw(stalling)
    cluster.run_rounds(0.25)
    assert (estimate_of(steady).round, estimate_of(stalling).round) == (number, number - 1)


def test_nodes_that_differ_in_caps_all_serve_the_pooled_density():
    cluster = Cluster()
    for sent, kept in [(32, 32), (32, 200), (1024, 1024), (128, 40)]:
        cluster.start(message_kernels=sent, stored_kernels=kept)
    assert cluster.agrees_within(rounds=2)
    assert not any(cluster.warnings_of(host) for host in cluster.hosts)


@pytest.mark.slow
@pytest.mark.parametrize(("cycle_s", "length_s"), [(0.1, 5), (0.5, 10)])
def test_beside_a_node_of_another_pace_all_keep_publishing_and_name_it(cycle_s, length_s):
    cluster = Cluster.settled(3, silence=False)
    odd = cluster.start(cycle_s=cycle_s)
    assert cluster.run_until(cluster.agrees, within_s=4 * length_s)
    assert cluster.always(
        lambda: all(age_s(cluster, host) < 1.01 * length_s for host in cluster.hosts),
        rounds=2 * length_s / 5,
    )
    assert odd.address in cluster.warnings_of(cluster.hosts[0])["pace"]
    assert "--cycle" in cluster.warnings_of(odd)["pace"]


@pytest.mark.slow
@pytest.mark.parametrize("slowness", [{"round_interval_s": 7200}, {"cycle_s": 100}], ids=str)
@pytest.mark.parametrize("going", ["crash", "leave"])
def test_a_slower_pace_holds_while_its_node_lives_and_lapses_soon_after(slowness, going):
    cluster = Cluster.settled(6, audit=False, view_size=4)
    hosts, slow = cluster.hosts, cluster.start(**slowness)
    cluster.run_rounds(3)
    number = round_of(hosts[0]).number
    cluster.run_rounds(6)
    assert {round_of(host).number for host in cluster.hosts} == {number}
    assert all("pace" in cluster.warnings_of(host) for host in hosts)

    getattr(cluster, going)(slow)
    gone_at = cluster.now
    cluster.run_rounds(4)
    assert all(estimate_of(host).finished_at > gone_at for host in hosts)
    assert {round_of(host).pace for host in hosts} == {cluster.settings.pace}
    assert not any("pace" in cluster.warnings_of(host) for host in hosts)


@pytest.mark.parametrize("below", [0, 1, 1 << 40])
def test_a_round_number_at_or_near_the_largest_is_refused_and_changes_nothing(below):
    cluster = Cluster.settled(3)
    request, callee = exchange_in_round(cluster, limits.MAX_ROUND_NUMBER - below)
    state = callee.node.rounds
    before = state.round, state.round.number, state.ledger.mass, state.estimate

    assert isinstance(callee.node.on_request(cluster.now, request), Refusal)
    assert (state.round, state.round.number, state.ledger.mass, state.estimate) == before
    cluster.run_rounds(1)
    assert cluster.agrees()
    assert estimate_of(callee).round == before[1]


def test_a_leap_in_round_numbers_is_bounded_and_rounds_and_joins_go_on():
    cluster = Cluster.settled(3)
    request, callee = exchange_in_round(cluster, 1 << 60)
    number = round_of(callee).number
    for _ in range(3):
        assert isinstance(callee.node.on_request(cluster.now, request), Refusal)
    assert round_of(callee).number == number + 3 * limits.MAX_ROUND_ADVANCE

    cluster.start()
    assert cluster.agrees_within(rounds=4)


def test_a_message_from_an_older_round_moves_no_mass_and_is_told_the_current_one():
    cluster = Cluster.settled(3)
    request, callee = exchange_in_round(cluster, 1)
    mass = callee.node.rounds.ledger.mass
    reply = callee.node.on_request(cluster.now, request)
    assert (reply.reason, reply.header.clock.number) == ("other-round", 2)
    assert callee.node.rounds.ledger.mass is mass


def test_with_min_nodes_a_cut_off_node_keeps_the_fleets_last_estimate():
    cluster = Cluster.settled(4, min_nodes=3)
    everyone = cluster.hosts
    *fleet, cut_off = everyone
    cluster.run_to_age(cut_off, 0.9)
    cluster.partition(fleet, [cut_off])
    cluster.run_rounds(5)
    assert cluster.agrees(fleet)
    assert cluster.serves(cut_off, among=everyone)
    assert age_s(cluster, cut_off) > 20
    assert "1 of the 3 nodes" in cluster.warnings_of(cut_off)["min-nodes"]

    cluster.heal()
    assert cluster.run_until(lambda: age_s(cluster, cut_off) < 5, within_s=2)
    assert cluster.agrees_within(rounds=3)
    assert "min-nodes" not in cluster.warnings_of(cut_off)


def test_with_min_nodes_a_narrower_estimate_is_neither_published_nor_copied():
    cluster = Cluster.settled(2)
    demanding = cluster.start(min_nodes=4)
    cluster.run_rounds(3)
    assert estimate_of(demanding) is None
    cluster.start()
    assert cluster.agrees_within(rounds=3)
