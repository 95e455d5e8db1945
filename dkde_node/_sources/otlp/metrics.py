"""The histograms and the gauges of a request, by their streams."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1 import metrics_pb2 as otlp

from dkde_node import _limits as limits
from dkde_node._model.readings import Buckets
from dkde_node._sources.naming import stream_named
from dkde_node._sources.otlp import buckets
from dkde_node._sources.otlp.attributes import Tagger, digest
from dkde_node._sources.otlp.budget import Budget
from dkde_node._sources.otlp.decoding import from_json, in_pieces
from dkde_node._sources.otlp.export import (
    NS_PER_S,
    Export,
    Histogram,
    Identity,
    PointError,
    Tags,
    Value,
)

_Counted = otlp.HistogramDataPoint | otlp.ExponentialHistogramDataPoint

_PATH = [1], [2], [2], [5, 7, 9, 10, 11], [1]  # resources, scopes, metrics, their data, its points
_DELTA, _CUMULATIVE = otlp.AGGREGATION_TEMPORALITY_DELTA, otlp.AGGREGATION_TEMPORALITY_CUMULATIVE
_NO_VALUE = otlp.DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK


def read_metrics(body: bytes, is_json: bool, tags: tuple[str, ...]) -> Export:
    reader = _Reader(tags)
    kind = ExportMetricsServiceRequest
    for request in [from_json(body, kind)] if is_json else in_pieces(body, kind, _PATH):
        reader.read(request)
    return reader.export


class _Reader:
    def __init__(self, tags: tuple[str, ...]) -> None:
        self.export = Export(tags)
        self._tagger, self._budget = Tagger(tags), Budget()

    def read(self, request: ExportMetricsServiceRequest) -> None:
        tagger, budget = self._tagger, self._budget
        for sender in budget.groups(request.resource_metrics):
            attributes = budget.attributes(sender.resource.attributes)
            outer, sender_key = tagger.tags(attributes, tagger.nothing), digest(attributes)
            for group in budget.groups(sender.scope_metrics):
                scope = group.scope
                inner = tagger.tags(budget.attributes(scope.attributes), outer)
                scope_key = digest(scope.attributes, scope.name, scope.version)
                for metric in budget.groups(group.metrics):
                    self._metric(metric, inner, sender_key, scope_key)

    def _metric(self, metric: otlp.Metric, outer: Tags, sender: bytes, scope: bytes) -> None:
        if (kind := metric.WhichOneof("data")) is None:
            return
        data, export = getattr(metric, kind), self.export
        points = [p for p in self._budget.points(data.data_points) if not p.flags & _NO_VALUE]
        if kind not in ("gauge", "histogram", "exponential_histogram"):
            export.unsupported += len(points)
            return
        name, unit = metric.name[: limits.MAX_NAME_CHARS + 1], metric.unit[: limits.MAX_NAME_CHARS]
        stream = stream_named(name)
        for point in points if kind == "gauge" else self._budget.histograms(points):
            tags = self._tagger.tags(self._budget.attributes(point.attributes), outer)
            try:
                if not point.time_unix_nano:
                    raise PointError("a point has no time")
                if kind == "gauge":
                    value = _value(point, tags)
                    export.streams[stream].values.append(value)
                else:
                    identity = None
                    if _is_cumulative(data.aggregation_temporality):
                        run = digest((), sender, point.start_time_unix_nano)
                        series = digest(point.attributes, run, scope, name, kind, unit)
                        identity = Identity(run, series)
                    times = point.start_time_unix_nano, point.time_unix_nano
                    histogram = Histogram(tags, *times, self._buckets(point), identity)
                    export.streams[stream].histograms.append(histogram)
            except PointError as fault:
                export.faults[str(fault)] += 1
            else:
                export.streams[stream].units.add(unit)

    def _buckets(self, point: _Counted) -> Buckets:
        if point.count > limits.MAX_WEIGHT:
            raise PointError(f"a histogram holds over {limits.MAX_WEIGHT:g} values")
        if isinstance(point, otlp.ExponentialHistogramDataPoint):
            negative, positive = (
                (side.offset, self._counts(side.bucket_counts))
                for side in (point.negative, point.positive)
            )
            zero = point.zero_threshold, point.zero_count
            table = buckets.exponential(point.scale, negative, zero, positive)
        else:
            counts = self._counts(point.bucket_counts or [point.count])
            table = buckets.explicit(_array(point.explicit_bounds), counts)
        least, most, total = (_optional(point, field) for field in ("min", "max", "sum"))
        extremes = -math.inf if least is None else least, math.inf if most is None else most
        found = Buckets(table, total, extremes, (least is not None, most is not None))
        if found.weight != point.count:
            raise PointError("a histogram's count is not the total of its buckets")
        if total is None and not any(found.reached) and np.isinf(table[:, :2]).all(axis=1).any():
            raise PointError("a histogram has no bounds, sum, min or max to place its values by")
        return found

    def _counts(self, counts: Sequence[int]) -> NDArray[np.float64]:
        return _array(self._budget.buckets(counts))


def _array(numbers: Sequence[float]) -> NDArray[np.float64]:
    return np.fromiter(numbers, np.float64, len(numbers))


def _value(point: otlp.NumberDataPoint, tags: Tags) -> Value:
    if (field := point.WhichOneof("value")) is None:
        raise PointError("a gauge's point has no value")
    return tags, point.time_unix_nano / NS_PER_S, getattr(point, field)


def _is_cumulative(temporality: int) -> bool:
    if temporality not in (_DELTA, _CUMULATIVE):
        raise PointError("a histogram is neither delta nor cumulative")
    return temporality == _CUMULATIVE


def _optional(point: _Counted, field: str) -> float | None:
    value: float = getattr(point, field)
    return value if point.HasField(field) and math.isfinite(value) else None  # type: ignore[arg-type]
