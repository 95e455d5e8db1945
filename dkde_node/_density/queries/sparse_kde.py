"""A `Kde` that a few kernels stand in for."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from dkde_node._density.bandwidth.adaptive import Adapted
from dkde_node._density.columns.seams import Arc
from dkde_node._density.density import Density
from dkde_node._density.kernels.reduction import reduce_across_seams
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.queries.distances import hellinger
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.subsets import Kept
from dkde_node._density.queries.tail import Tail
from dkde_node._density.sparse.of_mixture import SparseModel, sparse_model

_TRACE = 1e-9  # of the common bandwidth, for a sparse model of kernels that have their own


class SparseKde(Kde):
    """A few kernels. The data side is merged down, since only merging leaves it unsmoothed."""

    def __init__(self, whole: Kde, kernels: int) -> None:
        super().__init__(whole.summary, whole.columns, whole.rule, whole.count)
        self._whole, self._kernels = whole, kernels
        self._data = reduce_across_seams(whole.data, kernels, whole.columns)
        self.bandwidth, self.warnings = whole.bandwidth, whole.caveats
        self._fits: dict[bool, SparseModel] = {}

    @cached_property
    def adapted(self) -> Adapted | None:
        return self._whole.adapted

    @property
    def data(self) -> Kernels:
        return self._data

    @property
    def unreduced(self) -> Kde:
        return self._whole

    @cached_property
    def smoothed(self) -> Kernels:
        return self.fit(smooth=True).kernels

    def _new_tail(self, kept: Kept, density: Density) -> Tail:
        if len(self._whole.smoothed) <= self._kernels:
            return self._whole._tail_in(kept, density)
        return Tail.of_data(density, self._whole.data.marginal(kept), self._rows, None)

    def export(self) -> tuple[Kernels, Floats]:
        return self.smoothed, np.zeros_like(self.bandwidth.matrix)

    def arc(self, index: int) -> Arc | None:
        whole = self._whole
        return whole.arc(index) if len(whole.data) <= self._kernels else self.arc_when_moved(index)

    def arc_when_moved(self, index: int) -> Arc | None:
        return self._whole.arc_when_moved(index)

    def fit(self, smooth: bool) -> SparseModel:
        if smooth not in self._fits:
            whole, matrix = self._whole, self.bandwidth.matrix
            if smooth and self.adapted:
                trace = _TRACE * matrix
                kernels = whole.smoothed.widened(-trace)
                self._fits[smooth] = sparse_model(kernels, trace, self._kernels, self.columns)
            elif smooth or len(whole.data) <= self._kernels:
                self._fits[smooth] = sparse_model(whole.data, matrix, self._kernels, self.columns)
            else:
                merged = Density(self.data.widened(matrix), self.columns)
                distance = hellinger(merged, Density(whole.data.widened(matrix), self.columns))
                self._fits[smooth] = SparseModel(merged.kernels, distance, "merged")
        return self._fits[smooth]
