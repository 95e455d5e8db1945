"""Exchanges move mass: overlapping, repeated, lost or replayed, they never create any."""

from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import Kernels
from dkde_node._protocol.calls import Failure
from dkde_node._protocol.messages import Exchange, Exchanged, Fetched, Identity, Refusal
from dkde_node._protocol.node import Node
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.wire import codec
from dkde_node._simulator.data import kernels_in, streams_of
from dkde_node._simulator.links import Conditions
from tests.support.virtual_cluster import Cluster, count_of, estimate_of

TIMEOUT = Failure("it timed out")
NO_CONNECTION = Failure("it refused the connection", undelivered=True)
SETTINGS = ProtocolSettings(message_kernels=3, stored_kernels=5, round_cycles=400)


def node_with(rows, number):
    streams = streams_of(rows, SETTINGS)
    return Node(SETTINGS, Identity(number, 1), f"n{number}:1", lambda: streams, Random(number), 0)


def held(node):
    return kernels_in(node.rounds.ledger.mass.streams)


def answer(node, now, call):
    request = codec.decode_request(codec.encode(call.request))
    return codec.decode_reply(codec.encode(node.on_request(now, request)))


def start_exchange(caller, callee, now=0.0):
    """The caller greets the callee, its only peer, and makes the call that carries its half."""
    caller.membership.view.peers.clear()
    caller.membership.view.meet(now, callee.identity, callee.address)
    greetings = [c for c in caller.advance(now) if not isinstance(c.request, Exchange)]
    (greeting,) = [c for c in greetings if c.peer is not None]
    (call,) = caller.on_reply(now, greeting, answer(callee, now, greeting))
    return call


def next_attempt(caller):
    while True:
        now = caller.deadline
        for call in caller.advance(now):
            if isinstance(call.request, Exchange):
                return now, call


@pytest.fixture
def pair():
    return node_with([0.0] * 8, 1), node_with([1.0] * 2, 2)


def test_an_exchange_leaves_each_side_with_half_of_both(pair):
    caller, callee = pair
    call = start_exchange(caller, callee)
    assert (held(caller).weight, held(callee).weight) == (4, 2)
    reply = answer(callee, 0, call)
    assert (held(caller).weight, held(callee).weight) == (4, 5)
    caller.on_reply(0, call, reply)
    for node in pair:
        kernels = held(node)
        assert dict(zip(kernels.means[:, 0], kernels.weights, strict=True)) == {0: 4, 1: 1}


def test_after_a_lost_reply_the_repeat_gets_the_same_answer_and_is_applied_once(pair):
    caller, callee = pair
    first = start_exchange(caller, callee)
    lost = answer(callee, 0, first)
    now, second = next_attempt(caller)
    caller.on_reply(now, second, answer(callee, now, second))
    caller.on_reply(now, first, lost)  # it was only slow
    assert (held(caller).weight, held(callee).weight) == (5, 5)


def test_a_half_is_taken_back_when_no_connection_was_made(pair):
    caller, callee = pair
    caller.on_failure(0, start_exchange(caller, callee), NO_CONNECTION)
    assert held(caller).weight == 8


def test_a_half_is_taken_back_when_the_callee_refuses_it(pair):
    caller, callee = pair
    call = start_exchange(caller, callee)
    callee.leave(0)
    caller.on_reply(0, call, answer(callee, 0, call))
    assert (held(caller).weight, held(callee).weight) == (8, 2)


def test_a_half_is_given_up_within_the_patience_if_any_attempt_may_have_arrived(pair):
    caller, callee = pair
    first = start_exchange(caller, callee)
    now, second = next_attempt(caller)
    caller.on_failure(now, second, NO_CONNECTION)
    caller.on_failure(now, first, TIMEOUT)
    caller.advance(0.15 * SETTINGS.pace.length_s)
    assert (held(caller).weight, caller.rounds.ledger.lent) == (4, {})
    assert caller.exchanges["abandoned"] == 1


def test_a_reply_that_comes_after_its_round_is_dropped(pair):
    caller, callee = pair
    call = start_exchange(caller, callee)
    caller.on_reply(SETTINGS.pace.length_s + 1, call, answer(callee, 0, call))
    assert (held(caller).weight, held(caller).means.tolist()) == (8, [[0]])


