"""Keep a density inside its columns' ranges: reflect it at a bound, wrap it around a period.

Whatever a kernel spills over an edge comes back as an *image* of the kernel, so the mass stays 1
and the density does not dip at a bound.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._model.definition import Column

REACH = 7.0  # standard deviations, beyond which a kernel holds 1e-12 of its mass


@dataclass(frozen=True, slots=True)
class Range:
    """Where one column's values lie, in kernel space."""

    low: float = -math.inf
    high: float = math.inf
    wraps: bool = False

    @classmethod
    def of(cls, column: Column) -> Range:
        if column.period is not None:
            return cls(0.0, column.period, wraps=True)
        low, high = column.lower, column.upper
        if column.scale == "log":
            low, high = (math.log(bound) if bound else None for bound in (low, high))
        return cls(-math.inf if low is None else low, math.inf if high is None else high)

    @property
    def mirror(self) -> float | None:
        """A bound to reflect at. The reflections at the other follow from `cycle`."""
        bound = min(self.low, self.high, key=abs)
        return None if self.wraps or math.isinf(bound) else bound

    @property
    def cycle(self) -> float:
        """The distance after which the images repeat; infinite if they do not."""
        return (self.high - self.low) * (1 if self.wraps else 2)

    def nearest(self, offsets: Floats) -> Floats:
        """The offsets, less whole cycles."""
        if math.isinf(self.cycle):
            return offsets
        return offsets - self.cycle * np.round(offsets / self.cycle)

    def shifts(self, spread: float) -> list[float]:
        """The whole cycles that a kernel this wide reaches across."""
        if math.isinf(self.cycle):
            return [0.0]
        turns = math.ceil(REACH * spread / self.cycle - 0.5)
        return [turn * self.cycle for turn in range(-turns, turns + 1)]

    def fold(self, values: Floats) -> Floats:
        if self.wraps:
            return values % self.high
        if self.mirror is None:
            return values
        inwards = 1 if self.mirror == self.low else -1
        folded = self.mirror + inwards * np.abs(self.nearest(values - self.mirror))
        inside = (self.low <= values) & (values <= self.high)
        return np.where(inside, values, np.clip(folded, self.low, self.high))


def narrowed(kernels: Kernels, ranges: Sequence[Range]) -> Kernels:
    """No kernel wider than a cycle. That one is flat to 1e-8 already, and has few images."""
    cycles = np.array([span.cycle for span in ranges])
    if np.isinf(cycles).all():
        return kernels
    spreads = np.sqrt(kernels.covariances.diagonal(axis1=1, axis2=2))
    factors = np.divide(cycles, spreads, out=np.ones(spreads.shape), where=spreads > cycles)
    covariances = kernels.covariances * factors[:, :, None] * factors[:, None, :]
    return Kernels(kernels.weights, kernels.means, covariances)


def images_along(kernels: Kernels, index: int, span: Range) -> Kernels:
    """The images in one column that reach into its range, of kernels that have been narrowed."""
    if span == Range():
        return kernels
    means, spreads = kernels.means[:, index], np.sqrt(kernels.covariances[:, index, index])
    centres, shifts = means[None], np.zeros(1)
    if span.mirror is not None:
        centres = np.array([means, 2 * span.mirror - means])
    if math.isfinite(span.cycle):
        centres = centres - span.cycle * np.round(
            (centres - (span.low + span.high) / 2) / span.cycle
        )
        shifts = np.array(span.shifts(spreads.max() + span.cycle / REACH))
    places = centres + shifts[:, None, None]  # by shift, reflection and kernel
    gaps = np.maximum(span.low - places, places - span.high)
    # On a circle every point keeps its nearest image, so that far points are ranked rightly.
    reach = np.maximum(REACH * spreads, span.cycle / 2 if span.wraps else gaps.min(axis=(0, 1)))
    kept = gaps <= reach
    _, reflected, owners = np.nonzero(kept)
    image_means, covariances = kernels.means[owners], kernels.covariances[owners]
    image_means[:, index] = places[kept]
    covariances[reflected == 1, index, :] *= -1
    covariances[reflected == 1, :, index] *= -1
    return Kernels(kernels.weights[owners], image_means, covariances)


def images(kernels: Kernels, ranges: Sequence[Range]) -> Kernels | None:
    """Kernels whose sum, inside the ranges, is the folded density; None if they are too many.

    Each column with an edge can double their number.
    """
    most = max(16 * len(kernels), 1024)
    for index, span in enumerate(ranges):
        if len(ranges) > 1 and len(images_along(kernels.marginal([index]), 0, span)) > most:
            return None
        kernels = images_along(kernels, index, span)
    return kernels
