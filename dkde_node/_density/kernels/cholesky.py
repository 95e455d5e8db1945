"""Triangular roots of covariances that may be singular, as those of unsmoothed kernels are."""

import numpy as np

from dkde_node._density.kernels.sets import Floats

# Of a column's variance, the least that the other columns leave unexplained. Less is rounding.
_LEAST_PIVOT = 1e-15


def roots(covariances: Floats) -> Floats:
    """Lower triangular L with L·Lᵀ = C. Its diagonal is 0 only where the variance is."""
    lower = np.zeros(covariances.shape)
    for at in range(covariances.shape[1]):
        variances = np.maximum(covariances[:, at:, at:].diagonal(axis1=1, axis2=2), 0)
        known = lower[:, at:, :at]
        room = np.sqrt(np.maximum(variances - (known**2).sum(axis=2), _LEAST_PIVOT * variances))
        rest = covariances[:, at:, at] - np.einsum("kij,kj->ki", known, known[:, 0])
        np.divide(rest, room[:, :1], out=lower[:, at:, at], where=room[:, :1] > 0)
        # Rounding over a tiny pivot must not explain more variance than is left.
        lower[:, at:, at] = np.clip(lower[:, at:, at], -room, room)
        lower[:, at, at] = room[:, 0]
    return lower
