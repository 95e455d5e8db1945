"""All that a node holds, as one immutable value. A change makes a new one, or raises."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from dkde_node import _limits as limits
from dkde_node._errors import LimitError
from dkde_node._holdings.slices import Summaries
from dkde_node._holdings.stream import LocalStream
from dkde_node._model.definition import Definition
from dkde_node._model.provenance import Provenance
from dkde_node._protocol.fitting import mixtures_in
from dkde_node._protocol.streams import SharedStreams

_Value = TypeVar("_Value")

_CLOCK_SLACK_S = 1.0  # a wall clock that is being slewed drifts by less than this in half an hour


@dataclass(frozen=True, slots=True, eq=False)
class Baseline:
    definition: Definition
    summaries: Summaries
    provenance: Provenance  # as it was at `frozen_at`
    frozen_at: float


@dataclass(frozen=True, slots=True, eq=False)
class Holdings:
    streams: Mapping[str, LocalStream] = field(default_factory=dict)
    baselines: Mapping[str, Baseline] = field(default_factory=dict)

    def with_stream(self, stream: LocalStream) -> Holdings:
        return replace(self, streams={**self.streams, stream.name: stream})

    def without_stream(self, name: str) -> Holdings:
        return replace(self, streams=_without(self.streams, name))

    def with_baseline(self, name: str, baseline: Baseline) -> Holdings:
        baselines = {**self.baselines, name: baseline}
        mixtures = sum(mixtures_in(len(b.summaries)) for b in baselines.values())
        if len(baselines) > limits.MAX_STREAMS or mixtures > limits.MAX_MIXTURES:
            raise LimitError(
                f"a node keeps at most {limits.MAX_STREAMS} baselines, of {limits.MAX_MIXTURES} "
                "mixtures in all; delete one first"
            )
        return replace(self, baselines=baselines)

    def without_baseline(self, name: str) -> Holdings:
        return replace(self, baselines=_without(self.baselines, name))

    def at(self, now: float) -> Holdings:
        """Without the rows that have left their windows."""
        return self.changed(lambda stream: stream.at(now))

    def by_wall_clock(self, offset_s: float) -> Holdings:
        """After the wall clock was set, rows from before the machine's start have another age."""

        def corrected(stream: LocalStream) -> LocalStream:
            is_right = abs(stream.wall_offset_s - offset_s) < _CLOCK_SLACK_S
            return stream if is_right else replace(stream, wall_offset_s=offset_s)

        return self.changed(corrected)

    def changed(self, change: Callable[[LocalStream], LocalStream]) -> Holdings:
        """The very same value if no stream changes, so that nothing is stored."""
        streams = {name: change(stream) for name, stream in self.streams.items()}
        return self if streams == self.streams else replace(self, streams=streams)

    def prepare(self) -> None:
        for stream in self.streams.values():
            stream.prepare()

    def shared(self) -> SharedStreams:
        return SharedStreams(stream.shared for stream in self.streams.values())


def _without(mapping: Mapping[str, _Value], name: str) -> dict[str, _Value]:
    return {key: value for key, value in mapping.items() if key != name}
