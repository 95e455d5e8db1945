"""Atoms: kernels of several rows of one series and one pattern of gaps, which are never split.

A summary that is made of atoms knows nothing else of their rows. Its margins come from the same
atoms, and its extremes are their envelope.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.columns.units import wrapped
from dkde_node._density.kernels.coarsening import envelope
from dkde_node._density.kernels.gaps import with_gaps
from dkde_node._density.kernels.microaggregation import Places
from dkde_node._density.kernels.sets import Floats, Kernels, MergeCost
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import TALLY, Summary
from dkde_node._model.columnar import Columnar, places_by_value
from dkde_node._model.definition import Column


@dataclass(frozen=True, eq=False)
class Atoms(Columnar):
    keys: NDArray[np.object_]  # (k,), of their series
    masses: Floats  # Σw over the rows of each
    squares: Floats  # Σw²
    times: Floats  # the mean of its rows' Unix times
    means: Floats  # (k, d), in kernel space; NaN for a gap
    covariances: Floats  # (k, d, d)
    crossed: NDArray[np.bool_]  # (k, d): whether it lies across the seam of a periodic column

    @classmethod
    def at_rows(
        cls,
        keys: NDArray[np.object_],
        places: Floats,
        masses: Floats,
        squares: Floats,
        times: Floats,
        sizes: Places,
        columns: Sequence[Column],
    ) -> Atoms:
        """Each from the next `sizes` of the rows, which are given in kernel space."""
        starts, width = sizes.cumsum() - sizes, len(columns)
        totals = np.add.reduceat(masses, starts)
        shares = masses / totals.repeat(sizes)

        def mean(values: Floats) -> Floats:
            return np.add.reduceat(shares * values, starts)

        def centred(values: Floats) -> tuple[Floats, Floats]:
            """From the first row, so that equal values stay exact."""
            offsets = values - values[starts].repeat(sizes)
            shifts = mean(offsets)
            return values[starts] + shifts, offsets - shifts.repeat(sizes)

        means, offsets = np.empty((len(sizes), width)), []
        crossed = np.zeros(means.shape, bool)
        for at, (column, values) in enumerate(zip(columns, places.T, strict=True)):
            if column.period:
                angles = 2 * np.pi * values / column.period
                middles = np.arctan2(mean(np.sin(angles)), mean(np.cos(angles))) % (2 * np.pi)
                turns = np.nan_to_num(((angles - middles.repeat(sizes)) / (2 * np.pi)).round())
                turns -= turns[starts].repeat(sizes)
                crossed[:, at] = np.logical_or.reduceat(turns != 0, starts)
                means[:, at], own = centred(values - column.period * turns)
            else:
                means[:, at], own = centred(values)
            offsets.append(np.nan_to_num(own))
        covariances = np.empty((len(sizes), width, width))
        for i, j in zip(*np.triu_indices(width), strict=True):
            covariances[:, i, j] = covariances[:, j, i] = mean(offsets[i] * offsets[j])
        figures = totals, np.add.reduceat(squares, starts), centred(times)[0]
        return cls(keys, *figures, wrapped(columns, means), covariances, crossed)

    def summarised(self, columns: Sequence[Column], limit: int, cost: MergeCost) -> Summaries:
        def of(kept: NDArray[np.bool_], at: list[int]) -> Summaries:
            own = [columns[place] for place in at]
            chosen = order[kept[order]]
            by_key = places_by_value(self.keys[chosen]).items()
            whole = Summaries.of({key: self._summary(chosen[k], at, own) for key, k in by_key})
            return whole.trimmed(limit, cost, own or [TALLY])

        order = np.lexsort(self.means.T)  # so that none tells in which order the rows came
        present = ~np.isnan(self.means)
        complete = np.asarray(present.all(axis=1))
        joint = of(complete, list(range(len(columns))))
        if complete.all():
            return joint
        margins = [*(of(present[:, at], [at]) for at in range(len(columns))), of(~complete, [])]
        return with_gaps(joint, margins, dict.fromkeys(self.keys[order]), columns)

    def _summary(self, chosen: Places, at: list[int], columns: list[Column]) -> Summary:
        """In some columns. In none, it is the tally of the rows with gaps."""
        masses, squared = self.masses[chosen], float(self.squares[chosen].sum())
        if not at:
            tally = Kernels.at_rows(np.zeros((1, 1)), masses.sum(keepdims=True))
            return Summary(tally, np.zeros(1), np.zeros(1), squared)
        kernels = Kernels(masses, self.means[chosen], self.covariances[chosen]).marginal(at)
        crossed = [bool(self.crossed[chosen, place].any()) for place in at]
        return Summary(kernels, *envelope(kernels, columns), squared).opened(crossed, columns)
