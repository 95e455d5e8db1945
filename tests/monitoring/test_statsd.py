"""StatsD into real nodes, from Datadog's client and as raw packets."""

import random
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from datadog.dogstatsd import DogStatsd
from hypothesis import given
from hypothesis import strategies as st

from dkde_node import _limits as limits
from dkde_node._sources.statsd import parse
from tests.monitoring.statsd_port import port_of, send
from tests.support.nodes import Cluster, dkde, settled, wait_for

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("statsd")]

LISTENING = "--statsd", "127.0.0.1:0", "--statsd-label", "endpoint"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("statsd")) as cluster:
        yield cluster.start(*LISTENING)


@contextmanager
def client(node, **options):
    statsd = DogStatsd("127.0.0.1", port_of(node), disable_telemetry=True, **options)
    yield statsd
    statsd.flush()
    statsd.stop()
    statsd.close_socket()


def holding(node, stream, count):
    def summary():
        found = node.query(stream=stream, scope="local")
        assert found["count"] == pytest.approx(count)
        return found

    return wait_for(summary)


def lines(node):
    outcomes = ("taken", "ignored", "malformed")
    return np.array([node.metric("dkde_statsd_lines_total", outcome=one) for one in outcomes])


def stream_names(node):
    return {stream["name"] for stream in node.get("/v1/streams")["streams"]}


def test_timers_histograms_and_distributions_are_samples_and_the_rest_is_ignored(node):
    before = lines(node)
    with client(node, namespace="shop", container_id="abc", constant_tags=["env:x"]) as statsd:
        statsd.increment("orders")
        statsd.gauge("queue", 3)
        statsd.set("users", "a name")
        statsd.event("Deployed", "two\nlines | and: more")
        statsd.service_check("up", statsd.OK)
        statsd.timing("work", 1e-7)
        statsd.histogram("work", -2.5)
        statsd.distribution("work", 10)
    summary = holding(node, "shop.work", 3)
    assert (summary["min"], summary["max"], summary["classes"]) == ([-2.5], [10], [])
    assert summary["definition"] == {
        "columns": [{"name": "value"}],
        "window_s": 300,
        "history_s": 86_400,
    }
    assert (lines(node) - before).tolist() == [3, 5, 0]
    assert {name for name in stream_names(node) if "shop" in name} == {"shop.work"}


def test_the_chosen_tag_labels_a_sample_and_one_without_it_still_counts(node):
    with client(node) as statsd:
        statsd.timing("tagged", 1, tags=["host:a", "endpoint:GET:/users", "canary"])
        statsd.timing("tagged", 2, tags=["endpoint:/café"])
        for tags in (None, ["endpoint"], ["endpoint:"], ["my_endpoint:/b"]):
            statsd.timing("tagged", 3, tags=tags)
    assert holding(node, "tagged", 6)["class_counts"] == {"GET:/users": 1, "/café": 1}


def test_a_sample_weighs_as_much_as_those_that_its_rate_left_out(node):
    random.seed(1)  # the client's choice of samples
    with client(node, disable_buffering=False) as statsd:
        for _ in range(4000):
            statsd.timing("sampled", 10, sample_rate=0.1)
        for _ in range(1000):
            statsd.timing("sampled", 500)
        statsd.timing("sampled", 999)
    wait_for(lambda: node.query(stream="sampled", scope="local")["max"] == [999])
    assert node.query(stream="sampled", scope="local")["count"] == pytest.approx(5000, rel=0.1)
    (share,) = node.query("/cdf", "sampled", scope="local", at=100)["cdf"]
    assert share == pytest.approx(0.8, abs=0.02)


def test_quantiles_of_buffered_timers_match_the_timings(node):
    timings = np.random.default_rng(1).lognormal(4, 1, 10_000).round(3)
    with client(node, disable_buffering=False) as statsd:
        for sent, part in enumerate(np.split(timings, 5), 1):  # so that no socket's buffer fills
            for value in part.tolist():
                statsd.timing("buffered", value)
            statsd.flush()
            holding(node, "buffered", sent * len(part))
    found = node.query("/quantiles", "buffered", scope="local", q="0.5,0.9,0.99")["values"]
    assert found == pytest.approx(np.quantile(timings, [0.5, 0.9, 0.99]), rel=0.01)


def test_a_packet_holds_many_lines_and_a_line_many_values(node):
    send(node, b"packed:1:2:3|d|@0.5|#endpoint:/a|T1656581400\r\n\npacked:4|ms|#endpoint:/b|@1\n")
    assert holding(node, "packed", 7)["class_counts"] == {"/a": 6, "/b": 1}


def test_a_malformed_line_is_counted_and_its_neighbours_are_taken(node):
    heads = [b"bad", b"bad:1", b"bad:|ms", b":1|ms", b"..:1|ms", b"bad:1|", b"bad:1|seconds"]
    values = [b"bad:%s|ms" % text for text in (b"nan", b"inf", b"1,5", b"1_0", b"0x1", b"1:x")]
    rates = [b"bad:1|ms|@%s" % text for text in (b"", b"0", b"-1", b"2", b"1e-300", b"nan")]
    bad = [*heads, *values, *rates, b"\xff\x00:1|ms", b"b" * 201 + b":1|ms", b"|" * 20_000]
    before = lines(node)
    send(node, b"", *(b"good:1|ms\n%s\ngood:2|ms" % line for line in bad))
    holding(node, "good", 2 * len(bad))
    assert (lines(node) - before).tolist() == [2 * len(bad), 0, len(bad)]
    assert "bad" not in stream_names(node)


