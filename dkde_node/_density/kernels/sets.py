"""Gaussian kernels with unnormalised weights: the value that everything else passes around.

A sample is a kernel of zero covariance. Merging keeps weight, mean and covariance, and commutes
with adding a bandwidth to every kernel, so kernels travel unsmoothed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
MergeCost = Literal["balanced", "closest"]

SMALLEST_WEIGHT = 1e-200  # however often a weight is halved, it stays positive
BLANK_WEIGHT = 1e-150  # no kernel of rows is as light, in any estimate


@dataclass(frozen=True, slots=True, eq=False)
class Kernels:
    """One or more kernels. The arrays are trusted, shared between values and never written to."""

    weights: Floats  # (k,), positive
    means: Floats  # (k, d)
    covariances: Floats  # (k, d, d), positive semidefinite

    @classmethod
    def at_rows(cls, rows: Floats, weights: Floats | None = None) -> Kernels:
        """One exact kernel per row."""
        count, columns = rows.shape
        weights = np.ones(count) if weights is None else weights
        return cls(weights, rows, np.zeros((count, columns, columns)))

    @classmethod
    def union(cls, parts: Sequence[Kernels]) -> Kernels:
        return cls(
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.covariances for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def columns(self) -> int:
        return int(self.means.shape[1])

    @property
    def weight(self) -> float:
        return float(self.weights.sum())

    def taken(self, places: NDArray[np.integer]) -> Kernels:
        return Kernels(
            self.weights.take(places), self.means.take(places, 0), self.covariances.take(places, 0)
        )

    def without_blanks(self) -> Kernels:
        """Without those that only hold a place, as in a series that had no complete row."""
        if not self.weights.min() <= BLANK_WEIGHT < self.weights.max():
            return self
        return self.taken(np.flatnonzero(self.weights > BLANK_WEIGHT))

    def scaled(self, factor: float) -> Kernels:
        weights = np.maximum(self.weights * factor, SMALLEST_WEIGHT)
        return Kernels(weights, self.means, self.covariances)

    def widened(self, bandwidth: Floats) -> Kernels:
        """Add a (d, d) matrix to every covariance, or to each its own."""
        return Kernels(self.weights, self.means, self.covariances + bandwidth)

    def marginal(self, columns: Sequence[int]) -> Kernels:
        keep = list(columns)
        return Kernels(self.weights, self.means[:, keep], self.covariances[:, keep][:, :, keep])

    def moments(self) -> tuple[Floats, Floats]:
        """The whole set's mean and covariance, centred so that epoch times keep their spread."""
        fractions = self.weights / self.weights.sum()
        offsets = self.means - self.means[0]
        shift = fractions @ offsets
        offsets -= shift
        within = np.tensordot(fractions, self.covariances, axes=1)
        return self.means[0] + shift, within + (offsets.T * fractions) @ offsets
