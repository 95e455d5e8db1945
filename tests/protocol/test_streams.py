"""Many streams in one exchange: they spread, stay apart, die out, and keep to the limits."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.fitting import Capacity, within
from dkde_node._protocol.gossip.ledger import Ledger
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._protocol.wire import codec
from dkde_node._simulator.data import summary_in
from dkde_node._simulator.network import Network
from tests.support.virtual_cluster import SEED, estimate_of
from tests.support.wire_examples import EXAMPLES


def stream(name, rows_by_label, column="x", revision=0, **fields):
    columns = (Column(column),)
    summaries = {
        label: Summary.of_rows(columns, np.array(rows, float)[:, None], None, 256)
        for label, rows in rows_by_label.items()
    }
    return SharedStream(name, Definition(columns, **fields), revision, summaries)


def after_a_round(*holdings, **settings):
    network = Network(settings=ProtocolSettings(**settings))
    for streams in holdings:
        network.add(SharedStreams(streams), [SEED])
    network.run_for(network.settings.pace.length_s + 0.01)
    return network


def counts(streams):
    return {
        (found.name, found.definition.names[0], label): pytest.approx(summary.count, rel=1e-4)
        for found in streams.all
        for label, summary in found.summaries.items()
    }


def test_streams_and_labels_that_one_node_holds_reach_all_and_a_node_without_rows_counts():
    network = after_a_round(
        [stream("a", {None: [1, 2], "red": [3]})],
        [stream("a", {"red": [4]}), stream("b", {None: [5]})],
        [],
    )
    for host in network.hosts:
        assert estimate_of(host).nodes == 3
        assert counts(estimate_of(host).streams) == {
            ("a", "x", None): 2,
            ("a", "x", "red"): 2,
            ("b", "x", None): 1,
        }


def test_two_definitions_of_one_name_neither_mix_nor_lose_rows_and_both_nodes_see_both():
    network = after_a_round(
        [stream("t", {None: [20, 21, 22]}, "celsius")], [stream("t", {None: [70]}, "fahrenheit")]
    )
    for host in network.hosts:
        heavier, lighter = estimate_of(host).streams.named("t")
        assert sorted(heavier.summaries[None].kernels.means[:, 0]) == [20, 21, 22]
        assert counts(SharedStreams([heavier, lighter])) == {
            ("t", "celsius", None): 3,
            ("t", "fahrenheit", None): 1,
        }


def test_the_latest_revision_of_a_definitions_other_fields_wins_everywhere():
    network = after_a_round(
        [stream("a", {None: [1]}, revision=1, window_s=60)],
        [stream("a", {None: [2]}, revision=2, window_s=30)],
    )
    for host in network.hosts:
        (found,) = estimate_of(host).streams.all
        assert (found.definition.window_s, found.count) == (30, pytest.approx(2))


def test_a_stream_that_no_node_defines_any_more_dies_out():
    network = after_a_round([stream("a", {None: [1]})], [])
    network.hosts[0].data = SharedStreams()
    network.run_for(10)
    assert not any(estimate_of(host).streams.named("a") for host in network.hosts)


def test_an_announced_definition_spreads_within_the_round_and_carries_no_rows():
    network = after_a_round([], [])
    one, other = (host.node.rounds for host in network.hosts)
    one.ledger.announce(stream("new", {None: [1]}))
    network.run_for(0.3)
    assert [found.count for found in other.ledger.mass.streams.named("new")] == [0]


def test_epoch_milliseconds_keep_their_variance_and_exact_extremes_on_every_node():
    network = Network(settings=ProtocolSettings(message_kernels=2, stored_kernels=3))
    for start in 0, 5:
        rows = 1.7e12 + np.arange(start, start + 5)
        network.add(SharedStreams([stream("default", {None: rows})]), [SEED])
    network.run_for(5.01)
    for host in network.hosts:
        summary = summary_in(estimate_of(host).streams)
        assert summary.kernels.moments()[1][0, 0] == pytest.approx(8.25, rel=1e-3)
        assert (summary.minimum[0], summary.maximum[0]) == (1.7e12, 1.7e12 + 9)


def test_the_largest_set_of_streams_that_wire_1_allows_fits_a_message():
    capacity = Capacity(streams=100, labels=100, mixtures=400)

    def longest(number):
        return chr(0x1F600 + number) * limits.MAX_NAME_CHARS  # four bytes each

    width = limits.MAX_COLUMNS
    columns = tuple(Column(longest(i), "log", 1e-3, 1e3) for i in range(width))
    definition = Definition(columns, (0.1,) * width, window_s=60.5, min_kernel_weight=0.5)
    rows = np.random.default_rng(0).normal(size=(12, width))
    summary = Summary(Kernels.at_rows(rows), np.full(width, 0.01), np.full(width, 99.0), 12.0)
    labels = {longest(i): summary for i in range(capacity.mixtures // capacity.streams)}
    largest = [
        SharedStream(str(number).rjust(limits.MAX_NAME_CHARS, "s"), definition, 1 << 62, labels)
        for number in range(capacity.streams)
    ]
    assert capacity.holds(largest)
    assert not capacity.holds([*largest, replace(largest[0], name="one-more")])

    half = Ledger(ProtocolSettings(), Mass.of_contributor(SharedStreams(largest), 1)).lend_half(1)
    body = codec.encode(structs.replace(EXAMPLES["exchange"], mass=half))
    assert 2 * limits.MIB < len(body) < limits.MAX_MESSAGE_BYTES
    arrived = codec.decode_request(body).mass.streams
    assert [found.count for found in arrived.all] == pytest.approx([24] * capacity.streams)


@pytest.mark.parametrize(
    ("capacity", "extra", "changes", "named"),
    [
        (Capacity(streams=2), stream("c", {None: [3]}), {}, "'c'"),
        (Capacity(streams=2), stream("0", {None: [3]}), {}, "'0'"),
        (Capacity(labels=2), stream("a", {"0": [3]}), {("a", "x", None): 1}, "'a (unlabelled 0)'"),
        (
            Capacity(mixtures=3),
            stream("b", {"0": [3]}),
            {("b", "x", None): 901},
            "'b (unlabelled 0)'",
        ),
    ],
)
def test_sides_that_together_exceed_a_limit_keep_the_heaviest_and_name_the_rest(
    capacity, extra, changes, named
):
    heavy = [stream("a", {"p": [1] * 700, "q": [1] * 800}), stream("b", {None: [2] * 900})]
    network = after_a_round(heavy, [extra], [], capacity=capacity)
    expected = {("a", "x", "p"): 700, ("a", "x", "q"): 800, ("b", "x", None): 900} | changes
    for host in network.hosts:
        assert counts(estimate_of(host).streams) == expected
        assert named in host.node.warnings(network.now)["left-out"]


@given(
    st.lists(st.dictionaries(st.sampled_from([None, *"abcde"]), st.integers(1, 9)), max_size=3),
    st.integers(1, 5),
    st.integers(3, 9),
)
@settings(max_examples=200)
def test_labels_past_any_limit_lose_no_row_and_the_lightest_go_first(sizes, labels, mixtures):
    given = [
        stream(f"s{place}", {label: [0] * rows for label, rows in own.items()})
        for place, own in enumerate(sizes)
    ]
    capacity = Capacity(labels=labels, mixtures=mixtures)
    fitted = within(SharedStreams(given), capacity)
    assert capacity.holds(fitted.all)
    for place, own in enumerate(sizes):
        (kept,) = fitted.named(f"s{place}")
        assert kept.count == sum(own.values())
        gone = [rows for label, rows in own.items() if label and label not in kept.summaries]
        assert all(own[label] >= max(gone, default=0) for label in kept.summaries if label)
        assert fitted.lost_labels_of(kept.name) == bool(gone)


def test_a_stream_that_may_lack_rows_is_known_even_when_too_many_are_left_out_to_name():
    def sized(name, rows):
        return stream(name, {None: [0] * rows})

    kept = [sized("heavy", 5000), sized("light", 10)]
    surplus = [sized(f"s{number}", 1) for number in range(30)] + [sized("z", 5)]
    first = within(SharedStreams(kept + surplus), Capacity(streams=2))
    both = within(first.joined(SharedStreams([sized("z", 20)])), Capacity(streams=2))
    assert both.named("z")[0].count == 20
    assert (both.lost_rows_of("z"), both.lost_rows_of("heavy")) == (True, False)


def test_a_label_that_the_first_release_left_out_has_taken_its_rows_along():
    assert SharedStreams([], ["a (label video)"]).lost_rows_of("a")


def test_wide_streams_give_way_in_a_message_before_a_narrow_one_does():
    rng = np.random.default_rng(0)
    columns = tuple(Column(f"x{place}") for place in range(16))
    wide = Summary.of_rows(columns, rng.normal(size=(20, 16)), None, 256)
    streams = [
        SharedStream(
            f"wide{place}", Definition(columns), 0, dict.fromkeys(map(str, range(95)), wide)
        )
        for place in range(4)
    ]
    narrow = stream("latency", {None: rng.lognormal(size=5000)})
    sent = ProtocolSettings().sendable(SharedStreams([*streams, narrow]))
    assert len(sent.named("latency")[0].summaries[None].kernels) == 128
    assert len(codec.encode(structs.replace(EXAMPLES["fetched"], streams=sent))) < 1.2 * limits.MIB


def test_lost_labels_are_told_of_even_when_there_is_no_room_to_name_their_stream():
    columns = (Column("x"),)
    one = Summary.of_rows(columns, np.ones((1, 1)), None, 1)
    held = {"cut": {None: one, "a": one}, "plain": {None: one}, "whole": {"a": one, "b": one}}
    marks = [*(f"gone{n}" for n in range(limits.MAX_LEFT_OUT_NAMES)), "cut (unlabelled b)"]
    streams = SharedStreams(
        (SharedStream(name, Definition(columns), 0, own) for name, own in held.items()), marks
    ).scaled(0.5)
    assert len(streams.left_out) <= limits.MAX_LEFT_OUT_NAMES
    assert [name for name in held if streams.lost_labels_of(name)] == ["cut"]
