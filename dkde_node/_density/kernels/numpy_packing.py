"""The twin of packing.c: mixtures to and from the bits that docs/compact-kernels.md describes."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.numpy_reducing import KernelArrays
from dkde_node._density.kernels.numpy_rounding import (
    HEAVIEST,
    LARGEST_MULTIPLE,
    PRECISIONS,
    STEPPED,
    WEIGHT_BITS,
    factorise,
    round_mixture,
)
from dkde_node._density.kernels.sets import SMALLEST_WEIGHT, Floats

MALFORMED = -2

_ON_GRID, _IN_FULL, _DECIMAL_VALUE, _FULL_VALUE = range(4)  # how a column of a kernel is spelled
_POWER_OF_TWO, _SHORT_WEIGHT, _FULL_WEIGHT = range(3)
_MOST_DECIMALS = 12
_LARGEST_DECIMAL = 2.0**46  # without its point; a longer one would save nothing


def pack_mixtures(
    kernels: KernelArrays, sizes: bytes, floor: float, out: bytearray, ends: bytearray
) -> int:
    """Write the mixtures, whose sizes take two bytes each, and return how many bytes that took.

    Unless `ends` is empty, it gets the byte at which each mixture ends, as a uint32.
    """
    weights, means, covariances = kernels
    writer = _Writer()
    for at, own in enumerate(_slices(sizes)):
        order = own.start + means[own, 0].argsort(kind="stable")
        exact = weights[order], means[order], factorise(covariances[order])
        rounded, precision = round_mixture(exact, floor)
        writer.put(precision - PRECISIONS[0], 4)
        context = _Context(precision, [_Trail() for _ in means.T])
        for weight, mean, factor in zip(*(array.tolist() for array in rounded), strict=True):
            _put_kernel(writer, context, weight, mean, factor)
        _note_end(ends, at, len(writer.finished()))
    packed = writer.finished()
    out[: len(packed)] = packed
    return len(packed)


def unpack_mixtures(
    packed: bytes, sizes: bytes, reach: Floats, out: KernelArrays, ends: bytearray
) -> int:
    """Fill `out` and return its length, or MALFORMED. `reach` bounds each column's numbers."""
    weights, means, factors = out
    reader = _Reader(packed)
    try:
        for at, own in enumerate(_slices(sizes)):
            context = _Context(PRECISIONS[0] + reader.take(4), [_Trail() for _ in reach])
            for i in range(own.start, own.stop):
                weights[i], means[i], factors[i] = _take_kernel(reader, context)
            _note_end(ends, at, reader.finish_byte())
    except ValueError:
        return MALFORMED
    if not (
        reader.is_at_end
        and ((weights >= SMALLEST_WEIGHT) & (weights <= HEAVIEST)).all()
        and (np.abs(means) <= reach).all()
        and (np.abs(factors) <= reach[:, None]).all()
        and (factors.diagonal(axis1=1, axis2=2) >= 0).all()
    ):
        return MALFORMED
    factors[:] = factors @ factors.transpose(0, 2, 1)
    return len(weights)


def _note_end(ends: bytearray, at: int, end: int) -> None:
    if ends:
        struct.pack_into("=I", ends, 4 * at, end)


def _slices(sizes: bytes) -> Iterator[slice]:
    start = 0
    for (size,) in struct.iter_unpack("<H", sizes):
        yield slice(start, start := start + size)


@dataclass(slots=True)
class _Trail:
    """What the last kernel left for the next to differ from."""

    mean: float = 0.0
    exponent: int = 0
    decimals: int = 0
    length: int = 0

    def expected(self, steps: float) -> int:
        return int(self.mean * steps) if abs(self.mean * steps) < LARGEST_MULTIPLE else 0


@dataclass(slots=True)
class _Context:
    precision: int
    columns: list[_Trail]
    weight_exponent: int = 0


def _folded(value: int) -> int:
    return ~(2 * value) if value < 0 else 2 * value


def _unfolded(code: int) -> int:
    return (code >> 1) ^ -(code & 1)


class _Writer:
    def __init__(self) -> None:
        self._bytes, self._held, self._count = bytearray(), 0, 0

    def put(self, value: int, count: int) -> None:
        held = self._held | (value & ((1 << count) - 1)) << self._count
        whole, self._count = divmod(self._count + count, 8)
        self._bytes += held.to_bytes(whole + 1, "little")[:whole]
        self._held = held >> 8 * whole

    def full(self, value: float) -> None:
        self.put(int.from_bytes(struct.pack("<d", value), "little"), 64)

    def changed(self, last: int, value: int) -> int:
        code = _folded(value - last) + 1
        zeros = code.bit_length() - 1
        self.put((code << 1 | 1) << zeros, 2 * zeros + 1)
        return value

    def integer(self, trail: _Trail, value: int) -> None:
        trail.length = self.changed(trail.length, _folded(value).bit_length())
        self.put(_folded(value), max(trail.length - 1, 0))

    def finished(self) -> bytearray:
        self.put(0, -self._count % 8)
        return self._bytes


