"""All that is kept of a set of rows: kernels, exact extremes and the effective sample size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dkde_node._density.columns import to_kernel_space, wrapped
from dkde_node._density.definition import Column
from dkde_node._density.kernels import SMALLEST_WEIGHT, Floats, Kernels, MergeCost
from dkde_node._density.reduction import reduce_kernels
from dkde_node._density.summarising import summarise_rows


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """One or more rows of one stream and label. Summaries halve and add, as gossip needs."""

    kernels: Kernels  # in kernel space
    minimum: Floats  # (d,), in the columns' own units, so that it stays exact
    maximum: Floats
    squared_weight: float  # Σw² over the rows

    @classmethod
    def of_rows(
        cls,
        columns: Sequence[Column],
        rows: Floats,
        weights: Floats | None,
        limit: int,
        cost: MergeCost = "balanced",
    ) -> Summary:
        """Summarise rows that have no faults, given in the columns' own units."""
        rows = wrapped(columns, rows)
        kernels = summarise_rows(to_kernel_space(columns, rows), weights, limit, cost)
        squared = float(len(rows) if weights is None else weights @ weights)
        return cls(kernels, rows.min(axis=0), rows.max(axis=0), squared)

    @classmethod
    def union(cls, parts: Sequence[Summary]) -> Summary:
        if len(parts) == 1:
            return parts[0]
        return cls(
            Kernels.union([part.kernels for part in parts]),
            np.minimum.reduce([part.minimum for part in parts]),
            np.maximum.reduce([part.maximum for part in parts]),
            sum(part.squared_weight for part in parts),
        )

    @property
    def count(self) -> float:
        """The total sample weight."""
        return self.kernels.weight

    @property
    def effective_size(self) -> float:
        """Kish's (Σw)²/Σw²: the number of rows when weights are equal. It sets the bandwidth."""
        return max(1.0, self.count * (self.count / self.squared_weight))

    def scaled(self, factor: float) -> Summary:
        """As if each row stood `factor` times."""
        kernels = self.kernels.scaled(factor)
        squared_weight = max(self.squared_weight * factor, SMALLEST_WEIGHT)
        return Summary(kernels, self.minimum, self.maximum, squared_weight)

    def reduced(self, limit: int, cost: MergeCost = "balanced") -> Summary:
        kernels = reduce_kernels(self.kernels, limit, cost)
        return Summary(kernels, self.minimum, self.maximum, self.squared_weight)
