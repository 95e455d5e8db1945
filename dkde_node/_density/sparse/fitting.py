"""Fit a sparse estimate whose widths are known: select kernels, then weigh them.

The regression has one row and one candidate for each site. A small sample's rows are all sites.
A large one is thinned to a bounded number, but every row still counts in the Parzen target, which
is summed in blocks. So no array grows with the square of the rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._density.sparse.d_optimal import d_optimal_order
from dkde_node._density.sparse.leave_one_out import select_by_leave_one_out
from dkde_node._density.sparse.mnqp import weigh
from dkde_node._density.sparse.model import Model
from dkde_node._density.sparse.regression import Regression, bells
from dkde_node._density.sparse.sample import Sample

Method = Literal["d-optimal", "loo"]

_BLOCK_VALUES = 1 << 16  # small enough to stay in cache
# The regression is this square at most: 32 MB. Leave-one-out reworks all of it at every step.
_MOST_SITES = {"d-optimal": 2000, "loo": 1000}


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    """All that a fit must be told."""

    size: int
    widths: Floats  # (d,)
    target_widths: Floats  # (d,)
    method: Method


def parzen_logpdf(sample: Sample, widths: Floats, points: Floats) -> Floats:
    """The Parzen estimate. It levels off some 17 widths away from the nearest row."""
    origin = sample.rows[len(sample) // 2]
    rows, points = (sample.rows - origin) / widths, (points - origin) / widths
    fractions = sample.weights / sample.weights.sum()
    total = np.zeros(len(points))
    step = max(16, _BLOCK_VALUES // len(points))
    for start in range(0, len(rows), step):
        total += fractions[start : start + step] @ bells(rows[start : start + step], points)
    return np.asarray(np.log(total) - np.log(widths * np.sqrt(2 * np.pi)).sum())


@dataclass(frozen=True, slots=True, eq=False)
class FitTarget:
    """The Parzen estimate at the sites."""

    sites: Sample
    log_density: Floats

    @classmethod
    def of(cls, distinct: Sample, widths: Floats, most_sites: int) -> FitTarget:
        sites = distinct.evenly_thinned(most_sites)
        return cls(sites, parzen_logpdf(distinct, widths, sites.rows))


class Fitter:
    """Models of one target and one width. Those of growing size share the work of selection."""

    def __init__(self, target: FitTarget, widths: Floats, method: Method) -> None:
        self._rows, self._widths, self._method = target.sites.rows, widths, method
        self._problem = Regression.at_sites(
            (self._rows - self._rows[len(self._rows) // 2]) / widths,
            target.sites.weights,
            target.log_density + np.log(widths).sum(),
        )
        self._order = d_optimal_order(self._problem.design)
        self._taken: list[int] = []

    def fit(self, size: int) -> Model:
        """At most `size` kernels, with weights that sum to 1."""
        design, target = self._problem.design, self._problem.target
        if self._method == "loo":
            chosen = select_by_leave_one_out(design, target, size)
        else:
            self._taken += islice(self._order, max(0, size - len(self._taken)))
            chosen = self._taken[:size]
        weights = weigh(design[:, chosen], target)
        return Model(weights[weights > 0], self._rows[chosen][weights > 0], self._widths)


def fit(distinct: Sample, plan: Plan) -> Model:
    target = FitTarget.of(distinct, plan.target_widths, _MOST_SITES[plan.method])
    return Fitter(target, plan.widths, plan.method).fit(plan.size)
