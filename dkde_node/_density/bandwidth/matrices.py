"""Bounds on covariance matrices, direction by direction. Units cannot change the outcome."""

import numpy as np

from dkde_node._density.kernels import Floats


def at_least(matrix: Floats, floor: Floats) -> Floats:
    """The positive definite matrix, widened in just the directions in which the floor is wider."""
    spread = np.sqrt(np.diag(matrix))
    root = np.linalg.cholesky(matrix)
    whitener = np.linalg.inv(root / spread[:, None]) / spread  # pivots must not follow the units
    ratios, axes = np.linalg.eigh(whitener @ floor @ whitener.T)
    lacking = root @ axes * np.sqrt(np.maximum(ratios - 1, 0))
    return np.asarray(matrix + lacking @ lacking.T)


def at_most(matrix: Floats, ceiling: Floats) -> Floats:
    return np.linalg.inv(at_least(np.linalg.inv(matrix), np.linalg.inv(ceiling)))
