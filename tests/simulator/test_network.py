import doctest
from collections import Counter

import pytest

from dkde_node._protocol.messages import Exchange, Greeting, Request
from dkde_node._simulator import network as network_module
from dkde_node._simulator.clock import VirtualClock
from dkde_node._simulator.data import streams_of
from dkde_node._simulator.links import Conditions
from dkde_node._simulator.network import Network


def pair(**conditions):
    network = Network(random_seed=3)
    network.conditions = Conditions(**conditions)
    first = network.add(streams_of([1.0]))
    second = network.add(streams_of([2.0]), [first.address])
    seen = []
    network.observers.append(seen.append)
    return network, first, second, seen


def outcomes_of(host):
    """Each call's outcomes, as the node is told them: (time, reply or failure)."""
    told = {}

    def recording(method):
        def record(now, call, outcome):
            told.setdefault(call, []).append((now, outcome))
            return method(now, call, outcome)

        return record

    host.node.on_reply = recording(host.node.on_reply)
    host.node.on_failure = recording(host.node.on_failure)
    return told


def requests(seen):
    return [delivery for delivery in seen if isinstance(delivery.message, Request)]


def test_the_example_in_the_docstring_runs():
    result = doctest.testmod(network_module)
    assert result.attempted
    assert not result.failed


def test_actions_run_by_time_and_then_in_the_order_given():
    clock, ran = VirtualClock(), []
    for time, name in [(2, "c"), (1, "a"), (1, "b"), (4, "late")]:
        clock.at(time, lambda name=name: ran.append((clock.now, name)))
    clock.run_to(3)
    assert (ran, clock.now) == ([(1, "a"), (1, "b"), (2, "c")], 3)


def test_the_counters_add_up_to_the_bodies_delivered():
    network, first, second, seen = pair()
    network.run_for(2.1)
    for host in first, second:
        assert host.bytes_sent == sum(d.size_bytes for d in seen if d.sender is host) > 0
    assert network.bytes_sent == first.bytes_sent + second.bytes_sent


def test_a_dead_address_fails_at_once_as_undelivered():
    network, first, second, _ = pair()
    network.crash(first)
    told = outcomes_of(second)
    network.run_for(0.1)
    [[(time, failure)]] = told.values()
    assert failure.undelivered
    assert time < 0.01


@pytest.mark.parametrize(("loss", "arrives"), [("request_loss", False), ("reply_loss", True)])
def test_a_lost_message_ends_in_a_timeout_that_leaves_doubt(loss, arrives):
    network, _, second, seen = pair(**{loss: 1.0})
    told = outcomes_of(second)
    network.run_for(3)
    assert told
    for call, [(time, failure)] in told.items():
        assert time == pytest.approx(call.sent_at + call.timeout_s)
        assert not failure.undelivered
    assert bool(seen) == arrives


def test_a_duplicated_request_arrives_twice_and_has_one_outcome():
    network, _, second, seen = pair(duplication=1.0)
    told = outcomes_of(second)
    network.run_for(3.1)
    exchanges = Counter(d.message.id for d in seen if isinstance(d.message, Exchange))
    assert set(exchanges.values()) == {2}
    assert {len(outcomes) for outcomes in told.values()} == {1}


@pytest.mark.parametrize(("jitter_s", "in_order"), [(0, True), (0.45, False)])
def test_jitter_reorders_messages(jitter_s, in_order):
    network, _, second, seen = pair(jitter_s=jitter_s)
    network.run_for(4.5)
    ages = [d.message.header.clock.age_s for d in requests(seen) if d.sender is second]
    assert (ages == sorted(ages)) == in_order


def test_a_cut_stops_one_direction_only():
    network, first, second, seen = pair()
    network.cut([first], [second])
    network.run_for(2)
    assert {delivery.receiver for delivery in seen} == {first}


def test_a_firewall_stops_calls_and_lets_replies_through():
    network, first, second, seen = pair()
    network.cut([first], [second], replies_pass=True)
    network.run_for(2)
    assert {delivery.sender for delivery in requests(seen)} == {second}
    assert second.node.exchanges["completed"]


def test_a_forwarded_address_reaches_the_host_behind_it():
    network = Network()
    hidden = network.add(streams_of([1.0]), advertise="10.0.0.1:7420")
    network.forwards["gateway:8000"] = hidden.address
    outside = network.add(streams_of([2.0]), ["gateway:8000"])
    assert network.run_until(lambda: outside.node.exchanges["completed"], within_s=2)


def test_a_frozen_host_does_nothing_until_it_thaws_and_then_reads_its_backlog():
    network, first, _, seen = pair()
    network.freeze(first)
    network.run_for(2)
    assert (seen, first.bytes_sent) == ([], 0)
    network.thaw(first)
    assert sum(isinstance(delivery.message, Greeting) for delivery in seen) > 1


def test_a_host_that_leaves_goes_down_once_it_has_said_farewell():
    network, first, second, _ = pair()
    network.run_for(1.1)
    network.leave(second)
    assert second.state == "up"
    network.run_for(0.1)
    assert network.hosts == [first]
    assert not first.node.membership.view.peers


@pytest.mark.parametrize("remember_peers", [True, False])
def test_a_host_that_moves_without_seeds_rejoins_only_through_remembered_peers(remember_peers):
    network, first, second, _ = pair()
    network.run_for(1)
    again = network.restart(second, [], address="moved:1", remember_peers=remember_peers)
    network.run_for(2)
    assert again.node.identity.incarnation == 2
    assert (first.node.identity.id in again.node.membership.view.peers) == remember_peers
