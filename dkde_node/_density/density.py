"""The density that smoothed kernels stand for, in the columns' own units.

A log column carries the Jacobian 1/x. Bounded and periodic columns are folded into their ranges.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.columns.chain import Chain
from dkde_node._density.columns.folding import Range, images, narrowed
from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._model.definition import Column

LARGEST_LOG = 700.0  # its exponential is finite, and that of its negative is positive


class Density:
    """Built from kernels with positive definite covariances; their weights need not sum to 1."""

    def __init__(self, kernels: Kernels, columns: Sequence[Column]) -> None:
        self.columns = tuple(columns)
        self.ranges = [Range.of(column) for column in columns]
        self.kernels = narrowed(kernels.scaled(1 / kernels.weight), self.ranges)
        self.images = images(self.kernels, self.ranges)
        self._logs = [at for at, column in enumerate(columns) if column.scale == "log"]
        self._plain = not any(  # a log column has a bound of its own
            column.period or own_bounds(column) != (-math.inf, math.inf) for column in columns
        )
        self._sum = self.chain if self.images is None else Evaluator(self.images)
        self.cost = (  # about the nanoseconds that one point takes
            self.chain.cost
            if self.images is None
            else len(self.images) * (2 + len(columns) ** 2 // 8)
        )

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.kernels, self.ranges)

    def contains(self, points: Floats) -> NDArray[np.bool_]:
        """Which of the (n, d) points are finite and within the columns' bounds."""
        low, high = np.array([own_bounds(column) for column in self.columns]).T
        return np.asarray((np.isfinite(points) & (low <= points) & (points <= high)).all(axis=1))

    def logpdf(self, points: Floats) -> Floats:
        """At (n, d) points: −∞ out of bounds, and NaN for a row that is not finite."""
        inside = self.contains(points)
        places = points[inside]
        places[:, self._logs] = np.log(places[:, self._logs])
        for values, span in zip(places.T, self.ranges, strict=True):
            if span.wraps:
                values %= span.high
        out = np.where(np.isfinite(points).all(axis=1), -np.inf, np.nan)
        out[inside] = self.kernel_logpdf(places) + self.log_jacobian(places)
        return out

    def logpdf_at(self, point: Sequence[float]) -> float:
        """`logpdf` of one point, at a fraction of numpy's overhead."""
        if not all(map(math.isfinite, point)):
            return math.nan
        if self._plain and isinstance(self._sum, Evaluator):
            return self._sum.logpdf_at(point)
        place, jacobian = [], 0.0
        for value, column in zip(point, self.columns, strict=True):
            low, high = own_bounds(column)
            if not low <= value <= high:
                return -math.inf
            if column.scale == "log":
                value = math.log(value)
                jacobian -= value
            place.append(value % column.period if column.period else value)
        return float(self._sum.logpdf(np.array([place]))[0]) + jacobian

    def kernel_logpdf(self, places: Floats) -> Floats:
        """The log density in kernel space, at places inside the ranges."""
        return self._sum.logpdf(places)

    def log_jacobian(self, places: Floats) -> Floats:
        return np.asarray(-places[:, self._logs].sum(axis=1))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        places = self.chain.sample(count, rng, stepwise=self.images is None)
        return np.column_stack(list(map(to_own_units, self.columns, places.T)))

    def even_places(self, count: int) -> Floats:
        """The same draws each time, in kernel space. Each kernel gets its share, to within one."""
        order = np.lexsort(self.kernels.means.T)
        steps = (np.arange(count) + 0.5) / count
        owners = order[np.searchsorted(np.cumsum(self.kernels.weights[order]), steps)]
        noise = np.random.default_rng(0).standard_normal((count, len(self.columns)))
        return self.chain.draw(owners, noise, stepwise=self.images is None)

    def marginal(self, indices: Sequence[int]) -> Density:
        return Density(self.kernels.marginal(indices), [self.columns[at] for at in indices])


def own_bounds(column: Column) -> tuple[float, float]:
    """The least and the greatest value that a column can hold."""
    low = -math.inf if column.lower is None else column.lower
    high = math.inf if column.upper is None else column.upper
    return (max(low, 5e-324) if column.scale == "log" else low), high


def to_own_units(column: Column, places: Floats) -> Floats:
    if column.scale != "log":
        return places
    return np.clip(np.exp(np.minimum(places, LARGEST_LOG)), *own_bounds(column))


def to_places(column: Column, values: Floats) -> Floats:
    """Values as kernels hold them, but not wrapped; −∞ for what lies below a log column."""
    if column.scale != "log":
        return values
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(values, 0))
