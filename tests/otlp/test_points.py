"""From a request's body to a stream's rows, with no node and on a clock of the test's own."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dkde_node import InputError, LimitError
from dkde_node import _limits as limits
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.pooling import pooled
from dkde_node._holdings.exports import taking
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.series import tags_of
from dkde_node._sources.otlp import splitting
from dkde_node._sources.otlp.cumulative import Vantage
from dkde_node._sources.otlp.fields import nested
from dkde_node._sources.otlp.metrics import read_metrics
from dkde_node._sources.otlp.spans import read_spans
from tests.support import otlp
from tests.support.otlp import CUMULATIVE, explicit, exponential, histogram, metrics

T = 1_800_000_000.0
TAGS = "service.name", "http.route", "http.response.status_code"
IN_A_CLUSTER = Vantage(is_alone=False, started_at=T - 1000)
BEHIND_A_BALANCER = Vantage(is_alone=False, is_direct=False, started_at=T - 1000)
LATENCIES = np.random.default_rng(0).lognormal(4, 1, 20_000)


class Site:
    def __init__(self, vantage=None, tags=TAGS, terms=(None, None)):
        self.holdings, self.vantage = Holdings(), vantage or Vantage()
        self._tags, self._terms = tags, terms

    def take(self, request, now=T):
        """The causes of rejection."""
        read = read_spans if otlp.signal_of(request) == "traces" else read_metrics
        export = read(otlp.as_protobuf(request), False, self._tags)
        around = Surroundings(now, Sizing(256, "balanced"), 5.0)
        taken = taking(self.holdings.at(now), export, self._terms, self.vantage, around)
        self.holdings = taken.holdings
        return taken.faults

    def export(self, values, start, time, sender=None, kind=exponential, **how):
        point = kind(values, start, time, **how)
        return self.take(metrics(histogram("m", [point], CUMULATIVE), sender=sender), time)

    @property
    def stream(self):
        [stream] = self.holdings.streams.values()
        return stream

    @property
    def count(self):
        return pytest.approx(sum(s.count for s in self.holdings.streams.values()), rel=1e-12)

    @property
    def table(self):
        columns = self.stream.definition.columns
        return Kde(pooled(self.stream.summaries, columns), columns, "auto").distribution(0, False)


@pytest.mark.parametrize("each", [20_000, 200, 40])
def test_exponential_buckets_give_the_quantiles_however_few_values_an_export_has(each):
    site, levels = Site(), [0.01, 0.5, 0.9, 0.99]
    values = LATENCIES[: 100 * each]
    for turn, own in enumerate(values.reshape(-1, each)):
        assert not site.take(metrics(histogram("m", [exponential(own, 0, T - turn)])))
    assert site.count == len(values)
    assert site.table.quantile(levels) == pytest.approx(np.quantile(values, levels), rel=0.02)
    assert site.table.quantile([0, 1]).tolist() == [values.min(), values.max()]
    assert site.stream.definition.coarse_until is None


def test_negative_values_and_zeros_keep_their_places():
    site, values = Site(), np.concatenate([-LATENCIES[:3000], np.zeros(2000), LATENCIES[:5000]])
    site.take(metrics(histogram("m", [exponential(values, 0, T, extremes=False)])))
    levels = [0.05, 0.15, 0.4, 0.75, 0.95]
    assert site.table.quantile(levels) == pytest.approx(
        np.quantile(values, levels), rel=0.03, abs=0.1
    )


def test_explicit_buckets_keep_the_share_under_each_bound_and_mark_their_stream():
    site, bounds = Site(), otlp.DEFAULT_BOUNDS
    site.take(metrics(histogram("m", [explicit(LATENCIES, 0, T)])))
    shares = [(bound >= LATENCIES).mean() for bound in bounds]
    assert site.table.cdf(bounds) == pytest.approx(shares, abs=0.004)
    assert site.table.quantile([0, 1]).tolist() == [LATENCIES.min(), LATENCIES.max()]
    assert T <= site.stream.definition.coarse_until <= T + 900


@pytest.mark.parametrize(
    ("values", "bounds", "extremes", "expected"),
    [
        ([7.25], otlp.DEFAULT_BOUNDS, False, (7.25, 7.25)),  # the sum is the value
        ([2e4, 3e4, 9e4], otlp.DEFAULT_BOUNDS, True, (2e4, 9e4)),
        ([2e4, 3e4, 9e4], otlp.DEFAULT_BOUNDS, False, (1e4, 1e4)),
        ([-9, -8], [-1, 1], False, (-1, -1)),
        ([1, 2, 6], [], False, (3, 3)),
        ([1, 2, 6], [], True, (1, 6)),
    ],
)
def test_an_open_bucket_is_closed_by_what_the_point_tells(values, bounds, extremes, expected):
    site = Site()
    site.take(metrics(histogram("m", [explicit(values, 0, T, None, bounds, extremes)])))
    assert site.count == len(values)
    assert site.table.quantile([0, 1]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"timeUnixNano": "0"}, "no time"),
        ({"count": "4"}, "not the total"),
        ({"explicitBounds": [1]}, "one more count"),
        ({"explicitBounds": [5, 1]}, "must rise"),
        ({"explicitBounds": [1, "NaN"]}, "must rise"),
        ({"timeUnixNano": otlp.nanoseconds(T + 3600)}, "in_future"),
        ({"timeUnixNano": otlp.nanoseconds(T - 3600)}, "too_old"),
    ],
)
def test_a_bad_point_is_rejected_and_the_others_count(change, cause):
    site, good = Site(terms=(300, None)), explicit([1, 2, 8], 0, T, bounds=[1, 5])
    no_value = good | {"flags": 1}
    [(text, count)] = site.take(metrics(histogram("m", [good | change, good, no_value]))).items()
    assert (cause in text, count, site.count) == (True, 1, 3)


def test_edges_past_what_a_double_holds_spoil_only_their_point():
    site, good = Site(), exponential([1.5, 3], 0, T, extremes=False)
    far = good | {"scale": -(2**31), "positive": {"offset": 2**31 - 1, "bucketCounts": [2]}}
    assert site.take(metrics(histogram("m", [far, good]))).total() == 1
    assert site.count == 2


def test_attributes_of_the_point_and_of_the_resource_become_tags():
    site = Site()
    points = [
        (T, 1, {"http.route": "/a", "http.status_code": 200, "other": "x"}),
        (T, 2.5, {"service.name": "own", "http.response.status_code": "500"}),
    ]
    site.take(metrics(otlp.gauge("queue/depth now", *points)))
    assert site.stream.name == "queue_depth_now"
    assert [dict(tags_of(key)) for key in site.stream.summaries] == [
        {"service.name": "shop", "http.route": "/a", "http.response.status_code": "200"},
        {"service.name": "own", "http.response.status_code": "500"},
    ]


def test_only_spans_that_serve_a_request_count():
    site = Site(tags=("span.name",))
    spans = [otlp.span(T, kind + 0.5, kind=kind) for kind in range(6)] + [otlp.span(T, -1)]
    assert site.take(otlp.traces(spans)).total() == 1
    assert (site.stream.name, site.count) == ("span.duration", 2)
    assert site.table.quantile([0, 1]).tolist() == [2.5, 5.5]
    assert [dict(tags_of(key)) for key in site.stream.summaries] == [{"span.name": "GET /cart"}]


def test_more_metrics_than_a_cluster_has_streams_leave_those_that_it_has_fed():
    site = Site()
    site.take(metrics(otlp.gauge("kept", (T, 1))))
    many = [otlp.gauge(f"g{number}", (T, 1)) for number in range(3 * limits.MAX_STREAMS)]
    faults = site.take(metrics(*many, otlp.gauge("kept", (T, 2))))
    assert faults.total() == 2 * limits.MAX_STREAMS + 1
    assert site.holdings.streams["kept"].count == 2


# Cumulative series


@given(
    st.lists(
        st.tuples(
            st.lists(st.floats(-1e4, 1e4).map(lambda x: round(x, 3)), max_size=6),
            st.integers(-1, 4),
            st.sampled_from([0.0, 0.3, 2.7]),
        ),
        min_size=1,
        max_size=6,
    )
)
def test_each_value_counts_once_however_scale_and_zero_threshold_change(exports):
    site, values = Site(), []
    for turn, (new, scale, zero) in enumerate(exports, 1):
        values += new
        for _ in range(2):
            assert not site.export(values, T, T + 60 * turn, scale=scale, zero=zero)
        assert site.count == len(values)
    if values:
        least, most = site.table.quantile([0, 1])
        assert (least, most) == pytest.approx((min(values), max(values)), abs=1e-9)


def test_only_the_new_values_of_a_series_get_the_new_time():
    site = Site(terms=(30, None))
    site.export(LATENCIES, T, T + 60, scale=4)
    site.export([*LATENCIES, *LATENCIES[:5000] * 10], T, T + 120, scale=3)
    assert site.count == 5000
    expected = np.quantile(LATENCIES[:5000] * 10, [0.5, 0.99])
    assert site.table.quantile([0.5, 0.99]) == pytest.approx(expected, rel=0.03)


def test_bounds_may_change_and_points_may_come_out_of_order():
    site = Site()
    site.export(LATENCIES[:100], T, T + 10, kind=explicit)
    site.export(LATENCIES[:300], T, T + 30, kind=explicit, bounds=[10, 60, 250])
    site.export(LATENCIES[:200], T, T + 20, kind=explicit)
    assert site.count == 300


def test_a_sender_that_restarts_is_known_by_its_start_or_by_a_falling_count():
    site = Site()
    site.export(LATENCIES[:100], T, T + 60)
    site.export(LATENCIES[:150], T + 70, T + 130)
    site.export(LATENCIES[:100], T, T + 60)  # a late repeat from before the restart
    assert site.count == 250

    timeless = Site()
    for turn, count in enumerate([100, 130, 20, 50]):
        timeless.export(LATENCIES[:count], 0, T + 60 * turn)
    assert timeless.count == 30 + 50


def test_processes_with_one_resource_and_senders_with_one_start_stay_apart():
    site = Site()
    for turn in (1, 2, 3):
        for start, sender in ((T, "a"), (T + 1, "a"), (T, "b")):
            count = turn * (10 + int(start - T))
            site.export(LATENCIES[:count], start, start + 60 * turn, {"host": sender})
    assert site.count == 3 * (10 + 11 + 10)


def test_a_first_point_that_holds_days_is_only_a_mark_to_count_from():
    site = Site()
    [cause] = site.export(LATENCIES[:900], T - 86_400, T)
    assert "before this node followed it" in cause
    old = exponential(LATENCIES[:950], T - 86_400, T + 60)
    new = exponential(LATENCIES[:7], T - 86_400, T + 60, {"http.route": "/new"})
    assert not site.take(metrics(histogram("m", [old, new], CUMULATIVE)), T + 60)
    assert site.count == 50 + 7


def test_the_values_of_an_outage_are_spread_over_it():
    site = Site(terms=(300, None))
    site.export([1.0], T, T + 60)
    site.export([1.0, *LATENCIES], T, T + 3060)
    assert site.stream.count == pytest.approx(len(LATENCIES) / 10, rel=0.3)


@pytest.mark.parametrize("vantage", [IN_A_CLUSTER, BEHIND_A_BALANCER], ids=["direct", "shared"])
@pytest.mark.parametrize("turns", ["aaabbbaaabbb", "abababababab", "abcabcabcabc", "aabaaacaaaaa"])
def test_a_sender_that_moves_between_nodes_loses_values_and_doubles_none(vantage, turns):
    if vantage.is_direct and "aa" not in turns:
        turns = "".join(2 * name for name in turns)  # only a balancer deals out single exports
    sites, told = {name: Site(vantage) for name in "abc"}, 0
    for turn, name in enumerate(turns, 1):
        values = np.arange(1, turn + 1).repeat(10) * 100.0  # those of each turn are its own
        told += sites[name].export(values, T, T + 60 * turn, scale=6).total()
    held = [site for site in sites.values() if site.holdings.streams]
    for turn in range(1, len(turns) + 1):
        shares = [s.stream.count * s.table.between(100 * turn - 50, 100 * turn + 50) for s in held]
        assert sum(shares) < 10.5
    moves = sum(map(str.__ne__, turns, turns[1:])) + (not vantage.is_direct)
    assert told == moves
    assert sum(site.stream.count for site in held) == pytest.approx(10 * (len(turns) - moves))


def test_metrics_whose_names_differ_only_in_another_script_go_to_different_streams():
    points = [explicit([1.0], T, T + 1)]
    request = metrics(histogram("延迟", points), histogram("温度", points))
    assert len(read_metrics(otlp.as_protobuf(request), False, ()).streams) == 2


def test_a_sender_that_names_its_node_loses_nothing_while_that_is_down():
    site = Site(IN_A_CLUSTER)
    site.export(LATENCIES[:10], T, T + 60)
    site.vantage = Vantage(is_alone=False, started_at=T + 290, remembers_earlier=True)
    assert not site.export(LATENCIES[:50], T, T + 300)
    assert site.count == 50


def test_past_the_limit_of_series_new_ones_wait_until_others_fall_silent(monkeypatch):
    monkeypatch.setattr(limits, "MAX_OTLP_SERIES", 4)
    site = Site()
    for sender in "ab":
        assert not site.export([1.0], T, T + 60, {"host": sender})
    [cause] = site.export([1.0], T, T + 60, {"host": "c"})
    assert "send delta" in cause
    assert not site.export([1.0, 2.0], T, T + 120, {"host": "a"})
    assert not site.export([1.0], T + 900, T + 960, {"host": "d"})
    assert site.export([1.0, 2.0], T, T + 960, {"host": "a"})  # forgotten, and not doubled
    assert (site.count, len(site.holdings.readings.by_key)) == (4, 4)


# Bodies


def contents(export):
    return {
        name: (
            sorted(own.values),
            sorted((*h[:3], h.buckets.table.tolist(), h[4]) for h in own.histograms),
        )
        for name, own in export.streams.items()
    }


def test_json_protobuf_and_protobuf_in_pieces_hold_the_same(monkeypatch):
    points = [exponential(LATENCIES[:n], T - 9, T, {"http.route": f"/{n}"}) for n in range(40)]
    some = metrics(histogram("m", points, CUMULATIVE), otlp.gauge("g", *[(T, 1.5)] * 90))
    spans = otlp.traces(otlp.span(T, n / 8, {"http.route": f"/{n}"}) for n in range(90))
    for request, read in ((some, read_metrics), (spans, read_spans)):
        [senders] = request.values()
        senders *= 2
        whole = contents(read(json.dumps(request | {"novel": {"a": [1]}}).encode(), True, TAGS))
        assert sum(len(own[0]) for own in whole.values()) == 180
        for piece_bytes in (limits.MIB, 5000, 400):
            monkeypatch.setattr(splitting, "_PIECE_BYTES", piece_bytes)
            assert contents(read(otlp.as_protobuf(request), False, TAGS)) == whole


def _in_spans(content):
    return nested(1, nested(2, content))


def _deep(levels):
    value = b""
    for _ in range(levels):
        value = nested(5, nested(1, value))
    return nested(1, nested(1, nested(1, nested(2, value))))  # of a resource's attribute


@pytest.mark.parametrize(
    ("body", "is_json", "error"),
    [
        (lambda: _in_spans(b"\x12\0" * (limits.MAX_ROWS + 1)), False, LimitError),
        (lambda: _in_spans(nested(2, b"\x4a\0" * limits.MIB)), False, LimitError),
        (lambda: _in_spans(b"\x12\0" * limits.MIB)[:-1], False, InputError),
        (lambda: _deep(1000), False, InputError),
        (lambda: b'{"resourceSpans":[' + b"{}," * limits.MIB + b"{}]}", True, LimitError),
        (lambda: b"[" * 100_000, True, InputError),
        (lambda: b"[]", True, InputError),
        (lambda: b'{"resourceSpans":[7]}', True, InputError),
        (lambda: b'{"resourceSpans":[{"schemaUrl":"\\ud800"}]}', True, InputError),
    ],
)
def test_a_body_that_is_damaged_or_past_a_limit_is_refused(body, is_json, error):
    with pytest.raises(InputError) as raised:
        read_spans(body(), is_json, TAGS)
    assert raised.type is error
