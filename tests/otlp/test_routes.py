"""OTLP's routes on real nodes."""

import gzip
import shutil
import time
from pathlib import Path

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceResponse,
)

from dkde_node import _limits as limits
from tests.support import otlp
from tests.support.nodes import Rest, dkde, wait_for
from tests.support.otlp import CUMULATIVE, PROTOBUF, explicit, gauge, histogram, metrics, send

pytestmark = pytest.mark.processes

JSON = {"Content-Type": "application/json"}


def count(node, stream):
    return node.query(stream=stream, scope="local")["count"]


def cumulative(name, values, start, at):
    return metrics(histogram(name, [explicit(range(1, values + 1), start, at)], CUMULATIVE))


def test_success_is_empty_in_the_requests_own_encoding(lone_node):
    request = metrics(gauge("both", (time.time(), 3.5)))
    packed = gzip.compress(otlp.as_protobuf(request))
    for path, body, headers, expected in [
        ("/v1/metrics", packed, PROTOBUF | {"Content-Encoding": "gzip"}, b""),
        ("/v1/metrics", metrics(gauge("both", (time.time(), 4))), JSON, b"{}"),
        ("/v1/traces", b"", PROTOBUF, b""),
        ("/v1/traces", {}, JSON, b"{}"),
    ]:
        answer = lone_node.request("POST", path, body, headers)
        assert (answer.status, answer.body) == (200, expected)
        assert answer.headers["Content-Type"] == headers["Content-Type"]
    summary = lone_node.query(stream="both", scope="local")
    assert (summary["count"], summary["min"], summary["max"]) == (2, [3.5], [4])
    assert (summary["definition"]["window_s"], summary["definition"]["history_s"]) == (300, 86_400)


def test_a_partial_success_counts_the_rejected_points_and_the_node_warns(lone_node):
    now = time.time()
    counter = {"name": "calls", "sum": gauge("", (now, 1))["gauge"]}
    request = metrics(gauge("part", (now, 1), (now, "NaN"), (now + 999, 2)), counter)
    for _ in range(2):
        body = lone_node.request("POST", "/v1/metrics", otlp.as_protobuf(request), PROTOBUF).body
        partial = ExportMetricsServiceResponse.FromString(body).partial_success
        assert partial.rejected_data_points == 3
        assert "in_future" in partial.error_message
        assert "sums" in partial.error_message
    assert count(lone_node, "part") == 1
    assert "in_future" in lone_node.warnings
    assert send(lone_node, otlp.traces([otlp.span(now, -1)]))[0] == 1


def test_one_metric_in_two_units_gets_a_warning(lone_node):
    for unit in ("s", "ms"):
        send(lone_node, metrics(histogram("mixed", [explicit([1], 0, time.time())], unit=unit)))
    assert "units 's' and 'ms'" in lone_node.warnings


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"\xff\xff", PROTOBUF, 400, "not an OTLP request"),
        (b'{"resourceMetrics": 3}', JSON, 400, "resourceMetrics"),
        (b"no gzip", JSON | {"Content-Encoding": "gzip"}, 400, "damaged"),
        (b"", {"Content-Type": "text/plain"}, 415, "application/x-protobuf"),
        (None, PROTOBUF | {"Content-Encoding": "gzip"}, 413, "limit"),
    ],
)
def test_a_refusal_is_a_status_message(lone_node, body, headers, status, cause):
    body = gzip.compress(bytes(limits.MAX_REQUEST_BYTES + 1), 1) if body is None else body
    answer = lone_node.request("POST", "/v1/metrics", body, headers)
    is_json = headers["Content-Type"] == "application/json"
    assert answer.status == status
    assert cause in (answer.json["message"] if is_json else Status.FromString(answer.body).message)


def test_protobuf_is_loaded_only_by_a_request_that_has_the_token(cluster, tmp_path):
    (tmp_path / "token").write_text(token := "a-token-that-is-long-enough")
    options = "--api-token-file", tmp_path / "token", "--public-read"
    options += "--otlp-tags", "host", "--otlp-history", 60
    node = cluster.start(*options, token=token, python=("-X", "importtime", "-m", "dkde_node"))
    node.push([1, 2, 3])
    node.get("/openapi.json")
    assert node.metric("dkde_accepted_rows_total") == 3
    refused = Rest(node.url).request("POST", "/v1/traces", b"", PROTOBUF)
    assert (refused.status, "token" in Status.FromString(refused.body).message) == (401, True)
    assert "protobuf" not in node.log
    assert "opentelemetry" not in node.log

    send(node, otlp.traces([otlp.span(time.time(), 0.25)], {"host": "a", "service.name": "b"}))
    assert "google.protobuf" in node.log
    summary = node.query(stream="span.duration", scope="local")
    assert (summary["tags"], summary["definition"]["window_s"]) == ({"host": {"a": 1}}, 60)


def test_nothing_counts_twice_through_repeats_a_failed_disk_and_a_kill(cluster, tmp_path):
    data, start = tmp_path / "data", time.time() - 30
    node = cluster.start("--data-dir", data)
    spans = otlp.traces([otlp.span(start, 0.25)] * 2)
    for request in (spans, spans, cumulative("m", 10, start, start + 5)):
        assert send(node, request) == (0, "")

    shutil.rmtree(data)
    second = cumulative("m", 25, start, start + 10)
    assert node.request("POST", "/v1/metrics", second).status == 503
    Path.mkdir(data)
    assert send(node, second) == (0, "")
    node.kill()

    node = cluster.start("--data-dir", data)
    for request in (spans, second, cumulative("m", 45, start, start + 20)):
        assert send(node, request) == (0, "")
    assert (count(node, "span.duration"), count(node, "m")) == (2, 45)


def test_in_a_cluster_doubtful_values_are_left_out_and_coarse_rows_are_known_to_all(cluster):
    start = time.time()
    first = cluster.start("--otlp-history", 0)
    first.define(["ms"], "defined", window_s=600)
    for name in ("m", "defined"):
        assert send(first, cumulative(name, 10, start, start + 1)) == (0, "")

    later = cluster.start(seed=first)
    later.define(["ms"], "defined", window_s=600)
    for name in ("m", "defined"):
        wait_for(lambda name=name: later.query("/quantiles", name)["count"] == pytest.approx(10))
        [warning] = later.query("/quantiles", name)["warnings"]
        assert "coarse buckets" in warning
    assert "another node" not in later.warnings

    # To a node that began later, the sender may have told what it has forgotten.
    assert send(later, cumulative("m", 20, start, start + 2))[0] == 1
    assert send(later, cumulative("m", 25, start, start + 3)) == (0, "")
    assert count(later, "m") == 5

    balanced = cumulative("balanced", 10, time.time(), time.time() + 1)
    assert send(later, balanced, {"X-Forwarded-For": "127.0.0.2"})[0] == 1
    assert "not this node's own" in later.warnings


def test_only_answers_that_reach_back_to_coarse_rows_warn(node):
    node.define(["ms"], "was", window_s=60, history_s=9000, coarse_until=time.time() - 1000)
    node.push([1, 2], "was", times=[time.time() - 2000, time.time()])
    wait_for(lambda: node.query(stream="was", last=3000)["count"] == 2)
    assert "warnings" not in node.query("/quantiles", "was")
    assert "coarse buckets" in node.query("/quantiles", "was", last=3000)["warnings"][0]


def test_a_history_shorter_than_the_window_is_refused():
    run = dkde("serve", "--otlp-window", 60, "--otlp-history", 30)
    assert (run.returncode, "--otlp-history is shorter" in run.stderr) == (2, True)
