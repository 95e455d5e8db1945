"""Fit streams into the limits of a message or a round, at the least cost to the answers.

Each node is within the limits, but what several hold together need not be. Weight decides what
stays, so that a flood of labels or names cannot push out the data that matters.
"""

from collections.abc import Collection
from dataclasses import dataclass

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import MergeCost
from dkde_node._protocol.streams import SharedStream, SharedStreams, StreamKey, label_mark


@dataclass(frozen=True, slots=True)
class Capacity:
    """The same on every node. Only simulations lower it, to reach it cheaply."""

    streams: int = limits.MAX_STREAMS
    labels: int = limits.MAX_LABELS  # of one stream
    mixtures: int = limits.MAX_MIXTURES

    def holds(self, streams: Collection[SharedStream]) -> bool:
        return (
            len(streams) <= self.streams
            and all(_labels_in(stream) <= self.labels for stream in streams)
            and sum(mixtures_in(len(stream.summaries)) for stream in streams) <= self.mixtures
        )


def mixtures_in(labels: int) -> int:
    """What a stream counts against the limit. An empty one counts, so that it can always fill."""
    return max(1, labels)


def within(streams: SharedStreams, capacity: Capacity) -> SharedStreams:
    """The lightest streams are left out. The lightest labels' rows stay, without their label."""
    if capacity.holds(streams.all):
        return streams
    ranked = sorted(streams.all, key=lambda stream: (-stream.count, repr(stream.key)))
    kept, left_out = ranked[: capacity.streams], [s.name for s in ranked[capacity.streams :]]
    surplus = _surplus_labels(kept, capacity)
    left_out += [label_mark(key[0], label) for key, labels in surplus.items() for label in labels]
    return SharedStreams(
        (stream.unlabelled(surplus[stream.key]) for stream in kept), (*streams.left_out, *left_out)
    )


def _surplus_labels(streams: list[SharedStream], capacity: Capacity) -> dict[StreamKey, list[str]]:
    surplus: dict[StreamKey, list[str]] = {stream.key: [] for stream in streams}
    excess = sum(mixtures_in(len(stream.summaries)) for stream in streams) - capacity.mixtures
    heaviest_first = sorted(
        (-summary.count, place, label)
        for place, stream in enumerate(streams)
        for label, summary in stream.summaries.items()
        if label is not None and len(stream.summaries) > 1
    )
    # First each stream's own limit, since meeting it may be enough for the common one.
    for for_all in (False, True):
        for _, place, label in reversed(heaviest_first):
            stream = streams[place]
            gone = surplus[stream.key]
            too_many = excess > 0 if for_all else _labels_in(stream) - len(gone) > capacity.labels
            if too_many and label not in gone:
                excess -= bool(gone) or None in stream.summaries
                gone.append(label)
    return surplus


def _labels_in(stream: SharedStream) -> int:
    return len(stream.summaries) - (None in stream.summaries)


def reduced(
    streams: SharedStreams, kernels: int, budget_bytes: int, cost: MergeCost
) -> SharedStreams:
    """At most `kernels` in a mixture. Past the budget, the streams that need the most give way."""
    sizes = {
        stream.key: [(len(s.kernels), s.kernels.columns) for s in stream.summaries.values()]
        for stream in streams.all
    }
    needs = {key: _bytes(kernels, own) for key, own in sizes.items()}
    caps = dict.fromkeys(sizes, kernels)
    if sum(needs.values()) > budget_bytes:
        for done, key in enumerate(sorted(needs, key=needs.__getitem__)):
            caps[key] = kernel_cap(kernels, budget_bytes // (len(needs) - done), sizes[key])
            budget_bytes -= _bytes(caps[key], sizes[key])
    return SharedStreams(
        (stream.reduced(caps[key], cost) for key, stream in streams.by_key.items()),
        streams.left_out,
    )


def kernel_bytes(columns: int) -> int:
    """One kernel on the wire: weight and mean as float64, a triangular factor as float32."""
    return 8 * (1 + columns) + 2 * columns * (columns + 1)


def kernel_cap(wanted: int, budget_bytes: int, sizes: list[tuple[int, int]]) -> int:
    """`wanted`, or fewer if mixtures of these (kernels, columns) would not fit the budget."""
    cap = wanted
    while cap > 1 and _bytes(cap, sizes) > budget_bytes:
        cap = cap * 7 // 8
    return cap


def _bytes(cap: int, sizes: list[tuple[int, int]]) -> int:
    return sum(min(kernels, cap) * kernel_bytes(columns) for kernels, columns in sizes)
