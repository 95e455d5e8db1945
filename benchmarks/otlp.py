"""What OTLP's spans cost a node, and how close its quantiles from the SDK's histograms are."""

import http.client
import time

import numpy as np
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.metrics import Histogram, MeterProvider, view
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader

from benchmarks.measuring import Row, cpu_seconds_of, duration
from benchmarks.nodes import DEFAULT_PACE, local_cluster
from tests.support import otlp
from tests.support.nodes import NodeProcess, wait_for

SPANS = 512  # of a request, as SDKs batch them
ROUTES = 20
TURNS, REQUESTS_A_TURN = 10, 20
VALUES, EXPORTS = 50_000, 10
PEER = "a loop that parses them, and reads their times and attributes"


def run() -> list[Row]:
    with local_cluster() as cluster:
        memory_only = cluster.start(*DEFAULT_PACE)
        rows = [_cost(memory_only, "in memory"), *_accuracy(memory_only)]
        memory_only.stop()
        durable = cluster.start(*DEFAULT_PACE, "--data-dir", cluster.folder / "data")
        return [_cost(durable, "with --data-dir"), *rows]


def _cost(node: NodeProcess, how: str) -> Row:
    """All the CPU time of the node's process: HTTP, parsing, summarising, commits and rounds."""
    rng, connection = np.random.default_rng(0), http.client.HTTPConnection(node.address)
    request = ExportTraceServiceRequest.FromString(otlp.as_protobuf(_spans(rng)))
    ours_s = plain_s = 0.0
    for turn in range(TURNS + 1):  # in turns, so that both meet the same load on the machine
        bodies = [_renewed(request, rng) for _ in range(REQUESTS_A_TURN)]
        before_s = cpu_seconds_of(node.process.pid), time.process_time()
        for body in bodies:
            _plain_loop(body)
        took_s = time.process_time() - before_s[1]
        for body in bodies:
            connection.request("POST", "/v1/traces", body, otlp.PROTOBUF)
            answer = connection.getresponse()
            assert (answer.status, answer.read()) == (200, b"")
        if turn:  # the first loads the library
            ours_s += cpu_seconds_of(node.process.pid) - before_s[0]
            plain_s += took_s
    held = node.query(stream="span.duration", scope="local")["count"]
    assert round(held) == (TURNS + 1) * REQUESTS_A_TURN * SPANS
    requests = TURNS * REQUESTS_A_TURN
    figures = f"{duration(ours_s / requests)} against {duration(plain_s / requests)}"
    work = f"CPU for {SPANS} spans, {how}"
    return Row(work, PEER, ours_s / plain_s, 2, figures=figures, lower_is_better=True)


def _spans(rng: np.random.Generator) -> dict:
    """With the attributes that Python's instrumentation of aiohttp gives them."""
    named = [
        {
            "http.request.method": "GET",
            "url.scheme": "http",
            "server.address": "shop.internal",
            "server.port": 8080,
            "url.path": f"/api/{route}/{rng.integers(10**6)}",
            "user_agent.original": "Python/3.11 aiohttp/3.14",
            "network.protocol.version": "1.1",
            "http.route": f"/api/{route}/{{id}}",
            "http.response.status_code": 500 if rng.random() < 0.02 else 200,
        }
        for route in rng.integers(ROUTES, size=SPANS)
    ]
    return otlp.traces(otlp.span(1, 1, tags) for tags in named)


def _renewed(request: ExportTraceServiceRequest, rng: np.random.Generator) -> bytes:
    """The spans have ended in the last five seconds, which is how often SDKs send them."""
    spans = request.resource_spans[0].scope_spans[0].spans
    ends_ns = time.time_ns() - rng.integers(5 * 10**9, size=SPANS)
    starts_ns = ends_ns - (rng.lognormal(-3, 1, SPANS) * 1e9).astype(np.int64)
    for span, start_ns, end_ns in zip(spans, starts_ns.tolist(), ends_ns.tolist(), strict=True):
        span.start_time_unix_nano, span.end_time_unix_nano = start_ns, end_ns
    return request.SerializeToString()


def _plain_loop(body: bytes) -> list[tuple[int, int, dict[str, object]]]:
    return [
        (
            span.start_time_unix_nano,
            span.end_time_unix_nano,
            {a.key: (value := a.value).string_value or value.int_value for a in span.attributes},
        )
        for sender in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in sender.scope_spans
        for span in scope.spans
    ]


def _accuracy(node: NodeProcess) -> list[Row]:
    milliseconds, rows = np.random.default_rng(1).lognormal(4, 1, VALUES), []
    exponential = view.ExponentialBucketHistogramAggregation()
    for name, aggregation, temporality, target in (
        ("exponential-delta", exponential, AggregationTemporality.DELTA, 0.03),
        ("exponential-cumulative", exponential, AggregationTemporality.CUMULATIVE, 0.03),
        ("default", view.DefaultAggregation(), AggregationTemporality.CUMULATIVE, None),
    ):
        reader = InMemoryMetricReader({Histogram: temporality}, {Histogram: aggregation})
        instrument = MeterProvider([reader]).get_meter("benchmark").create_histogram(name)
        for own in np.split(milliseconds, EXPORTS):
            for value in own.tolist():
                instrument.record(value)
            body = encode_metrics(reader.get_metrics_data()).SerializeToString()
            assert node.request("POST", "/v1/metrics", body, otlp.PROTOBUF).body == b""
        wait_for(lambda name=name: round(node.query(stream=name)["count"]) == VALUES)
        found = node.query("/quantiles", name, q="0.5,0.99")["values"]
        errors = np.abs(np.divide(found, np.quantile(milliseconds, [0.5, 0.99])) - 1)
        work, figures = f"error of p99 from {name} histograms", "p50 {:.2%}, p99 {:.2%}"
        rows.append(Row(work, "p99", errors[1], target, figures.format(*errors), "", True))
    return rows
