"""The spans of a request, as the durations of those that serve a request."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from dkde_node import _limits as limits
from dkde_node._sources.otlp.attributes import Tagger, text_of
from dkde_node._sources.otlp.budget import Budget
from dkde_node._sources.otlp.decoding import from_json, in_pieces, parsed
from dkde_node._sources.otlp.export import NS_PER_S, Export, Tags, Value
from dkde_node._sources.otlp.lean_traces import LeanTraces

_STREAM = "span.duration"
_NAME = "span.name"  # as a tag
_SERVING = frozenset([Span.SPAN_KIND_SERVER, Span.SPAN_KIND_CONSUMER])
_SHORT_BYTES = 256
_PATH = [1], [2], [2]  # resources, their scopes, and their spans


def read_spans(body: bytes, is_json: bool, tags: tuple[str, ...]) -> Export:
    export, tagger, budget = Export(tags), Tagger(tags), Budget()
    if is_json:
        body = from_json(body, ExportTraceServiceRequest).SerializeToString()
    request: Any
    for request in in_pieces(body, LeanTraces, _PATH):
        for sender in budget.groups(request.resource_spans):
            outer = tagger.tags(budget.attributes(sender.resource.attributes), tagger.nothing)
            for scope in budget.groups(sender.scope_spans):
                inner = tagger.tags(budget.attributes(scope.scope.attributes), outer)
                _read(budget.points(scope.spans), inner, export, tagger)
    return export


def _read(spans: Sequence[Any], outer: Tags, export: Export, tagger: Tagger) -> None:
    values: list[Value] = []
    keys, is_named = tagger.keys, _NAME in export.tags
    known: dict[tuple[Any, ...], Tags] = {}  # by the span's name, and the values of those keys
    for span in spans:
        if span.kind not in _SERVING:
            continue
        start_ns, end_ns = span.start_time_unix_nano, span.end_time_unix_nano
        if not 0 < start_ns <= end_ns:
            export.faults["a span lacks a time, or ends before it starts"] += 1
            continue
        spelled = span.name if is_named else "", *map(span.attributes.get, keys)
        if (tags := known.get(spelled)) is None:
            tags = known[spelled] = tagger.of(_attributes(keys, spelled[0], spelled[1:]), outer)
        values.append((tags, end_ns / NS_PER_S, (end_ns - start_ns) / NS_PER_S))
    if values:
        export.streams[_STREAM].values += values


def _attributes(
    keys: Sequence[str], name: str, values: Sequence[Any]
) -> Iterator[tuple[str, str | None]]:
    if name:
        yield _NAME, name
    for key, value in zip(keys, values, strict=True):
        if value:
            yield key, (_short_text if len(value) <= _SHORT_BYTES else _text)(value)


def _text(value: bytes) -> str | None:
    return text_of(parsed(AnyValue, value))


_short_text = lru_cache(limits.MAX_LABELS)(_text)  # the same routes come in every request
