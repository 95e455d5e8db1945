"""What a `Mixture` knows of the rows behind its kernels, and what each change leaves of that."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dkde_node._density.bandwidth.adaptive import Adapted
from dkde_node._density.kernels.sets import Floats, Kernels, MergeCost
from dkde_node._density.kernels.summarising import summarise_rows
from dkde_node._density.kernels.summary import Summary, needs_margins


@dataclass(frozen=True, slots=True)
class Origin:
    count: float
    size: float  # the effective number of rows
    extremes: Floats | None = None  # (2, d), as long as the kernels are the rows' own
    bandwidth: Floats | None = None  # what smoothing has added to them
    adapted: Adapted | None = None  # if that was only the start for a bandwidth of their own
    margins: tuple[Summary | None, ...] = ()  # as long as the kernels are as they were summarised
    is_conditional: bool = False
    support: float | None = None  # the rows that the condition leaves, if they are known

    def smoothed(self, matrix: Floats, adapted: Adapted | None) -> Origin:
        added = matrix if self.bandwidth is None else self.bandwidth + matrix
        adapted = adapted or (self.adapted and self.adapted.widened(matrix))
        return replace(self, extremes=None, bandwidth=added, adapted=adapted, margins=())

    def marginal(self, columns: list[int]) -> Origin:
        extremes, added = self.extremes, self.bandwidth
        return replace(
            self,
            extremes=None if extremes is None else extremes[:, columns],
            bandwidth=None if added is None else added[np.ix_(columns, columns)],
            adapted=self.adapted and self.adapted.marginal(columns),
            margins=self.margins and (*(self.margins[at] for at in columns), None),
        )


def summarised(
    rows: Floats, weighing: tuple[Floats, Floats] | None, limit: int, cost: MergeCost
) -> tuple[Kernels, Origin]:
    """`weighing` is each row's weight times its count, and its count."""
    masses, count, size = None, float(len(rows)), float(len(rows))
    if weighing is not None:
        masses, repeats = weighing
        rows, repeats, masses = rows[masses > 0], repeats[masses > 0], masses[masses > 0]
        count = float(masses.sum())
        size = max(1.0, 1 / float((np.square(masses / count) / repeats).sum()))
    kernels = summarise_rows(rows, masses, limit, cost)
    by_column = np.asfortranarray(rows)
    extremes = np.array([by_column.min(axis=0), by_column.max(axis=0)])
    if len(rows) <= limit or not needs_margins(kernels, limit, cost):
        return kernels, Origin(count, size, extremes)
    margins = (
        Summary(
            summarise_rows(by_column[:, at : at + 1], masses, limit),
            extremes[0, [at]],
            extremes[1, [at]],
            count**2 / size,
        )
        for at in range(rows.shape[1])
    )
    return kernels, Origin(count, size, extremes, margins=(*margins, None))
