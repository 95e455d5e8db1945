"""The series of one stream in wire format 2: four byte strings, however many the series are.

docs/compact-kernels.md describes them. Unpacking raises ValueError for anything that no honest node
sends, and a NaN fails every comparison.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from dkde_node import _limits as limits
from dkde_node._density.kernels.backend import loops
from dkde_node._density.kernels.numpy_rounding import HEAVIEST
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summaries import NO_SUMMARIES, Summaries, offsets_of
from dkde_node._density.kernels.summary import TALLY
from dkde_node._model.definition import Column, Definition
from dkde_node._model.series import SeriesKey, from_bytes, to_bytes

_MOST_KERNELS = 1024
_LARGEST_LOG = 746.0  # of any float64
_END = b"\xff"  # of a label: UTF-8 never holds it
_NO_ENDS = bytearray()
_REMEMBERED_BYTES = 32_000
_LONGEST_NUMBER_BYTES = 12  # with all the bits that say how it is spelled


class PackedMargin(msgspec.Struct, frozen=True, array_like=True):
    labels: bytes  # each in UTF-8, and empty for the rows without one
    sizes: bytes  # how many kernels each has, as uint16
    totals: bytes  # the squared weight, the minima and the maxima of each, as float64
    kernels: bytes


class PackedSeries(PackedMargin, frozen=True, omit_defaults=True):
    # One for each column and one for the rows with gaps, or none. Their labels are empty if they
    # are the same as these.
    margins: Annotated[tuple[PackedMargin, ...], Meta(max_length=limits.MAX_COLUMNS + 1)] = ()

    @property
    def blobs(self) -> list[bytes]:
        parts = self, *self.margins
        return [blob for p in parts for blob in (p.labels, p.sizes, p.totals, p.kernels)]

    @property
    def kernel_bytes(self) -> int:
        return len(self.kernels) + sum(len(margin.kernels) for margin in self.margins)


class _Ranges(NamedTuple):
    least: Floats  # of each of a series' totals
    most: Floats
    reach: Floats  # of each column's means and factors


def pack_series(
    summaries: Summaries, definition: Definition, ends: bytearray = _NO_ENDS
) -> PackedSeries:
    if not summaries.labels:
        return PackedSeries(b"", b"", b"", b"")
    kernels, sizes = summaries.kernels, summaries.sizes.astype("<u2").tobytes()
    weights, means, covariances = (
        np.ascontiguousarray(array, np.float64)
        for array in (kernels.weights, kernels.means, kernels.covariances)
    )
    numbers = (kernels.columns + 1) * (kernels.columns + 2) // 2
    out = bytearray(_LONGEST_NUMBER_BYTES * (numbers * len(kernels) + len(summaries) + 1))
    floor = max(definition.min_kernel_weight or 0.0, definition.site_min_rows or 0.0)
    del out[loops.pack_mixtures((weights, means, covariances), sizes, floor, out, ends) :]
    totals = summaries.squared_weights[:, None], summaries.minimum, summaries.maximum
    return PackedSeries(
        b"".join([to_bytes(key) + _END for key in summaries.labels]),
        sizes,
        np.concatenate(totals, axis=1, dtype="<f8").tobytes(),
        bytes(out),
        tuple(_pack_margin(margin, summaries, definition) for margin in summaries.margins),
    )


def _pack_margin(margin: Summaries, joint: Summaries, definition: Definition) -> PackedMargin:
    packed = pack_series(margin, definition)
    labels = b"" if margin.labels == joint.labels else packed.labels
    return PackedMargin(labels, packed.sizes, packed.totals, packed.kernels)


def numbers_in(packed: PackedSeries, columns: int) -> int:
    """How many its kernels claim to take once they are unpacked."""
    joint = (1 + columns + columns * columns) * kernels_in(packed)
    return joint + 3 * sum(map(kernels_in, packed.margins))


def kernels_in(packed: PackedMargin) -> int:
    """How many it claims to hold. Check that before it is unpacked."""
    if len(packed.sizes) % 2 or len(packed.sizes) > 2 * (limits.MAX_LABELS + 1):
        raise ValueError("a stream holds too many labels, or half a size")
    sizes = np.frombuffer(packed.sizes, "<u2").tolist()
    if sizes and not 1 <= min(sizes) <= max(sizes) <= _MOST_KERNELS:
        raise ValueError(f"a mixture must hold 1 to {_MOST_KERNELS} kernels")
    return sum(sizes)


def unpack_series(
    packed: PackedSeries, columns: tuple[Column, ...], count: int, ends: bytearray = _NO_ENDS
) -> Summaries:
    """`count` is what `kernels_in` has found."""
    if packed.labels.count(_END) != len(packed.sizes) // 2:
        raise ValueError("the labels are not as many as the mixtures")
    joint = unpack_under(packed, keys_in(packed.labels), columns, count, ends)
    if not packed.margins:
        return joint
    if len(columns) == 1 or len(packed.margins) != len(columns) + 1 or not joint:
        raise ValueError("the margins are not one for each of several columns, and one more")
    pairs = zip(packed.margins, [*columns, TALLY], strict=True)
    return joint.with_margins(_unpack_margin(margin, column, joint) for margin, column in pairs)


def _unpack_margin(packed: PackedMargin, column: Column, joint: Summaries) -> Summaries:
    if packed.labels.count(_END) > len(joint):
        raise ValueError("a margin has more labels than its stream")
    keys = keys_in(packed.labels) if packed.labels or not packed.sizes else joint.labels
    if 2 * len(keys) != len(packed.sizes) or not all(key in joint for key in keys):
        raise ValueError("a margin's labels are not among those of its stream")
    return unpack_under(packed, keys, (column,), kernels_in(packed))


def unpack_under(
    packed: PackedMargin,
    keys: Sequence[SeriesKey],
    columns: tuple[Column, ...],
    count: int,
    ends: bytearray = _NO_ENDS,
) -> Summaries:
    d, series = len(columns), len(keys)
    if len(packed.totals) != 8 * series * (1 + 2 * d) or not count <= len(packed.kernels) * 2:
        raise ValueError("array sizes do not agree")
    if not series and not packed.kernels:
        return NO_SUMMARIES

    ranges = _ranges(columns)
    totals = np.frombuffer(packed.totals, "<f8").reshape(series, 1 + 2 * d)
    minimum, maximum = (totals[:, at : at + d].astype(np.float64) for at in (1, 1 + d))
    if not ((ranges.least <= totals) & (totals <= ranges.most)).all():
        raise ValueError("a squared weight is out of range, or an extreme lies outside its column")
    if not (minimum <= maximum).all():
        raise ValueError("a minimum is not at or below its maximum")

    arrays = np.empty(count), np.empty((count, d)), np.empty((count, d, d))
    if loops.unpack_mixtures(packed.kernels, packed.sizes, ranges.reach, arrays, ends) < 0:
        raise ValueError("the kernels are cut short or too long, or a number is out of range")
    offsets, squared = offsets_of(np.frombuffer(packed.sizes, "<u2")), totals[:, 0].astype(float)
    return Summaries(tuple(keys), offsets, Kernels(*arrays), minimum, maximum, squared)


def keys_in(labels: bytes) -> tuple[SeriesKey, ...]:
    return _keys_in(labels) if len(labels) <= _REMEMBERED_BYTES else _keys_in.__wrapped__(labels)


@lru_cache(2 * limits.MAX_STREAMS)  # the same come with every round
def _keys_in(labels: bytes) -> tuple[SeriesKey, ...]:
    *texts, rest = labels.split(_END)
    if rest:
        raise ValueError("the labels are not as many as the mixtures")
    keys = tuple(map(_key, texts))
    if len({*keys}) < len(keys):
        raise ValueError("it repeats a label")
    return keys


_key = lru_cache(2 * limits.MAX_MIXTURES)(from_bytes)


@lru_cache(limits.MAX_STREAMS)
def _ranges(columns: tuple[Column, ...]) -> _Ranges:
    largest, tiniest = limits.MAX_MAGNITUDE, math.ulp(0)
    lows = [
        max(tiniest if c.scale == "log" else -largest, -largest if c.lower is None else c.lower)
        for c in columns
    ]
    highs = [largest if c.upper is None else c.upper for c in columns]
    return _Ranges(
        np.array([tiniest, *lows, *lows]),
        np.array([HEAVIEST**2, *highs, *highs]),
        np.array([_LARGEST_LOG if c.scale == "log" else 2 * largest for c in columns]),
    )
