"""Weighted rows, and the two ways in which a large sample is cut down to a bounded one.

A fit wants rows spread as evenly as the data is. Cross-validation wants the opposite: rows as
irregular as a fresh sample, each of which can be held out without a copy of it staying behind.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dkde_node._density import arguments
from dkde_node._density.kernels.sets import Floats


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    rows: Floats  # (n, d)
    weights: Floats  # (n,), positive

    @classmethod
    def checked(cls, rows: Floats, weights: ArrayLike | None) -> Sample:
        """The rows that a user gave any weight."""
        masses = np.ones(len(rows)) if weights is None else arguments.weights(weights, len(rows))
        return cls(rows, masses).where(masses > 0)

    @classmethod
    def union(cls, parts: Sequence[Sample]) -> Sample:
        rows, weights = [part.rows for part in parts], [part.weights for part in parts]
        return cls(np.concatenate(rows), np.concatenate(weights))

    def __len__(self) -> int:
        return len(self.weights)

    def where(self, keep: NDArray[np.bool_] | NDArray[np.intp]) -> Sample:
        return Sample(self.rows[keep], self.weights[keep])

    def distinct(self) -> Sample:
        """Sorted, with repeats pooled. So row order is immaterial, and a weight of 3 is 3 rows."""
        rows, places = np.unique(self.rows, axis=0, return_inverse=True)
        return Sample(rows, np.bincount(places.ravel(), self.weights).astype(float))

    def evenly_thinned(self, limit: int) -> Sample:
        """The rows at `limit` equal steps of cumulative weight."""
        if len(self) <= limit:
            return self
        ends = np.cumsum(self.weights)
        steps = (np.arange(limit) + 0.5) / limit * ends[-1]
        picks, counts = np.unique(np.searchsorted(ends, steps), return_counts=True)
        return Sample(self.rows[picks], counts.astype(float))

    def spreads(self) -> Floats:
        """Each column's standard deviation, or what its quartiles imply if that is less."""
        fractions = self.weights / self.weights.sum()
        low, middle, high = np.quantile(
            self.rows, [0.25, 0.5, 0.75], axis=0, weights=fractions, method="inverted_cdf"
        )
        offsets = self.rows - middle
        deviations = np.sqrt(fractions @ (offsets - fractions @ offsets) ** 2)
        robust = np.minimum(deviations, (high - low) / 1.349)
        return np.asarray(np.where(high > low, robust, deviations))

    def steps(self) -> Floats:
        """The step to which each column was rounded; tiny if it was not, 0 if it is constant."""
        gaps = [np.diff(np.unique(column)) for column in self.rows.T]
        # Arithmetic on rounded values leaves them a hair apart, which is no step.
        gaps = [gap[gap > 1e-7 * spread] for gap, spread in zip(gaps, self.spreads(), strict=True)]
        return np.array([np.quantile(gap, 0.1, method="lower") if len(gap) else 0 for gap in gaps])

    def observations(self, limit: int) -> tuple[Sample, float]:
        """Up to `limit` shuffled observations from distinct rows, and how many there were in all.

        Rows that rounding made equal are separate observations. Other repeats are copies of one,
        and holding out one copy while another stays would reward a spike on every row.
        """
        rng = np.random.default_rng(0)
        if self._counts_rounded_values():
            ends = np.cumsum(self.weights)
            places = rng.choice(int(ends[-1]), min(limit, int(ends[-1])), replace=False)
            rows = self.rows[np.searchsorted(ends, places, side="right")]
            return Sample(rows, np.ones(len(rows))), float(ends[-1])
        kept = self
        if len(self) > limit:  # priority sampling: unbiased, and it never loses a heavy row
            priorities = self.weights / (1 - rng.random(len(self)))
            order = np.argsort(-priorities)
            weights = np.maximum(self.weights, priorities[order[limit]])
            kept = Sample(self.rows, weights).where(order[:limit])
        return kept.where(rng.permutation(len(kept))), float(len(self))

    def _counts_rounded_values(self) -> bool:
        """Whether the weights are counts, and most rows have a neighbour one rounding step away."""
        counted = (self.weights % 1 == 0).all() and len(self) < self.weights.sum() < 2**53
        if not counted:
            return False
        from scipy.spatial import KDTree

        cells = (self.rows - self.rows[0]) / np.maximum(self.steps(), 1e-100)
        probes = cells[:: len(cells) // 200 + 1]
        gaps, _ = KDTree(cells).query(probes, k=[2], p=np.inf, distance_upper_bound=1.5)
        return bool(np.isfinite(gaps).mean() > 0.5)
