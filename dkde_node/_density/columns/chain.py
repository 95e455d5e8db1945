"""Fold a kernel one column at a time: each column, given the folded ones before it.

The cost grows with the columns and not with the images, and the mass is still exactly 1. The result
equals that of `folding.images` unless a kernel both crosses an edge and has correlated columns.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.columns.folding import Range
from dkde_node._density.kernels.cholesky import roots
from dkde_node._density.kernels.sets import Floats, Kernels

Indices = NDArray[np.intp]

_BLOCK_TERMS = 1 << 14  # pairs of a point and a kernel in hand at one time


class Chain:
    """Narrowed kernels with positive variances, in kernel space."""

    def __init__(self, kernels: Kernels, ranges: Sequence[Range]) -> None:
        self._kernels, self._ranges = kernels, ranges
        self._roots = np.ascontiguousarray(roots(kernels.covariances).transpose(1, 2, 0))

    @property
    def cost(self) -> int:
        """About the nanoseconds that one point takes."""
        widest = self._roots.diagonal().max(axis=0)
        terms = sum(
            len(span.shifts(spread)) * (1 if span.mirror is None else 2)
            for span, spread in zip(self._ranges, widest, strict=True)
        )
        return len(self._kernels) * (15 * terms + len(self._ranges) ** 2)

    def log_terms(self, points: Floats, owners: Indices) -> Floats:
        """log w·density of kernel `owners[i]` at `points[i]`; the two broadcast."""
        whites: list[Floats] = []
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            total = np.log(self._kernels.weights[owners]) - len(self._ranges) / 2 * np.log(
                2 * np.pi
            )
            for at, span in enumerate(self._ranges):
                centres, spreads = self._given(whites, owners)
                values = points[..., at]
                offsets = values - centres
                sides = [offsets]
                if span.mirror is not None:
                    sides.append(2 * span.mirror - values - centres)
                shifts = span.shifts(spreads.max())
                terms = [
                    -0.5 * ((side + shift) / spreads) ** 2
                    for side in map(span.nearest, sides)
                    for shift in shifts
                ]
                total = total + log_sum(np.array(terms), axis=0) - np.log(spreads)
                whites.append((span.nearest(offsets) if span.wraps else offsets) / spreads)
        return np.asarray(np.fmax(total, -np.inf))  # NaN where an offset overflowed

    def logpdf(self, points: Floats, without: Indices | None = None) -> Floats:
        """The log density; at each point, if asked, without one of the kernels."""
        every, out = np.arange(len(self._kernels)), np.empty(len(points))
        step = 1 + _BLOCK_TERMS // len(every)
        for start in range(0, len(points), step):
            block = slice(start, start + step)
            terms = self.log_terms(points[block, None], every)
            if without is not None:
                terms[without[block, None] == every] = -np.inf
            out[block] = log_sum(terms, axis=1)
        return out

    def draw(self, owners: Indices, noise: Floats, stepwise: bool) -> Floats:
        """A point of each owner from standard normal noise, folded stepwise or at the end."""
        whites: list[Floats] = []
        points = np.empty(noise.shape)
        for at, span in enumerate(self._ranges):
            centres, spreads = self._given(whites, owners)
            points[:, at] = span.fold(centres + spreads * noise[:, at])
            offsets = points[:, at] - centres
            folded = (
                (span.nearest(offsets) if span.wraps else offsets) / spreads if stepwise else None
            )
            whites.append(noise[:, at] if folded is None else folded)
        return points

    def sample(self, count: int, rng: np.random.Generator, stepwise: bool) -> Floats:
        """Random points. The kernels' weights sum to 1."""
        owners = rng.choice(len(self._kernels), count, p=self._kernels.weights)
        return self.draw(owners, rng.standard_normal((count, len(self._ranges))), stepwise)

    def _given(self, whites: list[Floats], owners: Indices) -> tuple[Floats, Floats]:
        """The next column's mean and standard deviation, given the whitened ones before it."""
        at = len(whites)
        row = self._roots[at]
        shift = sum(row[before][owners] * white for before, white in enumerate(whites))
        return self._kernels.means[owners, at] + shift, row[at][owners]


def log_sum(terms: Floats, axis: int) -> Floats:
    """log Σ exp, which neither overflows nor loses a far point."""
    if terms.shape[axis] == 1:
        return terms.squeeze(axis)
    largest = np.maximum(terms.max(axis=axis, keepdims=True), np.finfo(float).min)
    # exp is slow where it underflows, and such terms change no bit.
    total = np.exp(np.maximum(terms - largest, -100)).sum(axis=axis)
    return np.asarray(terms.max(axis=axis) + np.log(total))
