"""One stream's lines of `/metrics`: for all its rows, each label, and each series with tags.

They are written here, since prometheus-client would take four times as long, and hold the GIL.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from prometheus_client.core import GaugeMetricFamily, UnknownMetricFamily
from prometheus_client.utils import floatToGoString

from dkde_node._api.answers.subject import ALL_ROWS, QueriedStream
from dkde_node._daemon.web.metrics import labels
from dkde_node._density.kernels.summaries import NO_SUMMARIES, Summaries
from dkde_node._density.queries.figures import Figures, figures_of
from dkde_node._density.queries.shares import shares_below
from dkde_node._model.series import SeriesKey, is_tagged

# All are gauges, but Prometheus keeps `quantile` and `_count` for summaries and the untyped.
FAMILIES = (
    UnknownMetricFamily(
        "dkde_quantile",
        "A quantile of a column. Every node repeats the cluster's, so use max by, never sum.",
    ),
    UnknownMetricFamily("dkde_count", "The total sample weight."),
    GaugeMetricFamily(
        "dkde_drift",
        "The Kolmogorov-Smirnov distance of this node's data from the cluster's: 0 to 1.",
    ),
    GaugeMetricFamily("dkde_share_above", "The share of the rows above a threshold: 0 to 1."),
)
_number: Callable[[float], str] = floatToGoString

_Selectors = Mapping[SeriesKey, str]  # the labels of each series' lines


class Wanted(NamedTuple):
    levels: Sequence[float]
    thresholds: Sequence[float] = ()


class Samples(NamedTuple):
    """For each of `FAMILIES`, lines that are the same in every format. Each starts with a newline,
    and lacks the metric's name, which a format may escape."""

    quantiles: bytes
    counts: bytes
    drifts: bytes
    shares: bytes


class _Side(NamedTuple):
    stream: QueriedStream | None
    ending: str  # the last labels of its quantiles and counts
    shares_ending: str


_NO_SIDE = _Side(None, "", "")


def of_present(cluster: QueriedStream | None, local: QueriedStream, wanted: Wanted) -> Samples:
    first, second = _ending("cluster", local), _ending("local", local)
    return _samples([_Side(cluster, first, first), _Side(local, second, second)], local, wanted)


def of_window(stream: QueriedStream, window_s: float, wanted: Wanted) -> Samples:
    """Quantiles and counts get a scope of their own, since queries of them name no window."""
    window = f',window="{labels.as_typed(window_s)}"'
    side = _Side(stream, _ending("history", stream, window), _ending("cluster", stream, window))
    return _samples([side, _NO_SIDE], stream, wanted)


def _ending(scope: str, stream: QueriedStream, more: str = "") -> str:
    return f'scope="{scope}",stream="{labels.escaped(stream.name)}"{more}}} '


def _samples(sides: Sequence[_Side], stream: QueriedStream, wanted: Wanted) -> Samples:
    columns = stream.definition.columns
    names = [labels.escaped(column.name) for column in columns]
    counts = [
        f'\n{{label="",{side.ending}0.0'
        for side in sides
        if side.stream and not side.stream.holds(None)
    ]
    quantiles: list[str] = []
    drifts: list[str] = []
    shares: list[str] = []
    for both, selectors in _batches([side.stream for side in sides], stream.definition.tags):
        figures = figures_of(both[0], both[1], columns, wanted.levels)
        quantiles += _quantiles(figures, sides, selectors, names, wanted.levels)
        drifts += _drifts(figures, selectors, names, stream.name)
        for side, own in zip(sides, both, strict=True):
            counts += _counts(own, selectors, side)
            shares += _shares(own, selectors, side, wanted.thresholds)
    return Samples(*("".join(lines).encode() for lines in (quantiles, counts, drifts, shares)))


def _batches(
    sides: Sequence[QueriedStream | None], tags: Sequence[str]
) -> Iterator[tuple[list[Summaries], _Selectors]]:
    """Both sides' rows as a whole, and then by label and by series, if any row has such."""
    wholes = [
        Summaries.of({None: side.kde(ALL_ROWS).whole} if side and side.holds(None) else {})
        for side in sides
    ]
    yield wholes, {None: labels.of_label(None)}
    if classes := {label for side in sides if side for label in side.classes}:
        labelled = [_labelled(side) if side and side.classes else NO_SUMMARIES for side in sides]
        yield labelled, {label: labels.of_label(label) for label in classes}
    series = [side.series if side else NO_SUMMARIES for side in sides]
    if any(map(is_tagged, keys := {key for own in series for key in own})):
        yield series, labels.of_series(keys, tags)


def _labelled(stream: QueriedStream) -> Summaries:
    summaries = stream.summaries
    if None not in summaries:
        return summaries
    return summaries.taken([summaries.places[label] for label in stream.classes])


def _counts(summaries: Summaries, selectors: _Selectors, side: _Side) -> Iterator[str]:
    for key, count in zip(summaries, summaries.counts.tolist(), strict=True):
        yield f"\n{{{selectors[key]},{side.ending}{_number(count)}"


def _quantiles(
    figures: Figures,
    sides: Sequence[_Side],
    selectors: _Selectors,
    names: list[str],
    levels: Sequence[float],
) -> Iterator[str]:
    for side, own in zip(sides, (figures.first, figures.second), strict=True):
        tails = [f'quantile="{level}",{side.ending}' for level in levels]
        for name, by_series in zip(names, own.quantiles.tolist(), strict=True):
            for key, values in zip(own.labels, by_series, strict=True):
                head = f'\n{{column="{name}",{selectors[key]},'
                for tail, value in zip(tails, values, strict=True):
                    yield f"{head}{tail}{_number(value)}"


def _drifts(
    figures: Figures, selectors: _Selectors, names: list[str], stream: str
) -> Iterator[str]:
    tail = f'stream="{labels.escaped(stream)}"}} '
    for name, distances in zip(names, figures.distances.tolist(), strict=True):
        for key, distance in zip(figures.first.labels, distances, strict=False):
            yield f'\n{{column="{name}",{selectors[key]},{tail}{_number(distance)}'


def _shares(
    summaries: Summaries, selectors: _Selectors, side: _Side, thresholds: Sequence[float]
) -> Iterator[str]:
    """On a circle no value is above another, so a periodic column has none."""
    if not (side.stream and summaries and thresholds):
        return
    tails = [f'threshold="{labels.as_typed(value)}",{side.shares_ending}' for value in thresholds]
    for at, column in enumerate(side.stream.definition.columns):
        if not column.period:
            name = labels.escaped(column.name)
            above = 1 - shares_below(summaries, column, at, np.array(thresholds, dtype=np.float64))
            for key, shares in zip(summaries, above.tolist(), strict=True):
                for tail, share in zip(tails, shares, strict=True):
                    yield f'\n{{column="{name}",{selectors[key]},{tail}{_number(share)}'
