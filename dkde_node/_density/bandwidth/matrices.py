"""Bounds on covariance matrices, direction by direction. Units cannot change the outcome."""

import numpy as np

from dkde_node._density.kernels.sets import Floats


def at_least(matrix: Floats, floor: Floats) -> Floats:
    """The positive definite matrix, widened in just the directions in which the floor is wider."""
    axes, ratios = _shared_axes(matrix, floor)
    return (axes * np.maximum(ratios, 1)) @ axes.T


def at_most(matrix: Floats, ceiling: Floats) -> Floats:
    """The matrix, narrowed in just the directions in which the ceiling is narrower."""
    axes, ratios = _shared_axes(ceiling, matrix)
    return (axes * np.minimum(ratios, 1)) @ axes.T


def _shared_axes(base: Floats, other: Floats) -> tuple[Floats, Floats]:
    """A and r such that the positive definite base is A·Aᵀ, and the other A·diag(r)·Aᵀ."""
    root = np.linalg.cholesky(base)
    whitener = np.linalg.inv(root)
    ratios, axes = np.linalg.eigh(whitener @ other @ whitener.T)
    return root @ axes, np.asarray(ratios, dtype=np.float64)
