"""The cdf of one-column kernels in closed form, and its inverse."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.columns.folding import Range, images_along, narrowed
from dkde_node._density.density import to_own_units, to_places
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._model.definition import Column

_BLOCK_TERMS = 1 << 18
_FARTHEST = 8.5  # standard deviations; beyond them the cdf rounds to 1


class SmoothCdf:
    """Σ w·Φ((x − mean)/σ), folded into the column's range. A kernel with σ = 0 is a step."""

    def __init__(self, kernels: Kernels, column: Column) -> None:
        self._column, span = column, Range.of(column)
        kernels = images_along(narrowed(kernels, [span]), 0, span)
        self._weights, self._means = kernels.weights, kernels.means[:, 0]
        self._spreads = np.sqrt(kernels.covariances[:, 0, 0])
        self._span = span
        self._first, self._last = self._sum(np.array([span.low, span.high]))

    def cdf(self, values: Floats | Sequence[float]) -> Floats:
        return self._level(to_places(self._column, np.asarray(values, dtype=float)))

    def quantile(self, levels: Floats | Sequence[float]) -> Floats:
        """By bisection over the floats in their order, so it is monotone and lands on any step.

        Levels 0 and 1 give the bounds, or where there are none, the ends of the kernels' reach.
        """
        wanted = np.asarray(levels, dtype=float)
        reach = _FARTHEST * self._spreads
        ends = np.array([(self._means - reach).min(), (self._means + reach).max()])
        ends = np.clip(ends, self._span.low, self._span.high)
        first, last = _ranks(ends.view(np.int64))
        below, above = np.full(len(wanted), first - 1), np.full(len(wanted), last)
        for _ in range(64):
            middle = (below >> 1) + (above >> 1) + ((below | above) & 1)
            # The slack lets 9 steps of 0.1 reach 0.9.
            reached = self._level(_ranks(middle).view(float)) >= wanted * (1 - 1e-15)
            below, above = np.where(reached, below, middle), np.where(reached, middle, above)
        places = np.where(wanted == 1, ends[1], _ranks(above).view(float))
        return to_own_units(self._column, places + 0.0)

    def _level(self, places: Floats) -> Floats:
        inside = self._sum(np.clip(places, self._span.low, self._span.high))
        return np.asarray(np.clip((inside - self._first) / (self._last - self._first), 0, 1))

    def _sum(self, places: Floats) -> Floats:
        out = np.empty(len(places))
        step = 1 + _BLOCK_TERMS // len(self._weights)
        for start in range(0, len(places), step):
            offsets = places[start : start + step, None] - self._means
            out[start : start + step] = (at_most(offsets, self._spreads) * self._weights).sum(
                axis=1
            )
        return out


def at_most(offsets: Floats, spreads: Floats) -> Floats:
    """The chance that N(0, spread²) is at most the offset; the spread may be 0."""
    from scipy.special import ndtr

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(spreads > 0, ndtr(offsets / spreads), np.heaviside(offsets, 1))


def _ranks(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """From the bits of floats to integers in the same order, and back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
