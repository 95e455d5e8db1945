"""Columns that are linear functions of others, such as one temperature in °C and in °F.

Their covariance is singular, so a rule is applied to the free columns, and the others follow.
"""

import numpy as np

from dkde_node._density.kernels.sets import Floats

# Columns are dependent if their correlation matrix has an eigenvalue below this.
DEPENDENT = 1e-6


def free_columns(covariance: Floats, candidates: list[int]) -> list[int]:
    """The candidates that are not linear functions of earlier ones."""
    free: list[int] = []
    for index in candidates:
        block = covariance[np.ix_([*free, index], [*free, index])]
        spread = np.sqrt(np.diag(block))
        if np.linalg.eigvalsh(block / np.outer(spread, spread))[0] > DEPENDENT:
            free.append(index)
    return free


def extended(matrix: Floats, covariance: Floats, free: list[int], varying: list[int]) -> Floats:
    """Carry the free columns' H over to all varying columns, along the plane that they lie in."""
    spread = np.sqrt(np.diag(covariance)[free])
    scaled = covariance[free] / spread[:, None]
    slopes = np.linalg.solve(scaled[:, free] / spread, scaled[:, varying]) / spread[:, None]
    return np.asarray(slopes.T @ matrix @ slopes)
