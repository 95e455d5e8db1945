"""The distribution of one column of the data, from unsmoothed kernels and the exact extremes.

It is a table of values and levels, read linearly either way, so quantiles never decrease and the
cdf is their exact inverse. A merged kernel is a Gaussian, cut off at the extremes. A value that
repeats is a step. A lone row of a continuous column is a short ramp, centred on the row.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.bandwidth.values import SAME_VALUE
from dkde_node._density.density import to_own_units, to_places
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._model.definition import Column

_KNOTS = 2048  # shared among the merged kernels
_REACH = 6.0  # in standard deviations
_LEVEL_DIGITS = 13  # so that 9 rows of 10 reach 0.9, however their weights were summed


class QuantileTable:
    def __init__(
        self, kernels: Kernels, column: Column, extremes: tuple[float, float], size: float
    ) -> None:
        """From one-column kernels that stand for `size` rows, with extremes in own units."""
        low, high = to_places(column, np.array(extremes))
        weights = kernels.weights / kernels.weight
        means = np.clip(kernels.means[:, 0], low, high)
        spreads = np.sqrt(np.maximum(kernels.covariances[:, 0, 0], 0))
        exact = (spreads <= SAME_VALUE * np.abs(means)) | (low == high)
        places, which = np.unique(means[exact], return_inverse=True)
        shares = np.bincount(which, weights[exact], len(places)).astype(float)
        values = np.clip(_restored(column, places), *extremes)
        values[places == low], values[places == high] = extremes
        lone = _lone(values, shares, size, bool(exact.all()))

        halves = _half_gaps(places[lone], np.union1d(places, means))
        ramp_places = np.clip(places[lone] + np.outer([-1, 1], halves), low, high)
        starts, stops = np.clip(to_own_units(column, ramp_places), *extremes)
        merged = means[~exact], spreads[~exact], weights[~exact]
        merged_knots = to_own_units(column, _knots(*merged[:2], low, high))
        knots = np.concatenate([extremes, values, starts, stops, merged_knots])
        knots = np.unique(np.clip(knots, *extremes))

        rising = _gaussian_levels(to_places(column, knots), *merged)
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


def _restored(column: Column, places: Floats) -> Floats:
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


def _knots(means: Floats, spreads: Floats, low: float, high: float) -> Floats:
    """Places that follow each kernel's bend, and end where it does."""
    count = max(_KNOTS // max(len(means), 1), 8) | 1
    offsets = _REACH * np.sinh(np.linspace(-2.5, 2.5, count)) / np.sinh(2.5)
    return np.asarray(np.clip(means[:, None] + np.outer(spreads, offsets), low, high).ravel())


@cache
def _normal_table() -> tuple[Floats, Floats]:
    """Φ to 3e-7, which spares a node the import of scipy."""
    whites = np.linspace(-_REACH, _REACH, 4001)
    return whites, np.array([math.erfc(-white / math.sqrt(2)) / 2 for white in whites.tolist()])


def _gaussian_levels(places: Floats, means: Floats, spreads: Floats, weights: Floats) -> Floats:
    """The cdf at sorted places of kernels that are cut off at the first and the last."""
    table = _normal_table()
    levels, passed = np.zeros(len(places)), np.zeros(len(places) + 1)
    starts = np.maximum(np.searchsorted(places, means - _REACH * spreads) - 1, 0)
    stops = np.minimum(np.searchsorted(places, means + _REACH * spreads) + 1, len(places))
    for start, stop, mean, spread, weight in zip(
        starts, stops, means, spreads, weights, strict=True
    ):
        own = np.interp((places[start:stop] - mean) / spread, *table)
        levels[start:stop] += (own - own[0]) * (weight / max(own[-1] - own[0], 1e-200))
        passed[stop] += weight
    return levels + np.cumsum(passed[:-1])
