"""The widths that are tried. They follow each column's spread, so that units do not matter."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._density.sparse.sample import Sample
from dkde_node._limits import MIN_SPARSE_WIDTH

RUNG = 1.2  # the ratio of neighbouring widths
_MOST_RUNGS = 14


@dataclass(frozen=True, slots=True, eq=False)
class Ladder:
    """A family of widths for all columns, with one number to choose."""

    shape: Floats
    floors: Floats

    @classmethod
    def of(cls, sample: Sample) -> Ladder:
        """Widths in proportion to spread, but not so narrow as to show the steps of rounding.

        Nothing can be learnt about the width of a constant column. It is a thousandth of the value.
        """
        spreads = sample.spreads()
        constant_widths = 1e-3 * np.where(sample.rows[0] == 0, 1, np.abs(sample.rows[0]))
        floors = np.where(spreads > 0, np.minimum(sample.steps() / 2, spreads), constant_widths)
        return cls(spreads, np.maximum(floors, MIN_SPARSE_WIDTH))

    @classmethod
    def through(cls, widths: Floats, sample: Sample) -> Ladder:
        """Multiples of the given widths, with 1 at about the spread of the data."""
        spreads = sample.spreads()
        if not spreads.any():
            return cls(spreads, widths)
        reach = np.exp(np.log(spreads[spreads > 0] / widths[spreads > 0]).mean())
        floors = np.where(spreads > 0, np.minimum(cls.of(sample).floors, widths), widths)
        return cls(np.where(spreads > 0, widths * reach, 0), floors)

    def at(self, factor: float) -> Floats:
        return np.maximum(factor * self.shape, self.floors)

    def above(self, narrowest: Floats) -> list[Floats]:
        """From `narrowest` to three times that, or to the data's spread, which few kernels need."""
        varying = self.shape > 0
        if not varying.any():
            return [narrowest]
        start = float((narrowest[varying] / self.shape[varying]).min())
        end = max(3 * start, 1.2)
        rungs = min(_MOST_RUNGS, round(np.log(end / start) / np.log(RUNG)) + 1)
        return [np.maximum(self.at(f), narrowest) for f in np.geomspace(start, end, rungs)]
