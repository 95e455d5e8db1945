"""The `Kde` behind a `Mixture`: plain columns, and kernels that may have been smoothed already."""

from __future__ import annotations

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.bandwidth.choosing import Bandwidth
from dkde_node._density.columns.folding import Range
from dkde_node._density.density import Density
from dkde_node._density.kernels.cholesky import roots
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.origin import Origin
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.subsets import Kept
from dkde_node._density.queries.tail import Tail
from dkde_node._model.definition import Column

_PLAIN = Column("plain")
_ENDLESS = Range()
_NO_EXTREMES = np.outer([-np.inf, np.inf], np.ones(limits.MAX_COLUMNS))
_SINGULAR = 1e-7  # of a standard deviation, what the other columns leave unexplained


class PlainKde(Kde):
    """The kernels, whose weights sum to 1, are the smoothed side. No rule chooses the bandwidth."""

    def __init__(self, kernels: Kernels, origin: Origin) -> None:
        width = kernels.columns
        ends = _NO_EXTREMES[:, :width] if origin.extremes is None else origin.extremes
        summary = Summary(kernels, ends[0], ends[1], 1 / origin.size, origin.margins)
        super().__init__(summary, [_PLAIN] * width, "auto", origin.count)
        self.smoothed, self._origin, self.ranges = kernels, origin, [_ENDLESS] * width
        if origin.bandwidth is not None:
            self.bandwidth = Bandwidth(origin.bandwidth, "fixed")
        if origin.adapted and len(origin.adapted.kernels) == len(kernels):
            self.adapted = origin.adapted

    @property
    def data(self) -> Kernels:
        added = self._origin.bandwidth
        if self._origin.adapted:
            return self._origin.adapted.data
        return self.smoothed if added is None else self.smoothed.widened(-added)

    @property
    def support(self) -> float | None:
        return self._origin.support

    def _new_tail(self, kept: Kept, density: Density) -> Tail:
        added = self._origin.bandwidth
        if added is None or not _definite(added[None]):
            return Tail.of_density(density)
        if self._origin.adapted and not self.adapted:  # it has been reduced since
            return Tail.of_data(density, self.data.marginal(kept), self._rows, None)
        return super()._new_tail(kept, density)

    def is_definite(self, columns: list[int] | None = None) -> bool:
        """Whether these columns, or all, have a density."""
        # A bandwidth vouches for all kernels, even those too long and thin for rounding to tell.
        added, own = self._origin.bandwidth, slice(None) if columns is None else columns
        if added is not None and _definite(added[own][None, :, own]):
            return True
        kernels = self.smoothed if columns is None else self.smoothed.marginal(columns)
        return _definite(kernels.covariances)

    @property
    def _rows(self) -> float:
        return self._origin.size


def _definite(covariances: Floats) -> bool:
    spreads = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    return bool((roots(covariances).diagonal(axis1=1, axis2=2) > _SINGULAR * spreads).all())
