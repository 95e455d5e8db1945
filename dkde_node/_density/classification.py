"""Bayes' rule over the densities of a stream's classes."""

from collections.abc import Sequence

import numpy as np

from dkde_node._density.estimator import Estimator
from dkde_node._density.kernels import Floats


def needs_pooled_bandwidth(own: Estimator, pooled: Estimator) -> bool:
    """Whether a class has too little spread of its own to choose a bandwidth from.

    Its density would be a spike, which wins on the spike by any margin and loses right beside it.
    """
    if not isinstance(own.rule, str):
        return False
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
