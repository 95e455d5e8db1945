"""The estimates that the slides compare, as one experiment sets them up."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.sparse.em import em_step
from dkde_node._density.sparse.estimate import estimate
from dkde_node._density.sparse.sample import Sample
from dkde_node._density.sparse.settings import SparseSettings
from dkde_node._experiments.report import Cell

PARZEN, EM, PREDECESSOR, SPARSE = "Parzen", "EM mixture", "leave-one-out", "D-optimal"
CHOSEN = "D-optimal, chosen from the data"

_EM_STEPS = 100
_EM_FLOOR = 1e-3  # a variance; all five data sets have a scale near 1

Fit = Callable[[Floats], Kernels]


@dataclass(frozen=True)
class Setup:
    target_width: float  # also Parzen's
    width: float
    kernels: int
    em_kernels: int

    def parameters(self) -> dict[str, Cell]:
        return {"kernels": self.kernels, "width": self.width, "target_width": self.target_width}

    def methods(self) -> dict[str, Fit]:
        return {PARZEN: self._parzen, EM: self._em, PREDECESSOR: self._loo, SPARSE: self._sparse}

    def _parzen(self, rows: Floats) -> Kernels:
        exact = Kernels.at_rows(rows).scaled(1 / len(rows))
        return exact.widened(self.target_width**2 * np.eye(rows.shape[1]))

    def _em(self, rows: Floats) -> Kernels:
        """From the first distinct rows, which come in random order, and the data's covariance."""
        firsts = np.sort(np.unique(rows, axis=0, return_index=True)[1])[: self.em_kernels]
        floor = _EM_FLOOR * np.eye(rows.shape[1])
        model = Kernels.at_rows(rows[firsts]).widened(Kernels.at_rows(rows).moments()[1] + floor)
        for _ in range(_EM_STEPS):
            model = em_step(model, rows, floor)
        return model

    def _loo(self, rows: Floats) -> Kernels:
        return _fit(
            rows, SparseSettings.checked(rows.shape[1], None, self.width, self.target_width, "loo")
        )

    def _sparse(self, rows: Floats) -> Kernels:
        widths = self.width, self.target_width
        return _fit(rows, SparseSettings.checked(rows.shape[1], self.kernels, *widths, "d-optimal"))


def chosen_from_data(rows: Floats) -> Kernels:
    return _fit(rows, SparseSettings())


def _fit(rows: Floats, settings: SparseSettings) -> Kernels:
    return estimate(Sample(rows, np.ones(len(rows))), settings).kernels()
