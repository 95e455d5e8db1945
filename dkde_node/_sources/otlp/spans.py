"""The spans of a request, as the durations of those that serve a request."""

from collections.abc import Sequence

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from dkde_node._sources.otlp.attributes import Tagger
from dkde_node._sources.otlp.budget import Budget
from dkde_node._sources.otlp.decoding import decoded
from dkde_node._sources.otlp.export import NS_PER_S, Export, Tags, Value

_STREAM = "span.duration"
_NAME = "span.name"  # as a tag
_SERVING = frozenset([Span.SPAN_KIND_SERVER, Span.SPAN_KIND_CONSUMER])
_PATH = [1], [2], [2]  # resources, their scopes, and their spans


def read_spans(body: bytes, is_json: bool, tags: tuple[str, ...]) -> Export:
    export, tagger, budget = Export(tags), Tagger(tags), Budget()
    for request in decoded(body, is_json, ExportTraceServiceRequest, _PATH):
        for sender in budget.groups(request.resource_spans):
            outer = tagger.tags(budget.attributes(sender.resource.attributes), tagger.nothing)
            for scope in budget.groups(sender.scope_spans):
                inner = tagger.tags(budget.attributes(scope.scope.attributes), outer)
                _read(budget.points(scope.spans), inner, export, tagger, budget)
    return export


def _read(
    spans: Sequence[Span], outer: Tags, export: Export, tagger: Tagger, budget: Budget
) -> None:
    values, place = [], export.tags.index(_NAME) if _NAME in export.tags else None
    for span in spans:
        if span.kind not in _SERVING:
            continue
        start_ns, end_ns = span.start_time_unix_nano, span.end_time_unix_nano
        if not 0 < start_ns <= end_ns:
            export.faults["a span lacks a time, or ends before it starts"] += 1
            continue
        if place is not None:
            outer = (*outer[:place], span.name, *outer[place + 1 :])
        own = tagger.tags(budget.attributes(span.attributes), outer)
        values.append(Value(own, end_ns / NS_PER_S, (end_ns - start_ns) / NS_PER_S))
    if values:
        export.streams[_STREAM].values += values
