"""Bayes' rule over the densities of a stream's classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dkde_node._density.bandwidth.adaptive import adapt
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.queries.kde import Kde

# A rounded column's floor joins its values into one smooth curve, and so blurs the classes that
# they tell apart. This share of it keeps them apart, and the ripple cancels between the classes.
_FLOOR_SHARE = 0.5


def class_kernels(data: Kernels, own: Kde, pooled: Kde) -> Kernels | None:
    """A class's `data`, smoothed as it competes; None if its own smoothing will do."""
    matrix = class_bandwidth(own, pooled)
    if matrix is None:
        return None
    if own.rule != "adaptive" or _is_spike(own, pooled):
        return data.widened(matrix)
    floors = list(own.bandwidth.floors)
    for at in pooled.bandwidth.floored:
        floors[at] = np.sqrt(matrix[at, at])
    common = replace(own.bandwidth, matrix=matrix, floors=tuple(floors))
    return adapt(data, own.summary.effective_size, common, own.columns).kernels


def class_bandwidth(own: Kde, pooled: Kde) -> Floats | None:
    """The H with which a class competes; None if its own will do."""
    if not isinstance(own.rule, str):
        return None
    spiky, rounded = _is_spike(own, pooled), list(pooled.bandwidth.floored)
    if not (spiky or rounded):
        return None
    matrix = (pooled if spiky else own).bandwidth.matrix.copy()
    matrix[rounded, :] = matrix[:, rounded] = 0
    matrix[rounded, rounded] = _FLOOR_SHARE**2 * pooled.bandwidth.matrix[rounded, rounded]
    return matrix


def _is_spike(own: Kde, pooled: Kde) -> bool:
    """Whether a class has too little spread to choose a bandwidth from.

    Its density would win on its rows by any margin, and lose right beside them.
    """
    summary = own.summary
    stuck = (summary.minimum == summary.maximum) & (pooled.summary.minimum < pooled.summary.maximum)
    return bool(
        summary.effective_size < len(own.columns) + 2
        or stuck.any()
        or (own.bandwidth.dependent and not pooled.bandwidth.dependent)
    )


def posteriors(log_densities: Sequence[Floats], log_priors: Floats) -> Floats:
    """For each point, the chance of each class; the priors where every density is 0."""
    joint = np.column_stack(log_densities)
    joint[~np.isfinite(joint).any(axis=1)] = 0
    joint -= joint.max(axis=1, keepdims=True)  # first, or far points would round the priors away
    joint += log_priors
    chances = np.exp(joint - joint.max(axis=1, keepdims=True))
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
