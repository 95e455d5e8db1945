"""Every REST route, once. The daemon serves this table, and OpenAPI is made from it."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from dkde_node._api.queries import QUERIES
from dkde_node._api.shapes import gateways, otlp
from dkde_node._api.shapes import operations as shapes
from dkde_node._api.shapes.audit import Audit
from dkde_node._model.definition import Definition

# "open" never needs the token, "read" needs none under --public-read, and "write" always does.
Access = Literal["open", "read", "write"]

STREAM = "/v1/streams/{stream}"
OTLP_PATHS = "/v1/metrics", "/v1/traces"
OTLP_TYPES = "application/x-protobuf", "application/json"
TABLE_TYPES = (
    "text/csv",
    "text/tab-separated-values",
    "application/x-ndjson",
    "application/ndjson",
    "application/jsonl",
)
PACKED_TYPES = (
    "application/gzip",
    "application/vnd.apache.parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
)


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    method: str
    path: str
    access: Access
    summary: str
    answer: type[Struct] | str  # a JSON shape, or another media type
    body: type[Struct] | None = None
    parameters: type[Struct] | None = None


# fmt: off
_OPERATIONS = (
    Route("health", "GET", "/healthz", "open", "Whether the node is serving", shapes.Status),
    Route("readiness", "GET", "/readyz", "open", "Whether it holds a finished round",
          shapes.Status),
    Route("metrics", "GET", "/metrics", "read", "Prometheus metrics", "text/plain"),
    Route("node", "GET", "/v1/node", "read", "This node, and its warnings", shapes.NodeInfo),
    Route("peers", "GET", "/v1/peers", "read", "The peers in its view", shapes.Peers),
    Route("join", "POST", "/v1/join", "write", "Join a live cluster", shapes.Joined, shapes.Join),
    Route("leave", "POST", "/v1/leave", "write", "Leave the cluster, and exit", shapes.Status),
    Route("sync", "POST", "/v1/sync", "write", "Make a gateway call its seed now", gateways.Synced),
    Route("gateways", "GET", "/v1/gateways", "read", "When each gateway last called",
          gateways.Gateways),
    Route("retire", "POST", "/v1/gateways/retire", "write", "Stop expecting a gateway",
          shapes.Status, gateways.Retire),
    Route("audit", "GET", "/v1/audit", "write", "What it sends to peers, and what it holds back",
          Audit),
    Route("streams", "GET", "/v1/streams", "read", "All streams that it holds or has heard of",
          shapes.StreamList),
    Route("define", "PUT", STREAM, "write", "Define a stream, or change its other fields",
          shapes.StreamInfo, Definition),
    Route("delete", "DELETE", STREAM, "write", "Drop this node's data and baseline",
          shapes.Deleted, None, shapes.DeleteParameters),
    Route("samples", "POST", f"{STREAM}/samples", "write", "Add rows to this node's data",
          shapes.Receipt, shapes.Samples, shapes.SamplesParameters),
    Route("freeze", "PUT", f"{STREAM}/baseline", "write", "Freeze the estimate as the baseline",
          shapes.Frozen),
    Route("thaw", "DELETE", f"{STREAM}/baseline", "write", "Drop the baseline", shapes.Status),
    Route("otlp_metrics", "POST", OTLP_PATHS[0], "write", "Add OTLP histograms and gauges",
          otlp.OtlpAnswer, otlp.OtlpMetrics),
    Route("otlp_traces", "POST", OTLP_PATHS[1], "write", "Add the durations of OTLP spans",
          otlp.OtlpAnswer, otlp.OtlpTraces),
)
# fmt: on

ROUTES = _OPERATIONS + tuple(
    Route(q.name, q.method, STREAM + q.path, "read", q.summary, q.answer, q.body, q.parameters)
    for q in QUERIES.values()
)