def test_a_node_refuses_exchanges_past_its_limit_for_one_round(pair, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXCHANGES_PER_ROUND", 1)
    caller, callee = pair
    assert isinstance(answer(callee, 0, start_exchange(caller, callee)), Exchanged)
    assert answer(callee, 0.25, start_exchange(caller, callee, 0.25)).reason == "busy"


def test_a_repeat_whose_reply_has_left_the_cache_is_still_not_applied_again(pair, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CACHED_REPLY_BYTES", 0)
    caller, callee = pair
    call = start_exchange(caller, callee)
    answer(callee, 0, call)
    assert answer(callee, 0, call).mass.census.share == 0
    assert held(callee).weight == 5


STEP = st.tuples(
    st.sampled_from(["start", "start", "arrive", "arrive", "return", "return", "lose"]),
    st.integers(0, 11),
)


@given(st.lists(STEP, min_size=15, max_size=40))
def test_any_interleaving_of_exchanges_keeps_weight_mean_and_variance(steps):
    """A request that has arrived stays on the wire, so it may arrive again at any time."""
    rows = [np.arange(3.0 * size) + 10 * size for size in (1, 2, 3, 4)]
    nodes = {f"n{i}:1": node_with(part, i) for i, part in enumerate(rows)}
    now, requests, replies = 0.0, [], []

    def arrive(caller, call):
        replies.append((caller, call, answer(nodes[call.address], now, call)))

    for step, pick in steps:
        if step == "start":
            caller, callee = nodes[f"n{pick % 4}:1"], nodes[f"n{(pick + 1 + pick // 4) % 4}:1"]
            now += SETTINGS.cycle_s
            requests.append((caller, start_exchange(caller, callee, now)))
        elif step == "arrive" and requests:
            arrive(*requests[pick % len(requests)])
        elif step in ("return", "lose") and replies:
            caller, call, reply = replies.pop(pick % len(replies))
            if step == "return":
                caller.on_reply(now, call, reply)
    for request in requests:
        arrive(*request)
    for caller, call, reply in replies:
        caller.on_reply(now, call, reply)

    total, pooled = Kernels.union([held(node) for node in nodes.values()]), np.concatenate(rows)
    mean, covariance = total.moments()
    assert total.weight == pytest.approx(len(pooled), rel=1e-12)
    assert mean[0] == pytest.approx(pooled.mean(), rel=1e-12)
    assert covariance[0, 0] == pytest.approx(pooled.var(), rel=1e-6)
    assert sum(n.rounds.ledger.mass.census.share for n in nodes.values()) == pytest.approx(4)


def test_a_replayed_exchange_moves_no_mass_then_or_later_or_on_another_node():
    cluster = Cluster.settled(3)
    exchanges = cluster.record(Exchange)
    cluster.run_rounds(0.2)
    overheard = exchanges.copy()

    def replay_moves_nothing():
        before = [host.node.rounds.ledger.mass for host in cluster.hosts]
        for host in cluster.hosts:
            for delivery in overheard:
                host.node.on_request(cluster.now, delivery.message)
        return before == [host.node.rounds.ledger.mass for host in cluster.hosts]

    assert len(overheard) > 10
    assert replay_moves_nothing()
    cluster.run_rounds(0.6)  # the replies have left the cache
    assert replay_moves_nothing()
    cluster.restart(cluster.hosts[0])
    assert replay_moves_nothing()
    cluster.run_rounds(1)
    assert replay_moves_nothing()
    assert isinstance(cluster.hosts[1].node.on_request(cluster.now, overheard[0].message), Refusal)
    assert cluster.agrees_within(rounds=2)


def test_when_every_request_arrives_twice_and_out_of_order_the_count_stays_exact():
    cluster = Cluster.settled(4)
    cluster.conditions = Conditions(jitter_s=0.2, duplication=1)
    cluster.run_rounds(2)
    assert cluster.agrees()
    assert count_of(cluster.hosts[0]) == pytest.approx(240, rel=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("nodes", [2, 8])
def test_with_a_fifth_of_all_messages_lost_every_round_is_published_within_kl_1e_3(nodes):
    cluster = Cluster.settled(nodes)
    cluster.conditions = Conditions(0.005, 0.01, request_loss=0.2, reply_loss=0.2)
    for number in range(2, 8):
        cluster.run_rounds(1)
        assert {estimate_of(host).round for host in cluster.hosts} == {number}
        assert cluster.agrees()


def test_a_link_slower_than_the_cycle_converges_without_repeats():
    cluster = Cluster(4)
    cluster.conditions = Conditions(delay_s=0.15)
    cluster.run_rounds(1)
    exchanges = cluster.record(Exchange)
    cluster.run_rounds(2.1)
    assert cluster.agrees()
    assert len(exchanges) == len({delivery.message.id for delivery in exchanges})


def test_nodes_with_7_and_9000_rows_weigh_in_by_their_rows():
    cluster = Cluster()
    few, many = cluster.start(rows=7), cluster.start(rows=9000)
    assert cluster.agrees_within(rounds=2)
    expected = 7 * kernels_in(few.data).moments()[0] + 9000 * kernels_in(many.data).moments()[0]
    for host in few, many:
        assert count_of(host) == pytest.approx(9007, rel=1e-4)
        assert kernels_in(estimate_of(host).streams).moments()[0] == pytest.approx(
            expected / 9007, rel=1e-4
        )


def test_no_message_holds_over_l_kernels_and_no_node_over_m():
    cluster = Cluster(message_kernels=5, stored_kernels=9, silence=False)
    sent, kept = set(), set()

    def measure(delivery):
        message, state = delivery.message, delivery.receiver.node.rounds
        if isinstance(message, Exchange | Exchanged | Fetched):
            streams = message.streams if isinstance(message, Fetched) else message.mass.streams
            sent.add((type(message), len(kernels_in(streams) or ())))
            kept.add(len(kernels_in(state.ledger.mass.streams) or ()))

    cluster.observers.append(measure)
    for _ in range(4):
        cluster.start()
        cluster.run_rounds(0.7)
    assert {(Exchange, 5), (Exchanged, 5), (Fetched, 5)} <= sent
    assert (max(size for _, size in sent), max(kept)) == (5, 9)
    assert max(len(kernels_in(estimate_of(host).streams)) for host in cluster.hosts) == 9


def test_more_nodes_than_tokens_count_themselves():
    cluster = Cluster(24, message_kernels=2, stored_kernels=2, audit=False)
    cluster.run_rounds(1.05)
    for host in cluster.hosts:
        assert estimate_of(host).nodes == 24
        assert count_of(host) == pytest.approx(24 * 60, rel=2e-3)