class _Reader:
    """Raises ValueError past the end, and for a number out of its range."""

    def __init__(self, packed: bytes) -> None:
        self._bytes, self._at = packed, 0

    @property
    def is_at_end(self) -> bool:
        return self._at == 8 * len(self._bytes)

    def finish_byte(self) -> int:
        if self.take(-self._at % 8):
            raise ValueError
        return self._at // 8

    def take(self, count: int) -> int:
        start, offset = divmod(self._at, 8)
        self._at += count
        if self._at > 8 * len(self._bytes):
            raise ValueError
        return int.from_bytes(self._bytes[start : start + 9], "little") >> offset & (1 << count) - 1

    def full(self) -> float:
        return float(struct.unpack("<d", self.take(64).to_bytes(8, "little"))[0])

    def changed(self, last: int, least: int, most: int) -> int:
        zeros = 0
        while zeros < 13 and not self.take(1):
            zeros += 1
        value = last + _unfolded((self.take(zeros) | 1 << zeros) - 1)
        if not least <= value <= most:
            raise ValueError
        return value

    def integer(self, trail: _Trail) -> int:
        length = trail.length = self.changed(trail.length, 0, 53)
        return _unfolded(self.take(length - 1) | 1 << (length - 1)) if length else 0


def _decimals_of(value: float, last: int) -> int | None:
    for decimals in last, *range(_MOST_DECIMALS + 1):
        ten = 10.0**decimals
        if abs(value * ten) < _LARGEST_DECIMAL and round(value * ten) / ten == value:
            return decimals
    return None


def _spelling_of(mean: float, row: list[float], precision: int, trail: _Trail) -> int:
    largest = max(map(abs, row))
    if not largest:
        return _FULL_VALUE if _decimals_of(mean, trail.decimals) is None else _DECIMAL_VALUE
    if not STEPPED[0] <= largest < STEPPED[1]:
        return _IN_FULL
    step = math.ldexp(1, math.frexp(largest)[1] - precision)
    whole = abs(mean / step) < LARGEST_MULTIPLE and not any(x % step for x in (mean, *row))
    return _ON_GRID if whole else _IN_FULL


def _entries(spellings: Sequence[int], column: int) -> list[int]:
    """The places in a factor's row that travel. A column without variance has none."""
    return [j for j in range(column + 1) if spellings[j] < _DECIMAL_VALUE]


def _put_kernel(
    writer: _Writer, context: _Context, weight: float, mean: list[float], factor: list[list[float]]
) -> None:
    precision, kept = context.precision, context.precision + WEIGHT_BITS
    columns = list(zip(mean, factor, context.columns, strict=True))
    spellings = [_spelling_of(value, row, precision, trail) for value, row, trail in columns]
    fraction, exponent = math.frexp(weight)
    digits = math.ldexp(fraction, kept + 1)
    by_weight = _FULL_WEIGHT if digits % 1 else _POWER_OF_TWO if fraction == 0.5 else _SHORT_WEIGHT
    usual = by_weight != _FULL_WEIGHT and not any(spellings)
    writer.put(not usual, 1)
    for spelling in () if usual else (by_weight, *spellings):
        writer.put(spelling, 2)
    if by_weight == _FULL_WEIGHT:
        writer.full(weight)
    else:
        context.weight_exponent = writer.changed(context.weight_exponent, exponent)
        writer.put(int(digits), kept if usual or by_weight == _SHORT_WEIGHT else 0)

    for c, (value, row, trail) in enumerate(columns):
        if spellings[c] == _ON_GRID:
            trail.exponent = writer.changed(trail.exponent, math.frexp(max(map(abs, row)))[1])
            steps = math.ldexp(1, precision - trail.exponent)
            writer.integer(trail, int(value * steps) - trail.expected(steps))
            for j in _entries(spellings, c)[:-1]:
                writer.put(_folded(int(row[j] * steps)), precision + 1)
            writer.put(int(row[c] * steps), precision)
        elif spellings[c] == _DECIMAL_VALUE:
            trail.decimals = writer.changed(
                trail.decimals, _decimals_of(value, trail.decimals) or 0
            )
            ten = 10.0**trail.decimals
            writer.integer(trail, round(value * ten) - trail.expected(ten))
        else:
            writer.full(value)
            for j in _entries(spellings, c) if spellings[c] == _IN_FULL else ():
                writer.put(row[j] != 0, 1)
                if row[j]:
                    writer.full(row[j])
        trail.mean = value


def _take_kernel(reader: _Reader, context: _Context) -> tuple[float, list[float], Floats]:
    precision, d = context.precision, len(context.columns)
    by_weight, *spellings = (
        [reader.take(2) for _ in range(1 + d)]
        if reader.take(1)
        else [_SHORT_WEIGHT, *[_ON_GRID] * d]
    )
    if by_weight > _FULL_WEIGHT:
        raise ValueError
    if by_weight == _FULL_WEIGHT:
        weight = reader.full()
    else:
        kept = precision + WEIGHT_BITS if by_weight == _SHORT_WEIGHT else 0
        context.weight_exponent = reader.changed(context.weight_exponent, -1021, 1024)
        weight = math.ldexp(reader.take(kept) | 1 << kept, context.weight_exponent - kept - 1)

    factor = np.zeros((d, d))
    for c, trail in enumerate(context.columns):
        if spellings[c] == _ON_GRID:
            trail.exponent = reader.changed(trail.exponent, -599, 600)
            step = math.ldexp(1, trail.exponent - precision)
            trail.mean = (trail.expected(1 / step) + reader.integer(trail)) * step
            for j in _entries(spellings, c)[:-1]:
                factor[c, j] = _unfolded(reader.take(precision + 1)) * step
            factor[c, c] = reader.take(precision) * step
        elif spellings[c] == _DECIMAL_VALUE:
            trail.decimals = reader.changed(trail.decimals, 0, _MOST_DECIMALS)
            ten = 10.0**trail.decimals
            trail.mean = (trail.expected(ten) + reader.integer(trail)) / ten
        else:
            trail.mean = reader.full()
            for j in _entries(spellings, c) if spellings[c] == _IN_FULL else ():
                factor[c, j] = reader.full() if reader.take(1) else 0
    return weight, [trail.mean for trail in context.columns], factor
