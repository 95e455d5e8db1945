"""How many kernels each stream gets in a message, and that any state fits either wire format."""

import msgpack
import msgspec
import numpy as np
import pytest

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol import fitting
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._protocol.wire import v1_streams
from dkde_node._simulator.data import kernels_in, plain_columns, streams_of
from tests.support.compact import decoded, encoded
from tests.support.exact import quantile_errors
from tests.support.heavy_tails import served_quantiles

DEFAULTS = ProtocolSettings()


def stream(name, labels, width=1, rows=3000, kernels=256):
    """Every label holds the same rows."""
    columns, values = plain_columns(width), np.random.default_rng(0).lognormal(size=(rows, width))
    summary = Summary.of_rows(columns, values, None, kernels)
    return SharedStream(
        name, Definition(columns), 0, dict.fromkeys(map(str, range(labels)), summary)
    )


def caps(streams):
    return {found.name: found.summaries.largest for found in streams.all}


def through_wire_1(streams):
    body = msgspec.msgpack.encode(v1_streams.pack_streams(streams))
    assert len(body) < limits.MAX_MESSAGE_BYTES - 200_000
    return v1_streams.unpack_streams(SharedStreams, msgpack.unpackb(body, max_array_len=1024))


def through_wire_2(streams):
    body = encoded(streams)
    assert len(body) < limits.MAX_MESSAGE_BYTES - 200_000
    return decoded(body)


@pytest.mark.parametrize("rows", [400, 2000, 50_000])
@pytest.mark.parametrize("tails", [2, 4, 100])
def test_one_stream_of_two_columns_gets_the_kernels_that_a_light_message_holds(rows, tails):
    held = streams_of(np.random.default_rng(0).standard_t(tails, (rows, 2))).scaled(0.377)
    sent = DEFAULTS.sendable(held)
    assert len(kernels_in(sent)) >= (128 if rows < 1000 else 145)
    assert 0.7 < len(encoded(sent)) / limits.CHEAP_GOSSIP_BYTES < 1.1


def test_the_default_gives_128_kernels_to_a_heavier_state_and_a_chosen_l_is_kept():
    one, several = (SharedStreams([stream("a", labels)]) for labels in (1, 8))
    assert [caps(DEFAULTS.sendable(held))["a"] for held in (one, several)] == [256, 128]
    for chosen in 50, 128, 256:
        settings = ProtocolSettings(message_kernels=chosen)
        assert [caps(settings.sendable(held))["a"] for held in (one, several)] == [chosen] * 2


def test_200_series_keep_p50_and_p99_over_three_hops_in_150_kb():
    rng, columns, q = np.random.default_rng(0), (Column("ms"),), [0.5, 0.99]
    series = {
        f"/route/{label}": rng.lognormal(rng.uniform(1, 5), rng.uniform(0.4, 1.2), rows).round(3)
        for label, rows in enumerate(np.geomspace(1500, 15_000, 200).astype(int))
    }
    held = SharedStreams()
    for node in range(3):
        own = {k: Summary.of_rows(columns, x[node::3, None], None, 256) for k, x in series.items()}
        held = held.joined(SharedStreams([SharedStream("s", Definition(columns), 0, own)]))
        body = encoded(DEFAULTS.forwardable(held))
        held = decoded(body)
    assert 0.7 < len(body) / limits.CHEAP_GATHER_BYTES < 1.1
    for label, summary in held.named("s")[0].summaries.items():
        assert summary.count == len(series[label])
        served = served_quantiles(summary, columns[0], q)
        assert quantile_errors(served, series[label], q).max() < 0.01


@pytest.mark.parametrize(
    ("streams", "labels", "kernels"), [(80, 25, 128), (500, 10, 104), (5, 1000, 104)]
)
def test_thousands_of_series_fit_a_message_without_being_coarse(streams, labels, kernels):
    one = stream("s", labels, kernels=128)
    held = SharedStreams(
        SharedStream(f"s{n}", one.definition, 0, one.summaries) for n in range(streams)
    )
    arrived = through_wire_2(DEFAULTS.sendable(held))
    assert not arrived.left_out
    assert min(caps(arrived).values()) >= kernels
    assert [found.count for found in arrived.all] == [one.count] * streams


