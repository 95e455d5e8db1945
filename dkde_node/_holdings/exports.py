"""Take an OTLP request's points into their streams, and say which were not taken."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._errors import DkdeError
from dkde_node._holdings import defining
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.ingest import Intake, ingest
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.names import check_stream_name
from dkde_node._model.offered import Offered
from dkde_node._sources.otlp.cumulative import Subtracter, Vantage
from dkde_node._sources.otlp.export import Export, Histogram
from dkde_node._sources.otlp.spreading import Rows, rows_of_histograms, rows_of_values

Terms = tuple[float | None, float | None]  # the `window_s` and `history_s` of a new stream

_BATCH_ROWS = 100_000
_TOO_MANY_NAMES = f"a cluster holds at most {limits.MAX_STREAMS} streams; send fewer metrics"
_COARSE_STEP_S = 900  # so that the definition seldom changes


@dataclass(slots=True)
class Taken:
    holdings: Holdings
    intakes: dict[str, Intake] = field(default_factory=dict)
    # Points that were not taken, or not wholly, by the cause.
    faults: Counter[str] = field(default_factory=Counter)
    refused_points: int = 0  # those of them that `ingest` has not counted

    def refuse(self, cause: str, points: int) -> None:
        if points:
            self.faults[cause] += points
            self.refused_points += points


def taking(
    holdings: Holdings, export: Export, terms: Terms, vantage: Vantage, around: Surroundings
) -> Taken:
    taken = Taken(holdings, faults=export.faults.copy(), refused_points=export.faults.total())
    histograms = _new_histograms(taken, export, vantage, around)
    most = limits.MAX_ROWS / max(sum(map(len, histograms.values())), 1)  # for each histogram
    new_names = 0
    for name, points in export.streams.items():
        new_names += name not in holdings.streams
        if new_names > 2 * limits.MAX_STREAMS and name not in holdings.streams:
            taken.refuse(_TOO_MANY_NAMES, len(points.values) + len(histograms[name]))
            continue
        parts = [rows_of_values(points.values)] if points.values else []
        if own := histograms[name]:
            rng = np.random.default_rng([own[0].time_ns, len(own), int(own[0].buckets.weight)])
            parts.append(rows_of_histograms(own, math.ceil(most * len(own)), rng))
        try:
            if parts:
                _take(taken, name, parts, export.tags, terms, around)
        except DkdeError as error:
            taken.refuse(str(error), len(points.values) + len(own))
    return taken


def _new_histograms(
    taken: Taken, export: Export, vantage: Vantage, around: Surroundings
) -> dict[str, list[Histogram]]:
    found: dict[str, list[Histogram]] = {}
    subtracter = None
    for name, points in export.streams.items():
        own = found[name] = []
        is_known = bool(points.histograms and around.variants(name))
        for point in sorted(points.histograms, key=lambda point: point.time_ns):
            new: Histogram | None = point
            if point.identity is not None:
                subtracter = subtracter or Subtracter(taken.holdings.readings, vantage, around.time)
                new = subtracter.new_in(point, point.identity, is_known)
            if new is not None and len(new.buckets.table):
                own.append(new)
    if subtracter is not None:
        taken.holdings = replace(taken.holdings, readings=subtracter.readings())
        for cause, count in subtracter.left_out.items():
            taken.refuse(cause, count)
    return found


def _take(
    taken: Taken,
    name: str,
    parts: list[Rows],
    tags: tuple[str, ...],
    terms: Terms,
    around: Surroundings,
) -> None:
    was, offered = taken.holdings, Offered(1, tags=tags)
    stream = defining.stream_for(
        was, check_stream_name(name), offered, around, window_s=terms[0], history_s=terms[1]
    )
    if any(rows.is_coarse for rows in parts):
        stream = _marked_as_coarse(stream, around.time)
    pieces = [
        (rows, slice(start, start + _BATCH_ROWS))
        for rows in parts
        for start in range(0, len(rows.values), _BATCH_ROWS)
    ]
    accepted: list[NDArray[np.intp]] = []
    batches = (rows.batch(tags, part) for rows, part in pieces)
    intake = ingest(stream, offered, batches, was, around, unattended=True, noting=accepted.append)
    taken.intakes[name] = intake
    if intake.accepted:
        taken.holdings = was.with_stream(intake.stream, intake.parts, around.time)
    if intake.reasons:
        hurt = {
            (rows.counts is None, point)
            for (rows, part), own in zip(pieces, accepted, strict=True)
            for point in np.unique(np.delete(rows.owners[part], own)).tolist()
        }
        taken.faults[f"rows of {name!r} are rejected as {', '.join(intake.reasons)}"] += len(hurt)


def _marked_as_coarse(stream: LocalStream, time: float) -> LocalStream:
    until = float(math.ceil(time / _COARSE_STEP_S) * _COARSE_STEP_S)
    if until <= (stream.definition.coarse_until or 0):
        return stream
    return replace(
        stream, definition=msgspec.structs.replace(stream.definition, coarse_until=until)
    )
