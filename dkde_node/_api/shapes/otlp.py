"""OTLP's requests and answers in JSON, as far as OpenAPI describes them."""

from typing import Any

import msgspec


class OtlpMetrics(msgspec.Struct, rename="camel"):
    """An ExportMetricsServiceRequest of opentelemetry-proto."""

    resource_metrics: list[dict[str, Any]] = []


class OtlpTraces(msgspec.Struct, rename="camel"):
    """An ExportTraceServiceRequest of opentelemetry-proto."""

    resource_spans: list[dict[str, Any]] = []


class OtlpPartialSuccess(msgspec.Struct, rename="camel"):
    error_message: str
    rejected_data_points: str = "0"
    rejected_spans: str = "0"


class OtlpAnswer(msgspec.Struct, rename="camel"):
    """Empty if all was taken."""

    partial_success: OtlpPartialSuccess | None = None


class OtlpStatus(msgspec.Struct):
    """A google.rpc.Status."""

    message: str
