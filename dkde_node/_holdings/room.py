"""How much more a node may hold. The limits are the cluster's, so peers' streams count too."""

from collections import defaultdict
from dataclasses import replace

from dkde_node import _limits as limits
from dkde_node._errors import LimitError
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.names import Label
from dkde_node._protocol.fitting import kernel_cap, mixtures_in
from dkde_node._protocol.streams import StreamKey


class Room:
    """The room for one stream, which need not be among the holdings yet."""

    def __init__(self, stream: LocalStream, holdings: Holdings, around: Surroundings) -> None:
        self._sizing = around.sizing
        self._capacity = capacity = around.sizing.capacity
        self._width = len(stream.definition.columns)
        others = [held for held in holdings.streams.values() if held.name != stream.name]

        labels: defaultdict[StreamKey, set[Label]] = defaultdict(set)
        for held in others:
            labels[held.name, held.definition.columns].update(held.labels)
        for streams in around.heard:
            for key, heard in streams.by_key.items():
                if heard.name not in around.deleted:
                    labels[key].update(heard.summaries)
        own_key = stream.name, stream.definition.columns
        is_new = own_key not in labels and stream.name not in holdings.streams
        self._labels = labels.pop(own_key, set()) | stream.labels
        self._own = set(stream.labels)
        self._spare = capacity.mixtures - sum(mixtures_in(len(s)) for s in labels.values())
        if is_new and (len(labels) >= capacity.streams or self._spare < 1):
            raise LimitError(
                f"stream {stream.name!r} does not fit: a cluster holds at most "
                f"{capacity.streams} streams, with {capacity.mixtures} mixtures (one for each "
                "stream or label) in all; delete a stream on every node that holds it"
            )

    def admits(self, label: Label) -> bool:
        """Whether rows with this label fit. If they do, it takes its place."""
        if label is not None and label not in self._labels:
            named = len(self._labels) - (None in self._labels)
            if named >= self._capacity.labels or len(self._labels) >= max(self._spare, 1):
                return False
        self._labels.add(label)
        self._own.add(label)
        return True

    def sizing(self) -> Sizing:
        """M, or less if the stream has so many wide mixtures. Other streams play no part."""
        wanted = self._sizing.kernels
        sizes = [(wanted, self._width)] * len(self._own)
        return replace(self._sizing, kernels=kernel_cap(wanted, limits.STORED_KERNEL_BYTES, sizes))
