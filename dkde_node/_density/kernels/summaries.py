"""All the series of one stream in flat arrays, so that one call can work on all of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.sets import SMALLEST_WEIGHT, Floats, Kernels, MergeCost
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column
from dkde_node._model.names import Label

Counts = NDArray[np.int64]
Limits = int | Sequence[int] | NDArray[np.integer[Any]]  # one for all series, or one for each


class Summaries(Mapping[Label, Summary]):
    """A `Summary` for each label. The arrays are trusted, shared and never written to.

    Series i has the kernels from `offsets[i]` up to `offsets[i + 1]`, which are one or more.
    """

    __slots__ = (
        "_counts",
        "_places",
        "kernels",
        "labels",
        "maximum",
        "minimum",
        "offsets",
        "squared_weights",
    )

    def __init__(
        self,
        labels: tuple[Label, ...],
        offsets: Counts,
        kernels: Kernels,
        minimum: Floats,
        maximum: Floats,
        squared_weights: Floats,
    ) -> None:
        self.labels = labels  # n, all different
        self.offsets = offsets  # (n + 1,)
        self.kernels = kernels
        self.minimum = minimum  # (n, d)
        self.maximum = maximum
        self.squared_weights = squared_weights  # (n,)
        self._counts: Floats | None = None
        self._places: dict[Label, int] | None = None

    @staticmethod
    def of(mapping: Mapping[Label, Summary]) -> Summaries:
        if type(mapping) is Summaries:
            return mapping
        if not mapping:
            return NO_SUMMARIES
        parts = list(mapping.values())
        return Summaries(
            tuple(mapping),
            offsets_of([len(part.kernels) for part in parts]),
            Kernels.union([part.kernels for part in parts]) if parts[1:] else parts[0].kernels,
            np.array([part.minimum for part in parts], dtype=np.float64),
            np.array([part.maximum for part in parts], dtype=np.float64),
            np.array([part.squared_weight for part in parts], dtype=np.float64),
        )

    @staticmethod
    def union(parts: Sequence[Summaries]) -> Summaries:
        """Each label's kernels from all the parts. Labels come in the order of first appearance."""
        parts = [part for part in parts if part.labels]
        if len(parts) < 2:
            return parts[0] if parts else NO_SUMMARIES
        found: dict[Label, list[Summary]] = {}
        for part in parts:
            for label, summary in part.items():
                found.setdefault(label, []).append(summary)
        return Summaries.of({label: Summary.union(own) for label, own in found.items()})

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Label]:
        return iter(self.labels)

    def __contains__(self, label: object) -> bool:
        return label in self.places

    def __getitem__(self, label: Label) -> Summary:
        at, whole = self.places[label], self.kernels
        if len(self.labels) > 1:
            own = slice(*self.offsets[at : at + 2].tolist())
            whole = Kernels(whole.weights[own], whole.means[own], whole.covariances[own])
        return Summary(whole, self.minimum[at], self.maximum[at], self.squared_weights.item(at))

    @property
    def places(self) -> Mapping[Label, int]:
        """Where each label is in `labels`."""
        if self._places is None:
            self._places = dict(zip(self.labels, range(len(self.labels)), strict=True))
        return self._places

    @property
    def sizes(self) -> Counts:
        """How many kernels each series has."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def counts(self) -> Floats:
        """Each series' total sample weight."""
        if self._counts is None:
            self._counts = np.add.reduceat(self.kernels.weights, self.offsets[:-1])
        return self._counts

    @property
    def count(self) -> float:
        return self.kernels.weight

    def scaled(self, factor: float) -> Summaries:
        """As if each row stood `factor` times."""
        squared = np.maximum(self.squared_weights * factor, SMALLEST_WEIGHT)
        kernels = self.kernels.scaled(factor)
        return Summaries(self.labels, self.offsets, kernels, self.minimum, self.maximum, squared)

    def reduced(
        self, limits: Limits, cost: MergeCost = "balanced", columns: Sequence[Column] = ()
    ) -> Summaries:
        each = np.broadcast_to(limits, len(self)).tolist()
        pairs = zip(self.items(), each, strict=True)
        return Summaries.of({label: s.reduced(most, cost, columns) for (label, s), most in pairs})


def offsets_of(sizes: Sequence[int] | Counts) -> Counts:
    offsets = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


_NO_ROWS = np.empty((0, 1))  # of one column, whatever the stream has
NO_SUMMARIES = Summaries(
    (), offsets_of([]), Kernels.at_rows(_NO_ROWS), _NO_ROWS, _NO_ROWS, np.empty(0)
)
