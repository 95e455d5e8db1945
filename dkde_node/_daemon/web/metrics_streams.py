"""The streams' lines of `/metrics`. The empty label stands for all of a stream's rows.

They are written here, since prometheus-client would take four times as long, and hold the GIL.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

from prometheus_client.core import GaugeMetricFamily, UnknownMetricFamily
from prometheus_client.utils import floatToGoString

from dkde_node._api.answers.subject import Choice, QueriedStream, Subjects
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.queries.figures import Figures, figures_of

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
)
_SCOPES = "cluster", "local"  # the two sides of `Figures`
_number: Callable[[float], str] = floatToGoString


class Samples(NamedTuple):
    """For each of `FAMILIES`, lines that are the same in every format. Each starts with a newline,
    and lacks the metric's name, which a format may escape."""

    quantiles: bytes
    counts: bytes
    drifts: bytes


class StreamSamples:
    """Keeps a stream's lines for as long as its data is unchanged. For one thread at a time."""

    def __init__(self, levels: Sequence[float]) -> None:
        self._levels = list(dict.fromkeys(levels))
        self._kept: WeakKeyDictionary[QueriedStream, tuple[ref[QueriedStream], Samples]]
        self._kept = WeakKeyDictionary()

    def of(self, subjects: Subjects) -> Samples:
        local, asked = subjects("local").stream, subjects("cluster")
        kept = self._kept.get(local)
        if kept is None or kept[0]() is not asked.stream:
            # A stream that is in no finished round has no figure for the cluster.
            cluster = asked.stream if asked.provenance.scope == "cluster" else None
            kept = self._kept[local] = ref(asked.stream), _samples(cluster, local, self._levels)
        return kept[1]


def _samples(cluster: QueriedStream | None, local: QueriedStream, levels: list[float]) -> Samples:
    sides, columns = (cluster, local), local.definition.columns
    names = [_escaped(column.name) for column in columns]
    stream = f'stream="{_escaped(local.name)}"}}'
    counts = [
        f'\n{{label="",scope="{scope}",{stream} 0.0'
        for scope, side in zip(_SCOPES, sides, strict=True)
        if side and not side.holds(None)
    ]
    quantiles: list[str] = []
    drifts: list[str] = []
    for first, second in _batches(sides):
        figures = figures_of(first, second, columns, levels)
        counts += _counts(figures, stream)
        quantiles += _quantiles(figures, names, levels, stream)
        drifts += _drifts(figures, names, stream)
    return Samples(*("".join(lines).encode() for lines in (quantiles, counts, drifts)))


def _batches(sides: Sequence[QueriedStream | None]) -> Iterator[list[Summaries]]:
    """Both sides' rows as a whole, under no label, and then those that have one, if any do."""
    yield [
        Summaries.of({None: side.kde(Choice()).summary} if side and side.holds(None) else {})
        for side in sides
    ]
    if any(side and side.classes for side in sides):
        yield [_labelled(side) if side else Summaries.of({}) for side in sides]


def _labelled(stream: QueriedStream) -> Summaries:
    summaries = stream.summaries
    if None not in summaries:
        return summaries
    return summaries.taken([summaries.places[label] for label in stream.classes])


def _counts(figures: Figures, stream: str) -> Iterator[str]:
    for scope, side in zip(_SCOPES, (figures.first, figures.second), strict=True):
        for label, count in zip(side.summaries, side.summaries.counts.tolist(), strict=True):
            yield f'\n{{label="{_escaped(label)}",scope="{scope}",{stream} {_number(count)}'


def _quantiles(
    figures: Figures, names: list[str], levels: list[float], stream: str
) -> Iterator[str]:
    for scope, side in zip(_SCOPES, (figures.first, figures.second), strict=True):
        tails = [f'quantile="{level}",scope="{scope}",{stream} ' for level in levels]
        for name, by_label in zip(names, side.quantiles.tolist(), strict=True):
            for label, values in zip(side.labels, by_label, strict=True):
                head = f'\n{{column="{name}",label="{_escaped(label)}",'
                for tail, value in zip(tails, values, strict=True):
                    yield f"{head}{tail}{_number(value)}"


def _drifts(figures: Figures, names: list[str], stream: str) -> Iterator[str]:
    for name, distances in zip(names, figures.distances.tolist(), strict=True):
        for label, distance in zip(figures.first.labels, distances, strict=False):
            value = _number(distance)
            yield f'\n{{column="{name}",label="{_escaped(label)}",{stream} {value}'


def _escaped(text: str | None) -> str:
    return (text or "").replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