@given(st.binary() | st.text("a.:|@#,1e-msd \x00é").map(str.encode))
def test_any_line_is_read_or_refused(line):
    for variant in (line, b"a:1|ms|" + line, line + b":1|ms"):
        found = parse(variant, "a")
        assert isinstance(found, str) or (found.values and found.weight >= 1)


def test_a_character_that_no_stream_name_may_hold_becomes_an_underscore(node):
    send(node, b"GET /a/../<b>+:1|ms")
    holding(node, "GET__a_..__b__", 1)


def test_samples_that_do_not_fit_their_stream_are_counted(node):
    node.define([{"name": "ms", "scale": "log"}], "logged")
    node.define(["a", "b"], "wide")
    send(node, b"logged:0:5:1e999|ms\nwide:1:2|ms\nlogged:5|ms|#endpoint:" + b"x" * 201)
    assert "window_s" not in holding(node, "logged", 2)["definition"]
    wait_for(lambda: "StatsD samples are being dropped: stream 'wide'" in node.warnings)
    reasons = {"out_of_bounds": 1, "non_finite": 1, "statsd_refused": 2}
    assert node.metric("dkde_unlabelled_rows_total") == 1
    assert {key: node.metric("dkde_rejected_rows_total", reason=key) for key in reasons} == reasons


def test_past_the_limits_new_labels_go_unnamed_new_streams_are_refused_and_old_ones_go_on(cluster):
    node = cluster.start(*LISTENING)
    send(node, b"\n".join(b"first:1|ms|#endpoint:/%d" % at for at in range(limits.MAX_LABELS + 7)))
    assert len(holding(node, "first", limits.MAX_LABELS + 7)["classes"]) == limits.MAX_LABELS
    wait_for(lambda: "give --statsd-label a tag with fewer values" in node.warnings)
    assert node.metric("dkde_unlabelled_rows_total") == 7

    names = 2 * limits.MAX_STATSD_NAMES
    flood = b"".join(b"name%d:1|ms\n" % at for at in range(names))
    send(node, flood + b"first:1|ms|#endpoint:/0")
    holding(node, "first", limits.MAX_LABELS + 8)
    wait_for(lambda: f"at most {limits.MAX_STREAMS} streams" in node.warnings)
    assert len(stream_names(node)) == limits.MAX_STREAMS
    refused = node.metric("dkde_rejected_rows_total", reason="statsd_refused")
    dropped = node.metric("dkde_statsd_lines_total", outcome="dropped")
    assert refused + dropped == names - (limits.MAX_STREAMS - 1)


def test_each_packet_is_either_taken_or_counted_as_dropped_by_the_system(cluster):
    node, sent = cluster.start(*LISTENING), 30_000  # far more than the socket's buffer holds
    assert node.metric("dkde_statsd_dropped_packets_total") == 0
    node.process.send_signal(signal.SIGSTOP)
    try:
        send(node, *[b"burst:1|ms"] * sent)
    finally:
        node.process.send_signal(signal.SIGCONT)
    wait_for(lambda: "the system has dropped" in node.warnings)

    def dropped():
        return node.metric("dkde_statsd_dropped_packets_total")

    wait_for(lambda: lines(node)[0] + dropped() == sent)
    assert 0 < dropped() < sent
    holding(node, "burst", sent - dropped())


def test_a_node_takes_as_many_series_as_the_limit_and_keeps_them_over_a_restart(cluster, tmp_path):
    options = *LISTENING, "--data-dir", tmp_path
    node, each = cluster.start(*options), limits.MAX_MIXTURES // limits.MAX_STREAMS
    names = range(limits.MAX_STREAMS)
    for at in range(each):
        send(node, b"\n".join(b"s%d:%d|ms|#endpoint:/%d" % (name, name, at) for name in names))
    holding(node, f"s{names[-1]}", each)
    send(node, b"s7:7|ms|#endpoint:/one-too-many")
    assert len(holding(node, "s7", each + 1)["classes"]) == each
    assert node.stop() == 0
    node = cluster.start(*options)
    streams = node.get("/v1/streams")["streams"]
    assert sum(stream["local_count"] for stream in streams) == limits.MAX_MIXTURES + 1
    assert holding(node, "s321", each)["class_counts"] == {f"/{at}": 1 for at in range(each)}


def test_samples_leave_with_their_window(cluster):
    node = cluster.start(*LISTENING, "--statsd-window", 1)
    send(node, b"brief:1|ms")
    wait_for(lambda: node.metric("dkde_accepted_rows_total") == 1)
    holding(node, "brief", 0)
    wait_for(lambda: node.metric("dkde_quantile") is None)


def test_it_needs_no_token_and_a_clean_stop_keeps_the_last_samples(cluster, tmp_path):
    (tmp_path / "token").write_text("a-token-that-statsd-lacks")
    options = *LISTENING, "--statsd-window", 0, "--data-dir", tmp_path / "data"
    node = cluster.start(*options, "--api-token-file", tmp_path / "token")
    send(node, b"last:1:2|ms")
    assert node.request("GET", "/metrics").status == 401
    assert node.stop() == 0
    (summary,) = settled([cluster.start(*options)], 2, "last")
    assert "window_s" not in summary["definition"]


def test_a_port_that_is_taken_is_named(node):
    done = dkde("serve", "--listen", "127.0.0.1:0", "--statsd", f"127.0.0.1:{port_of(node)}")
    assert done.returncode == 1
    assert f"cannot take StatsD on 127.0.0.1:{port_of(node)}" in done.stderr
