"""How much more a node may hold. The limits are the cluster's, so peers' streams count too."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from dkde_node import _limits as limits
from dkde_node._errors import LimitError
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.names import Label
from dkde_node._model.series import SeriesKey, label_of
from dkde_node._protocol.fitting import mixtures_in
from dkde_node._protocol.streams import SharedStream, StreamKey


class Room:
    """The room for one stream, which need not be among the holdings yet.

    Other streams are looked at only for a stream or a label that is new to the cluster.
    """

    def __init__(self, stream: LocalStream, holdings: Holdings, around: Surroundings) -> None:
        self._stream, self._holdings, self._around = stream, holdings, around
        self._key = stream.name, stream.definition.columns
        self._capacity = capacity = around.sizing.capacity
        self._added: set[Label] = set()
        if stream.name in holdings.streams or self._heard:
            return
        is_full = len(holdings.streams) >= capacity.streams
        if is_full or len(self._others) >= capacity.streams or self._spare < 1:
            raise LimitError(
                f"stream {stream.name!r} does not fit: a cluster holds at most "
                f"{capacity.streams} streams, with {capacity.mixtures} mixtures (one for each "
                "stream or label) in all; delete a stream on every node that holds it"
            )

    def admits(self, label: Label) -> bool:
        """Whether rows of this label, or series, fit. If they do, it takes its place."""
        if label in self._stream.series:
            return True
        labels = self._labels
        if label is not None and label not in labels:
            named = len(labels) - (None in labels)
            if named >= self._capacity.labels or len(labels) >= max(self._spare, 1):
                return False
        labels.add(label)
        self._added.add(label)
        return True

    def admits_heavy(self, key: SeriesKey, rows: int) -> bool:
        """Past the limit. The lightest series then leaves the node under the tags `other`."""
        is_crowded = len(self._stream.series) + len(self._added) >= 2 * self._capacity.labels
        return not is_crowded and rows > self._lightest and self.admits_overflow(key)

    def admits_overflow(self, key: SeriesKey) -> bool:
        """It needs room only for its label."""
        if key not in self._labels and not self._has_room_for(label_of(key)):
            return False
        self._labels.add(key)
        self._added.add(key)
        return True

    def _has_room_for(self, label: Label) -> bool:
        if label is not None and label not in self._classes:
            if len(self._classes) >= self._capacity.labels:
                return False
            self._classes.add(label)
        return True

    @cached_property
    def _classes(self) -> set[str]:
        return {*filter(None, map(label_of, self._labels))}

    @cached_property
    def _lightest(self) -> float:
        own = self._stream.summaries
        return float(own.counts.min()) if own else math.inf

    def sizing(self) -> Sizing:
        """M, or less if the stream has so many wide mixtures. Other streams play no part."""
        wanted, width = self._around.sizing, len(self._stream.definition.columns)
        series = mixtures_in(len(self._stream.series) + len(self._added))
        most = limits.SLICE_KERNEL_BYTES // (series * 8 * (1 + width + width * width))
        return wanted if most >= wanted.kernels else replace(wanted, kernels=max(most, 1))

    @cached_property
    def _heard(self) -> list[SharedStream]:
        if self._stream.name in self._around.deleted:
            return []
        return [found for each in self._around.heard if (found := each.by_key.get(self._key))]

    @cached_property
    def _labels(self) -> set[Label]:
        """The stream's, in the whole cluster."""
        return set(self._stream.series).union(*(heard.summaries.labels for heard in self._heard))

    @cached_property
    def _others(self) -> dict[StreamKey, int]:
        """How many labels each of the cluster's other streams has."""
        labels: defaultdict[StreamKey, list[Collection[Label]]] = defaultdict(list)
        for held in self._holdings.streams.values():
            if held.name != self._stream.name:
                labels[held.name, held.definition.columns].append(held.series)
        for streams in self._around.heard:
            for key, heard in streams.by_key.items():
                if heard.name not in self._around.deleted:
                    labels[key].append(heard.summaries.labels)
        labels.pop(self._key, None)
        return {key: len(set().union(*own) if own[1:] else own[0]) for key, own in labels.items()}

    @cached_property
    def _spare(self) -> int:
        return self._capacity.mixtures - sum(map(mixtures_in, self._others.values()))
