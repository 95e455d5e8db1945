"""OTLP requests, written out in OTLP's JSON, and the same in protobuf."""

import base64
import json
import math

import numpy as np
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

DELTA, CUMULATIVE = 1, 2
PROTOBUF = {"Content-Type": "application/x-protobuf"}
DEFAULT_BOUNDS = [0, 5, 10, 25, 50, 75, 100, 250, 500, 750, 1000, 2500, 5000, 7500, 10000]

_KINDS = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}


def attributes(named):
    return [{"key": key, "value": {_KINDS[type(v)]: v}} for key, v in (named or {}).items()]


def nanoseconds(time):
    return str(round(time * 1e6) * 1000)


def _point(values, start, time, tags, extremes):
    point = {
        "attributes": attributes(tags),
        "startTimeUnixNano": nanoseconds(start),
        "timeUnixNano": nanoseconds(time),
        "count": str(len(values)),
        "sum": float(np.sum(values)),
    }
    if extremes and len(values):
        point |= {"min": float(np.min(values)), "max": float(np.max(values))}
    return point


def explicit(values, start, time, tags=None, bounds=DEFAULT_BOUNDS, extremes=True):
    counts = np.bincount(np.searchsorted(bounds, values), minlength=len(bounds) + 1)
    buckets = {"explicitBounds": list(bounds), "bucketCounts": list(map(str, counts))}
    return _point(values, start, time, tags, extremes) | buckets


def exponential(values, start, time, tags=None, scale=3, extremes=True, zero=0.0):
    values = np.asarray(values, dtype=float)

    def side(sizes):
        places = [math.ceil(math.log2(size) * 2.0**scale) - 1 for size in sizes[sizes > zero]]
        offset = min(places, default=0)
        counts = np.bincount(np.array(places, dtype=int) - offset)
        return {"offset": offset, "bucketCounts": counts.tolist()}

    zeros = {"zeroThreshold": zero, "zeroCount": int((np.abs(values) <= zero).sum())}
    sides = {"scale": scale, "positive": side(values), "negative": side(-values)}
    return _point(values, start, time, tags, extremes) | zeros | sides


def histogram(name, points, temporality=DELTA, unit="ms"):
    kind = "exponentialHistogram" if "scale" in points[0] else "histogram"
    data = {"dataPoints": points, "aggregationTemporality": temporality}
    return {"name": name, "unit": unit, kind: data}


def gauge(name, *points):
    """Each point is a time, a value and perhaps tags."""
    spelled = [
        {"timeUnixNano": nanoseconds(time), "attributes": attributes(*tags or [None])}
        | ({"asInt": str(value)} if isinstance(value, int) else {"asDouble": value})
        for time, value, *tags in points
    ]
    return {"name": name, "gauge": {"dataPoints": spelled}}


def metrics(*own, sender=None):
    resource = {"attributes": attributes(sender or {"service.name": "shop"})}
    return {"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": list(own)}]}]}


def span(end, duration_s, tags=None, kind=2):
    end_ns = int(nanoseconds(end))
    return {
        "traceId": "5B8EFFF798038103D269B633813FC60C",
        "spanId": "eee19b7ec3c1b174",
        "name": "GET /cart",
        "kind": kind,
        "startTimeUnixNano": str(end_ns - round(duration_s * 1e9)),
        "endTimeUnixNano": end_ns,
        "attributes": attributes(tags),
    }


def traces(spans, sender=None):
    resource = {"attributes": attributes(sender or {"service.name": "shop"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}


def signal_of(request):
    return "traces" if "resourceSpans" in request else "metrics"


def as_protobuf(request):
    def with_base64(fields):
        ids = {key: bytes.fromhex(fields[key]) for key in ("traceId", "spanId") if key in fields}
        return fields | {key: base64.b64encode(own).decode() for key, own in ids.items()}

    is_traces = signal_of(request) == "traces"
    message = ExportTraceServiceRequest() if is_traces else ExportMetricsServiceRequest()
    document = json.loads(json.dumps(request), object_hook=with_base64)
    return json_format.ParseDict(document, message).SerializeToString()


def send(node, request, headers=None):
    """In JSON. Returns how many points were rejected, and why."""
    answer = node.ok("POST", f"/v1/{signal_of(request)}", request, headers=headers)
    partial = answer.get("partialSuccess", {})
    rejected = partial.get("rejectedDataPoints") or partial.get("rejectedSpans") or 0
    return int(rejected), partial.get("errorMessage", "")
