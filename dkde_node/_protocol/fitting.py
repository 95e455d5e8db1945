"""Fit streams into the limits of a message or a round, at the least cost to the answers.

Each node is within the limits, but what several hold together need not be. Weight decides what
stays, so that a flood of labels or names cannot push out the data that matters.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from operator import mul

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import Counts, MergeCost
from dkde_node._model.series import OTHER, is_tagged, label_of, overflow_of
from dkde_node._protocol.streams import (
    COARSE,
    USUAL_KERNELS,
    SharedStream,
    SharedStreams,
    StreamKey,
    label_mark,
)
from dkde_node._protocol.wire.v2_kernels import pack_series

Price = Callable[[SharedStream], float]  # the bytes that one of its kernels takes
_MARGIN_KERNEL_BYTES = 4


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
    """The lightest streams are left out. The lightest series' rows stay: under the tags `other`,
    or if that is not enough, without their label."""
    if capacity.holds(streams.all):
        return streams
    ranked = sorted(streams.all, key=lambda stream: (-stream.count, repr(stream.key)))
    kept, left_out = ranked[: capacity.streams], [s.name for s in ranked[capacity.streams :]]
    kept = _with_fewer_tags(kept, capacity)
    surplus = _surplus_labels(kept, capacity)
    left_out += [
        label_mark(name, label_of(key) or OTHER)
        for (name, _), own in surplus.items()
        for key in own
    ]
    return SharedStreams(
        (stream.unlabelled(surplus[stream.key]) for stream in kept), (*streams.left_out, *left_out)
    )


def _with_fewer_tags(streams: list[SharedStream], capacity: Capacity) -> list[SharedStream]:
    lightest_first = sorted(
        (count, place, key or "", at)
        for place, stream in enumerate(streams)
        for at, (key, count) in enumerate(
            zip(stream.summaries, stream.summaries.counts.tolist(), strict=True)
        )
        if is_tagged(key)
    )
    if not lightest_first:
        return streams
    moved = [list(stream.summaries.labels) for stream in streams]
    held = [set(keys) for keys in moved]
    excess = sum(mixtures_in(len(keys)) for keys in held) - capacity.mixtures
    for for_all in (False, True):
        for _, place, key, at in lightest_first:
            own = held[place]
            is_over = excess > 0 if for_all else len(own) - (None in own) > capacity.labels
            if is_over and key in own:
                goal = moved[place][at] = overflow_of(key, streams[place].definition.tags)
                excess -= goal != key and goal in own
                own.remove(key)
                own.add(goal)
    return [
        stream
        if own == stream.summaries.keys()
        else stream.holding(stream.summaries.regrouped(keys))
        for stream, keys, own in zip(streams, moved, held, strict=True)
    ]


def _surplus_labels(streams: list[SharedStream], capacity: Capacity) -> dict[StreamKey, list[str]]:
    gone: list[dict[str, None]] = [{} for _ in streams]
    over = [_labels_in(stream) - capacity.labels for stream in streams]
    excess = sum(mixtures_in(len(stream.summaries)) for stream in streams) - capacity.mixtures
    heaviest_first = sorted(
        (-count, place, label)
        for place, stream in enumerate(streams)
        if len(stream.summaries) > 1
        for label, count in zip(stream.summaries, stream.summaries.counts.tolist(), strict=True)
        if label is not None
    )
    # First each stream's own limit, since meeting it may be enough for the common one.
    for for_all in (False, True):
        for _, place, label in reversed(heaviest_first):
            own = gone[place]
            if (excess > 0 if for_all else len(own) < over[place]) and label not in own:
                excess -= bool(own) or None in streams[place].summaries
                own[label] = None
    return {stream.key: [*own] for stream, own in zip(streams, gone, strict=True)}


def _labels_in(stream: SharedStream) -> int:
    return len(stream.summaries) - (None in stream.summaries.labels)


def compact_kernel_bytes(columns: int) -> int:
    """About what one kernel takes in wire format 2."""
    return 2 + 2 * columns + columns * (columns + 1) // 2


def message_bytes(streams: SharedStreams, kernels: int) -> int:
    """About what the streams take in wire format 2, with at most `kernels` in a mixture."""
    return sum(
        _frame_bytes(stream) + _held(stream, kernels) * _compact_price(stream)
        for stream in streams.all
    )


def _compact_price(stream: SharedStream) -> int:
    return compact_kernel_bytes(_width(stream)) + max(stream.margins - 1, 0) * _MARGIN_KERNEL_BYTES


def reduced(
    streams: SharedStreams,
    kernels: int,
    budget_bytes: int,
    cost: MergeCost,
    price_of: Price = _compact_price,
) -> SharedStreams:
    """At most `kernels` in a mixture.

    Past the budget, the streams that need the most give way, and those left coarse are marked.
    """
    every = [*streams.all]
    caps, marks = [kernels] * len(every), []
    prices = [price_of(stream) for stream in every]
    if sum(map(mul, prices, (stream.summaries.bulk for stream in every))) > budget_bytes:
        caps = _shared_out(every, kernels, prices, budget_bytes)
        marks = [
            stream.name + COARSE
            for stream, cap in zip(every, caps, strict=True)
            if cap < min(kernels, stream.enough_kernels, stream.summaries.largest)
        ]
    return SharedStreams(
        [stream.reduced(cap, cost) for stream, cap in zip(every, caps, strict=True)],
        (*streams.left_out, *marks),
    )


def fits(streams: SharedStreams, kernels: int, budget_bytes: float, price_of: Price) -> bool:
    """Whether no mixture has over `kernels`, and all are within the budget at that price."""
    for stream in streams.all:
        if stream.summaries.largest > kernels:
            return False
        budget_bytes -= stream.summaries.bulk * price_of(stream)
    return budget_bytes >= 0


def is_cut(streams: SharedStreams) -> bool:
    """Whether some node had no room for a stream or a label."""
    return not all(mark.endswith(COARSE) for mark in streams.left_out)


def worthwhile_kernels(streams: SharedStreams, most: int, cheap_bytes: int) -> int:
    """L, where the user has set none: the usual number, or up to `most` within `cheap_bytes`."""
    every = streams.all
    if most <= USUAL_KERNELS or all(s.summaries.largest <= USUAL_KERNELS for s in every):
        return most
    least_bytes = 0
    for stream in every:
        least_bytes += _held(stream, USUAL_KERNELS) * _compact_price(stream) // 2
        if least_bytes > cheap_bytes:
            return USUAL_KERNELS
    # A row that has not merged takes up to thrice a kernel's bytes, so these are measured.
    taken = sum(pack_series(s.summaries, s.definition).kernel_bytes for s in every)
    sizes = np.concatenate([stream.summaries.bulks for stream in every])
    room = int(sizes.sum()) * (cheap_bytes - sum(map(_frame_bytes, every))) // taken
    return min(most, max(USUAL_KERNELS, _cap(sizes, room)))


def _shared_out(
    streams: Sequence[SharedStream], kernels: int, prices: Sequence[float], budget_bytes: float
) -> list[int]:
    """Each stream may claim an equal part of half the budget, and of the other half as much as it
    has mixtures. What one does not need goes to the rest."""
    series = np.array([len(stream.summaries) for stream in streams])
    claims = (1 / len(streams) + series / series.sum()).tolist()
    needs = [price * _held(stream, kernels) for price, stream in zip(prices, streams, strict=True)]
    caps, claimed = [kernels] * len(streams), sum(claims)
    for at in sorted(range(len(streams)), key=lambda at: needs[at] / claims[at]):
        share = round(budget_bytes * claims[at] / claimed)
        if needs[at] > share:
            caps[at] = _cap(streams[at].summaries.bulks, int(share / prices[at]))
        budget_bytes -= _held(streams[at], caps[at]) * prices[at]
        claimed -= claims[at]
    return caps


def _cap(sizes: Counts, room: int) -> int:
    """The most kernels, 1 at least, that each mixture may keep if all may keep `room`."""
    larger = len(sizes) - np.bincount(sizes, minlength=limits.MAX_KERNELS).cumsum()
    return max(1, int(larger.cumsum().searchsorted(room, "right")))


def _held(stream: SharedStream, cap: int) -> int:
    summaries = stream.summaries
    if len(summaries) < 2:
        return min(cap, summaries.bulk)
    return int(np.minimum(summaries.bulks, cap).sum())


def _width(stream: SharedStream) -> int:
    return len(stream.definition.columns)


def _frame_bytes(stream: SharedStream) -> int:
    """All but the kernels: the names, the definition, and each mixture's totals."""
    names = stream.name, *stream.definition.names, *filter(None, stream.summaries.labels)
    width = _width(stream)
    return (
        sum(map(len, names))
        + 45
        + 7 * width
        + len(stream.summaries) * (11 + 16 * width + 26 * stream.margins)
    )


def kernel_bytes(columns: int) -> int:
    """One kernel in wire format 1: weight and mean as float64, a triangular factor as float32."""
    return 8 * (1 + columns) + 2 * columns * (columns + 1)
