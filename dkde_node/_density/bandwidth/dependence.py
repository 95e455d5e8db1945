"""Columns that are linear functions of others, such as one temperature in °C and in °F.

Their covariance is singular, so a rule is applied to the free columns, and the others follow.
"""

import numpy as np

from dkde_node._density.kernels import Floats

# A column is dependent if earlier ones explain all but this share of its variance.
DEPENDENT = 1e-6


def free_columns(covariance: Floats, candidates: list[int]) -> list[int]:
    """The candidates that are not linear functions of earlier ones, by Gram-Schmidt."""
    unexplained = covariance.copy()
    free = []
    for index in candidates:
        if unexplained[index, index] > DEPENDENT * covariance[index, index]:
            free.append(index)
            explained = unexplained[index] / np.sqrt(unexplained[index, index])
            unexplained -= np.outer(explained, explained)
    return free


def extended(matrix: Floats, covariance: Floats, free: list[int], varying: list[int]) -> Floats:
    """Carry the free columns' H over to all varying columns, along the plane that they lie in."""
    spread = np.sqrt(np.diag(covariance)[free])
    scaled = covariance[free] / spread[:, None]
    slopes = np.linalg.solve(scaled[:, free] / spread, scaled[:, varying]) / spread[:, None]
    return np.asarray(slopes.T @ matrix @ slopes)
