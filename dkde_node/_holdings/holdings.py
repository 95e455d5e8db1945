"""All that a node holds, as one immutable value. A change makes a new one, or raises."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from dkde_node import _limits as limits
from dkde_node._density.kernels.summary import Summary
from dkde_node._errors import LimitError
from dkde_node._holdings.stream import LocalStream
from dkde_node._model.definition import Definition
from dkde_node._model.names import Label
from dkde_node._model.provenance import Provenance
from dkde_node._model.readings import Readings
from dkde_node._protocol.fitting import mixtures_in
from dkde_node._protocol.gateways.dispatches import Dispatches
from dkde_node._protocol.history.blocks import Block, Disowned
from dkde_node._protocol.history.history import History
from dkde_node._protocol.history.outbox import Outbox
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.streams import SharedStreams

_Value = TypeVar("_Value")

_CLOCK_SLACK_S = 1.0  # a wall clock that is being slewed drifts by less than this in half an hour


@dataclass(frozen=True, slots=True, eq=False)
class Baseline:
    definition: Definition
    summaries: Mapping[Label, Summary]
    provenance: Provenance  # as it was at `frozen_at`
    frozen_at: float


class Withheld(NamedTuple):
    """A block that was stored under a lower `--min-rows` than the node has now."""

    min_rows: int
    is_own: bool  # from the outbox, and else from the history
    block: Block


@dataclass(frozen=True, eq=False)
class Holdings:
    streams: Mapping[str, LocalStream] = field(default_factory=dict)
    baselines: Mapping[str, Baseline] = field(default_factory=dict)
    min_rows: int = 0  # under which the history and the outbox were filled
    withheld: tuple[Withheld, ...] = ()
    history: History = field(default_factory=History)
    outbox: Outbox = field(default_factory=Outbox)
    disowned: Disowned = field(default_factory=dict)  # streams with history, deleted on this node
    readings: Readings = field(default_factory=Readings)
    dispatches: Dispatches | None = None  # on a gateway

    def with_stream(
        self, stream: LocalStream, parts: Sequence[Part] = (), time: float = 0.0
    ) -> Holdings:
        """`parts` are its new rows, as they go into the history."""
        streams, outbox = {**self.streams, stream.name: stream}, self.outbox.plus(parts, time)
        return replace(self, streams=streams, outbox=outbox)

    def with_history(self, history: History, outbox: Outbox) -> Holdings:
        is_same = history is self.history and outbox is self.outbox
        return self if is_same else replace(self, history=history, outbox=outbox)

    def era(self, name: str) -> float:
        """When the stream was last deleted, as far as this node knows."""
        return max(self.history.erased_at(name), self.disowned.get(name, 0.0))

    @cached_property
    def is_recording(self) -> bool:
        recorded = (part.recorded for stream in self.streams.values() for part in stream.current)
        return bool(self.outbox.blocks) or any(recorded)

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
        return self if now < self._changes_at else self.changed(lambda stream: stream.at(now))

    @cached_property
    def _changes_at(self) -> float:
        return min((stream.changes_at for stream in self.streams.values()), default=math.inf)

    def by_wall_clock(self, offset_s: float) -> Holdings:
        """After the wall clock was set, rows from before the machine's start have another age."""

        def is_right(own_s: float) -> bool:
            return abs(own_s - offset_s) < _CLOCK_SLACK_S

        if all(map(is_right, self._wall_offset_range_s)):
            return self
        return self.changed(
            lambda s: s if is_right(s.wall_offset_s) else replace(s, wall_offset_s=offset_s)
        )

    @cached_property
    def _wall_offset_range_s(self) -> tuple[float, ...]:
        offsets = [stream.wall_offset_s for stream in self.streams.values()]
        return (min(offsets), max(offsets)) if offsets else ()

    def changed(self, change: Callable[[LocalStream], LocalStream]) -> Holdings:
        """The very same value if no stream changes, so that nothing is stored."""
        streams = {name: change(stream) for name, stream in self.streams.items()}
        return self if streams == self.streams else replace(self, streams=streams)

    def prepare(self) -> None:
        """Merge each stream's closed slices, so that `shared` has one merge left for each."""
        for stream in self.streams.values():
            stream.prepare()

    def shared(self) -> SharedStreams:
        """The rows that do not go into the history. Slow only for the streams that have changed."""
        return SharedStreams(s.unrecorded for s in self.streams.values() if not s.is_secret)

    def with_windows(self, own: SharedStreams) -> SharedStreams:
        """With all the current rows of the streams that have history."""
        recorded = (s for s in self.streams.values() if s.definition.keeps_history)
        return SharedStreams([*own.all, *(s.shared for s in recorded if not s.is_secret)])


def _without(mapping: Mapping[str, _Value], name: str) -> dict[str, _Value]:
    return {key: value for key, value in mapping.items() if key != name}
