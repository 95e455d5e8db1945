"""A few Gaussian components fitted to kernels, which tell the data's local size and shape.

This is EM in which all the rows of one kernel go together (Verbeek, Nunnink and Vlassis, 2006).
It starts from merged kernels, and draws no random numbers.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Floats, Kernels

SIZES = (24, 16, 12, 8, 6, 4, 3, 2, 1)
FEWEST_ROWS_EACH = 5
STEPS = 20
# A component's scatter gets this many times the common bandwidth, so that one row has a shape.
PRIOR_BANDWIDTHS = 4.0
# A smaller share in a blend is dropped: that of a wild reading's component would swamp the rest.
LEAST_SHARE = 0.02
_LIFT = 1e-9  # of each variance, which keeps a long and thin component definite


@dataclass(frozen=True)
class Fit:
    components: Kernels  # weighed in rows
    say: float  # among the fits of other sizes

    def shares(self, kernels: Kernels) -> Floats:
        """By component and kernel, how much of the kernel belongs to the component."""
        return _without_traces(_expected(self.components, kernels)[0])


def fits_to(kernels: Kernels, bandwidth: Floats, floor: Floats) -> list[Fit]:
    """Fits of several sizes to kernels that are weighed in rows. Their says sum to 1.

    The say goes by Akaike's criterion, softened so that a few sizes share it. Their blend is
    steadier than the best one, and fits fresh rows better.
    """
    rows, d = kernels.weight, kernels.columns
    start, models, merits = kernels, [], []
    for size in SIZES:
        if size == 1 or size <= min(len(kernels), rows / FEWEST_ROWS_EACH):
            start = reduce_kernels(start, size)
            model, likelihood = _fitted(start, kernels, bandwidth, floor)
            models.append(model)
            merits.append(likelihood - len(model) * (d + 1) * (d + 2) / 2)
    says = np.exp((np.array(merits) - max(merits)) / (d * np.sqrt(rows) / 2))
    says = _without_traces(says / says.sum())
    return [Fit(model, float(say)) for model, say in zip(models, says, strict=True) if say]


def _fitted(
    model: Kernels, kernels: Kernels, bandwidth: Floats, floor: Floats
) -> tuple[Kernels, float]:
    """The components, and a lower bound on the rows' log likelihood, less a constant."""
    steps = STEPS if len(model) > 1 else 0
    while True:
        prior = PRIOR_BANDWIDTHS / np.maximum(model.weights, 1)[:, None, None] * bandwidth
        covariances = model.covariances * (1 + _LIFT * np.eye(model.columns)) + prior + floor
        model = Kernels(model.weights, model.means, covariances)
        shares, logs = _expected(model, kernels)
        if not steps:
            return model, float(kernels.weights @ logs)
        model, steps = _pooled(shares, kernels), steps - 1


def _expected(model: Kernels, kernels: Kernels) -> tuple[Floats, Floats]:
    """The shares, and the mean log density of each kernel's rows."""
    roots = np.linalg.cholesky(model.covariances)
    whiteners = np.linalg.inv(roots).transpose(0, 2, 1)
    whites = (kernels.means - model.means[:, None]) @ whiteners
    precisions = (whiteners @ whiteners.transpose(0, 2, 1)).reshape(len(model), -1)
    within = np.maximum(precisions @ kernels.covariances.reshape(len(kernels), -1).T, 0)
    heights = np.log(model.weights) - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    logs = heights[:, None] - (np.einsum("jkc,jkc->jk", whites, whites) + within) / 2
    highest = logs.max(axis=0)
    shares = np.exp(np.maximum(logs - highest, -300))
    totals = shares.sum(axis=0)
    return shares / totals, highest + np.log(totals)


def _pooled(shares: Floats, kernels: Kernels) -> Kernels:
    """Each component's rows, mean and covariance. One that has lost its rows is dropped."""
    parts = shares * kernels.weights
    parts = parts[parts.sum(axis=1) > 1e-3]
    rows = parts.sum(axis=1)
    parts /= rows[:, None]
    means = parts @ kernels.means
    offsets = kernels.means - means[:, None]
    between = (offsets * parts[:, :, None]).transpose(0, 2, 1) @ offsets
    return Kernels(rows, means, between + np.tensordot(parts, kernels.covariances, axes=1))


def _without_traces(shares: Floats) -> Floats:
    kept = np.where(shares < LEAST_SHARE, 0, shares)
    return np.asarray(kept / kept.sum(axis=0))