def test_a_wide_stream_is_coarsened_alone_and_says_so():
    others = [stream("pair", 1, width=2), stream("latency", 1000, kernels=128), stream("none", 0)]
    sent = DEFAULTS.sendable(SharedStreams([stream("wide", 300, 16, kernels=64), *others]))
    arrived = through_wire_2(sent)
    assert caps(arrived) | {"wide": 0} == {"wide": 0, "pair": 128, "latency": 128, "none": 0}
    assert [name for name in caps(arrived) if arrived.lost_detail_of(name)] == ["wide"]


def test_many_coarse_streams_cast_no_doubt_on_the_rows_of_any():
    held = SharedStreams(stream(f"s{n}", 1, kernels=32) for n in range(30))
    fitted = fitting.reduced(held, 128, 30 * 16 * 5, "balanced")
    assert set(caps(fitted).values()) == {16}
    assert all(map(fitted.lost_detail_of, caps(fitted)))
    assert not any(map(fitted.lost_rows_of, caps(fitted)))


def test_wire_1_keeps_the_heaviest_of_what_is_past_its_limits_and_marks_the_rest():
    light = [stream(f"s{n}", 1, rows=1 + n) for n in range(120)]
    labelled = [stream(f"t{n}", 1000, kernels=32) for n in range(4)]
    arrived = through_wire_1(SharedStreams([*light, *labelled]))
    assert {found.name: found.count for found in arrived.all} == {
        held.name: pytest.approx(held.count) for held in (*light[24:], *labelled)
    }
    assert arrived.lost_rows_of("s0")
    assert not arrived.lost_rows_of("t0")


@pytest.mark.parametrize("carried", [through_wire_1, through_wire_2])
@pytest.mark.parametrize(("streams", "width"), [(500, 16), (5, 1)])
def test_the_longest_names_cost_the_lightest_labels_or_streams_and_that_is_marked(
    carried, streams, width
):
    def longest(number):
        return chr(0x1F000 + number) * limits.MAX_NAME_CHARS  # four bytes each

    definition = Definition(tuple(Column(longest(c)) for c in range(width)))
    one = Summary(Kernels.at_rows(np.ones((1, width))), np.ones(width), np.ones(width), 1.0)
    summaries = {longest(label): one for label in range(limits.MAX_MIXTURES // streams)}
    held = [SharedStream(f"s{n}", definition, 0, summaries).scaled(1 + n) for n in range(streams)]
    arrived = carried(SharedStreams(held))
    kept = sorted(found.count for found in arrived.all)
    assert kept == [found.count for found in held[-len(kept) :]]
    assert arrived.lost_rows_of("s0") if len(kept) < streams else arrived.lost_labels_of("s0")


@pytest.mark.parametrize(
    ("labels", "width", "rows"), [(4000, 1, 128), (100, 16, 256), (1, 1, 2000)]
)
def test_wire_2_merges_exact_rows_that_are_too_many_for_it(labels, width, rows):
    values = np.random.default_rng(0).normal(size=(rows, width))
    summary = Summary(Kernels.at_rows(values), values.min(axis=0), values.max(axis=0), rows)
    summaries = dict.fromkeys(map(str, range(min(labels, 1000))), summary)
    definition = Definition(plain_columns(width))
    held = [SharedStream(f"s{n}", definition, 0, summaries) for n in range(-(-labels // 1000))]
    for found in through_wire_2(SharedStreams(held)).all:
        # Several columns get margins as they merge, which take room too.
        assert rows / (2 if width == 1 else 3) <= found.summaries.largest < rows
        assert found.summaries.counts.tolist() == pytest.approx([rows] * len(summaries))
