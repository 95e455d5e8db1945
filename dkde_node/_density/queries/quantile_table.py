"""The distribution of one column of the data, from unsmoothed kernels and the exact extremes.

It is a table of values and levels, read linearly either way, so quantiles never decrease and the
cdf is their exact inverse. A merged kernel is a Gaussian, cut off at the extremes. A value that
repeats is a step. A lone row of a continuous column is a short ramp, centred on the row.

`kernels/native/tabulating.c` builds the same table for scrapes, and the two change together.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.bandwidth.values import SAME_VALUE
from dkde_node._density.columns.seams import Arc
from dkde_node._density.density import to_own_units, to_places
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._model.definition import Column

_KNOTS = 2048  # shared among the merged kernels
_REACH = 6.0  # in standard deviations
_LEVEL_DIGITS = 13  # so that 9 rows of 10 reach 0.9, however their weights were summed


class _Cut(NamedTuple):
    """Gaussians, each of which has all its weight between its two ends."""

    means: Floats
    spreads: Floats
    weights: Floats
    lows: Floats
    highs: Floats


class QuantileTable:
    def __init__(
        self,
        kernels: Kernels,
        column: Column,
        extremes: tuple[float, float],
        size: float,
        arc: Arc | None = None,
        repeated: Floats | Sequence[float] = (),
    ) -> None:
        """From one-column kernels that stand for `size` rows, with extremes in own units.

        With the `arc` of a periodic column, kernels go on past its seam, as far as the arc does.
        The `repeated` places are steps, however little they weigh.
        """
        low, high = to_places(column, np.array(extremes))
        weights = kernels.weights / kernels.weight
        centres = kernels.means[:, 0]
        if arc and column.period:
            centres = _onto(arc, centres, column.period)
        means = np.clip(centres, low, high)
        spreads = np.sqrt(np.maximum(kernels.covariances[:, 0, 0], 0))
        exact = (spreads <= SAME_VALUE * np.abs(means)) | (low == high)
        places, which = np.unique(means[exact], return_inverse=True)
        shares = np.bincount(which, weights[exact], len(places)).astype(float)
        values = np.clip(restored(column, places), *extremes)
        values[places == low], values[places == high] = extremes
        lone = _lone(values, shares, size, bool(exact.all()))
        lone &= ~np.isclose(places[:, None], repeated, SAME_VALUE, 0).any(axis=1)

        halves = _half_gaps(places[lone], np.union1d(places, means))
        ramp_places = np.clip(places[lone] + np.outer([-1, 1], halves), low, high)
        starts, stops = np.clip(to_own_units(column, ramp_places), *extremes)
        ends = np.repeat([[low], [high]], np.count_nonzero(~exact), axis=1)
        merged = _Cut(means[~exact], spreads[~exact], weights[~exact], *ends)
        if arc and column.period and not exact.all():
            merged = _round_the_circle(merged, arc, column.period)
        merged_knots = to_own_units(column, _knots(merged))
        knots = np.concatenate([extremes, values, starts, stops, merged_knots])
        knots = np.unique(np.clip(knots, *extremes))

        rising = _gaussian_levels(to_places(column, knots), merged)
        if lone.any():
            reached = np.cumsum(shares[lone])
            ramp_levels = np.column_stack([reached - shares[lone], reached]).ravel()
            rising += np.interp(knots, np.column_stack([starts, stops]).ravel(), ramp_levels)
        steps = np.bincount(np.searchsorted(knots, values[~lone]), shares[~lone], len(knots))
        after = rising + np.cumsum(steps)
        levels = np.column_stack([after - steps, after]).ravel().round(_LEVEL_DIGITS)
        levels = np.clip(np.maximum.accumulate(levels), 0, np.nextafter(1, 0))
        levels[0], levels[-1] = 0, 1

        self.knots = knots
        self._values, self._levels = np.repeat(knots, 2), levels
        # np.interp takes the last of equal knots. Read backwards, it takes the first.
        self._values_back, self._levels_back = -self._values[::-1], -levels[::-1]

    def cdf(self, values: Floats | Sequence[float]) -> Floats:
        """The share of the data at or below each value."""
        return np.asarray(np.interp(values, self._values, self._levels))

    def below(self, values: Floats | Sequence[float]) -> Floats:
        """The share of the data strictly below each value."""
        return np.asarray(0 - np.interp(np.negative(values), self._values_back, self._levels_back))

    def between(self, lower: float, upper: float) -> float:
        """The share of the data in the closed interval."""
        return max(0.0, float(self.cdf([upper])[0] - self.below([lower])[0]))

    def quantile(self, levels: Floats | Sequence[float]) -> Floats:
        """The least value at which the cdf reaches each level."""
        return np.asarray(0 - np.interp(np.negative(levels), self._levels_back, self._values_back))


def _rounded(values: Floats, digits: int) -> Floats:
    return np.array([float(f"{value:.{digits}g}") for value in values.tolist()])


def restored(column: Column, places: Floats) -> Floats:
    """The values of exact rows: exp(log(20)) is 20 only after rounding."""
    values = to_own_units(column, places)
    if column.scale != "log":
        return values
    short = _rounded(values, 13)
    return np.where(np.isclose(np.log(short), places, rtol=1e-15, atol=0), short, values)


def _lone(values: Floats, shares: Floats, size: float, all_exact: bool) -> NDArray[np.bool_]:
    """Which exact values are single rows of a column that looks continuous."""
    repeated = shares * size > 1.5
    short = np.isclose(_rounded(values, 6), values, rtol=SAME_VALUE, atol=0)
    whole = (values % 1 == 0) & (np.abs(values) < 1e15)
    discrete = shares[repeated].sum() > 0.5 or (all_exact and (short | whole).all())
    return ~repeated & (not discrete) & (len(values) > 1 or not all_exact)


def _half_gaps(places: Floats, centres: Floats) -> Floats:
    """Half the way to the nearest other centre, but no more than is usual: outliers stay put."""
    gaps = np.diff(centres, prepend=-np.inf, append=np.inf)
    at = np.searchsorted(centres, places)
    usual = np.median(gaps[1:-1]) if len(centres) > 1 else 0
    return np.asarray(np.minimum(np.minimum(gaps[at], gaps[at + 1]), usual) / 2)


def _turns(arc: Arc, means: Floats, period: float) -> Floats:
    """The whole periods by which each mean lies from the arc."""
    middle = sum(arc) / 2 if math.isfinite(arc[0]) else period / 2
    return period * np.round((means - middle) / period)


def _onto(arc: Arc, means: Floats, period: float) -> Floats:
    """The nearest places on the arc, in [0, period). A mean that is there keeps every digit."""
    flat = means - _turns(arc, means, period)
    return np.where((arc[0] <= flat) & (flat <= arc[1]), means, np.clip(flat, *arc)) % period


def _round_the_circle(cut: _Cut, arc: Arc, period: float) -> _Cut:
    """Each kernel as one piece for every turn of the circle in which it has weight."""
    spreads = np.minimum(cut.spreads, period)  # a wider one is no flatter
    most = math.ceil(_REACH * spreads.max() / period)
    shifts = period * np.arange(-most, most + 1)[:, None]
    means, moves = cut.means + shifts, _turns(arc, cut.means, period) + shifts
    lows, highs = np.clip([arc[0] + moves, arc[1] + moves], cut.lows, cut.highs)
    below, above = np.interp((np.array([lows, highs]) - means) / spreads, *normal_table())
    masses = above - below
    masses[most] = np.maximum(masses[most], 1e-200)  # so that no kernel is left without a piece
    kept = masses > 0
    weights = cut.weights * masses / masses.sum(axis=0)
    return _Cut(means[kept], spreads[kept.nonzero()[1]], weights[kept], lows[kept], highs[kept])


def _knots(cut: _Cut) -> Floats:
    """Places that follow each kernel's bend, and end where it does."""
    count = max(_KNOTS // max(len(cut.means), 1), 8) | 1
    offsets = _REACH * np.sinh(np.linspace(-2.5, 2.5, count)) / np.sinh(2.5)
    places = cut.means + np.outer(offsets, cut.spreads)
    return np.asarray(np.clip(places, cut.lows, cut.highs).ravel())


@cache
def normal_table() -> tuple[Floats, Floats]:
    """Φ to 3e-7, which spares a node the import of scipy."""
    whites = np.linspace(-_REACH, _REACH, 4001)
    return whites, np.array([math.erfc(-white / math.sqrt(2)) / 2 for white in whites.tolist()])


def _gaussian_levels(places: Floats, cut: _Cut) -> Floats:
    """The kernels' cdf at sorted places."""
    table = normal_table()
    levels, passed = np.zeros(len(places)), np.zeros(len(places) + 1)
    firsts = np.maximum(cut.means - _REACH * cut.spreads, cut.lows)
    lasts = np.minimum(cut.means + _REACH * cut.spreads, cut.highs)
    starts = np.maximum(np.searchsorted(places, firsts, "right") - 1, 0)
    stops = np.clip(np.searchsorted(places, lasts) + 1, starts + 1, len(places))
    for start, stop, mean, spread, weight in zip(starts, stops, *cut[:3], strict=True):
        own = np.interp((places[start:stop] - mean) / spread, *table)
        levels[start:stop] += (own - own[0]) * (weight / max(own[-1] - own[0], 1e-200))
        passed[stop] += weight
    return levels + np.cumsum(passed[:-1])
