"""Where a stream's new summaries go: into its time slices, and perhaps into the history."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._holdings.timing import Moment, moments
from dkde_node._protocol.history.parts import Part


@dataclass(frozen=True, slots=True)
class Filing:
    stream: LocalStream  # as it was before
    around: Surroundings
    loaded: bool
    recorded: bool
    era: float
    terms: tuple[float, float] = (0.0, 0.0)  # the window and the floor of rows that have waited

    @classmethod
    def of(
        cls, stream: LocalStream, holdings: Holdings, around: Surroundings, loaded: bool
    ) -> Filing:
        is_free = not (loaded or stream.new_floor or stream.floor)
        recorded = stream.definition.keeps_history and is_free
        return cls(stream, around, loaded, recorded, holdings.era(stream.name))

    @property
    def kept_s(self) -> float:
        return (self.stream.definition.history_s if self.recorded else None) or self.stream.window_s

    def under(self, keep_s: float, floor: float) -> Filing:
        """For rows that were taken earlier, and keep their terms."""
        terms = 0.0 if self.recorded else float(keep_s), float(floor)
        return replace(self, recorded=self.recorded and not floor, terms=terms)

    def moments(self, times: Floats) -> Iterator[Moment]:
        rows = np.arange(len(times))
        return moments(rows, times, self.stream.definition, self.around, self.recorded)

    def plus(
        self,
        stream: LocalStream,
        summaries: Summaries,
        moment: Moment,
        sizing: Sizing,
        is_timed: bool,
    ) -> tuple[LocalStream, list[Part]]:
        around = self.around
        times = moment.first - around.offset_s, moment.last - around.offset_s
        stream = stream.plus(
            summaries,
            sizing,
            around.now,
            loaded=self.loaded,
            recorded=self.recorded,
            times=times if is_timed else None,
            least_terms=self.terms,
        )
        if moment.slot is None:
            return stream, []
        return stream, [Part.of(stream.declaration, moment.slot, summaries, around.time, self.era)]
