"""Every stream that a node holds or relays, as one value that halves and adds.

A stream is keyed by its name and its columns, so two definitions of one name never mix. A mixture
that one side lacks is simply empty there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import MergeCost
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._model.names import Label

StreamKey = tuple[str, tuple[Column, ...]]


@dataclass(frozen=True, slots=True, eq=False)
class SharedStream:
    name: str
    definition: Definition
    revision: int  # of the definition's other fields; the highest one spreads
    summaries: Mapping[Label, Summary]

    @property
    def key(self) -> StreamKey:
        return self.name, self.definition.columns

    @property
    def count(self) -> float:
        return sum(summary.count for summary in self.summaries.values())

    def joined(self, other: SharedStream) -> SharedStream:
        """Both sides' kernels, under the newer definition."""
        summaries = dict(self.summaries)
        for label, summary in other.summaries.items():
            mine = summaries.get(label)
            summaries[label] = summary if mine is None else Summary.union([mine, summary])
        newer = self
        if (other.revision, other.definition) != (self.revision, self.definition):
            newer = max(self, other, key=lambda stream: (stream.revision, repr(stream.definition)))
        return SharedStream(self.name, newer.definition, newer.revision, summaries)


class SharedStreams:
    """An immutable set of streams within the limits, and the names of what did not fit."""

    __slots__ = ("by_key", "left_out")

    def __init__(self, streams: Iterable[SharedStream] = (), left_out: Iterable[str] = ()) -> None:
        self.by_key = {stream.key: stream for stream in streams}
        self.left_out = tuple(sorted(set(left_out))[: limits.MAX_LEFT_OUT_NAMES])

    @property
    def all(self) -> Iterable[SharedStream]:
        return self.by_key.values()

    def named(self, name: str) -> list[SharedStream]:
        """The variants of one name, the heaviest first."""
        variants = [stream for stream in self.all if stream.name == name]
        return sorted(variants, key=lambda stream: -stream.count) if variants[1:] else variants

    def scaled(self, factor: float) -> SharedStreams:
        return self._mapped(lambda summary, _: summary.scaled(factor))

    def reduced(self, kernels: int, budget_bytes: int, cost: MergeCost) -> SharedStreams:
        sizes = [
            (len(summary.kernels), summary.kernels.columns)
            for stream in self.all
            for summary in stream.summaries.values()
        ]
        cap = kernel_cap(kernels, budget_bytes, sizes)
        return self._mapped(lambda summary, columns: summary.reduced(cap, cost, columns))

    def joined(self, other: SharedStreams) -> SharedStreams:
        streams = dict(self.by_key)
        for key, stream in other.by_key.items():
            streams[key] = streams[key].joined(stream) if key in streams else stream
        kept, left_out = _within_limits(list(streams.values()))
        return SharedStreams(kept, (*self.left_out, *other.left_out, *left_out))

    def _mapped(self, change: Callable[[Summary, tuple[Column, ...]], Summary]) -> SharedStreams:
        streams = (
            SharedStream(
                stream.name,
                stream.definition,
                stream.revision,
                {key: change(s, stream.definition.columns) for key, s in stream.summaries.items()},
            )
            for stream in self.all
        )
        return SharedStreams(streams, self.left_out)


def kernel_bytes(columns: int) -> int:
    """One kernel on the wire: weight and mean as float64, a triangular factor as float32."""
    return 8 * (1 + columns) + 2 * columns * (columns + 1)


def kernel_cap(wanted: int, budget_bytes: int, sizes: list[tuple[int, int]]) -> int:
    """`wanted`, or fewer if mixtures of these (kernels, columns) would not fit the budget."""
    cap = wanted
    while cap > 1 and sum(min(k, cap) * kernel_bytes(d) for k, d in sizes) > budget_bytes:
        cap = cap * 7 // 8
    return cap


def mixtures_in(labels: int) -> int:
    """What a stream counts against the limit. An empty one counts, so that it can always fill."""
    return max(1, labels)


def fits_limits(streams: list[SharedStream]) -> bool:
    labels = [len(stream.summaries) for stream in streams]
    return (
        len(streams) <= limits.MAX_STREAMS
        and all(len(s.summaries.keys() - {None}) <= limits.MAX_LABELS for s in streams)
        and sum(map(mixtures_in, labels)) <= limits.MAX_MIXTURES
    )


def _within_limits(streams: list[SharedStream]) -> tuple[list[SharedStream], list[str]]:
    """Cut in an order that all nodes share, so that they all keep the same mixtures."""
    if fits_limits(streams):
        return streams, []
    streams.sort(key=lambda stream: (stream.name, repr(stream.key)))
    left_out = [stream.name for stream in streams[limits.MAX_STREAMS :]]
    streams = streams[: limits.MAX_STREAMS]
    spare = limits.MAX_MIXTURES - len(streams)
    kept = []
    for stream in streams:
        labels = sorted(stream.summaries, key=lambda label: (label is not None, label))
        room = min(limits.MAX_LABELS + (None in stream.summaries), 1 + spare)
        spare -= mixtures_in(len(labels[:room])) - 1
        left_out += [f"{stream.name} (label {label})" for label in labels[room:]]
        kept.append(replace(stream, summaries={k: stream.summaries[k] for k in labels[:room]}))
    return kept, left_out
