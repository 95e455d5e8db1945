"""Sums over all pairs of kernels as matrix products, which never hold k²·d differences."""

import numpy as np

from dkde_node._density.kernels.sets import Floats


def squared_distances(left: Floats, right: Floats) -> Floats:
    """|leftᵢ − rightⱼ|² for every pair. The points are centred, or this would lose its digits."""
    squares = left @ (-2 * right.T)
    squares += (left**2).sum(axis=1)[:, None]
    squares += (right**2).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def sum_of_outer_differences(pairs: Floats, left: Floats, right: Floats) -> Floats:
    """Σ pairsᵢⱼ·δδᵀ with δ = leftᵢ − rightⱼ."""
    cross = left.T @ pairs @ right
    own = (left.T * pairs.sum(axis=1)) @ left + (right.T * pairs.sum(axis=0)) @ right
    return np.asarray(own - cross - cross.T)
