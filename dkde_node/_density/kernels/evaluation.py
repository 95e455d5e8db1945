"""The log density of a set of kernels.

The sum is taken in log space, so that a far point keeps a finite answer. A kernel's mean is
subtracted before anything is multiplied, so that epoch times keep their precision.
"""

from collections.abc import Sequence

import numpy as np

from dkde_node._density.kernels.backend import loops
from dkde_node._density.kernels.numpy_loops import LANES
from dkde_node._density.kernels.sets import Floats, Kernels

# Of a column's variance, the least that the other columns leave unexplained. Less is rounding.
_LEAST_PIVOT = 1e-15


class Evaluator:
    """Kernels with positive definite covariances, factorised once and evaluated many times."""

    def __init__(self, kernels: Kernels) -> None:
        whiteners = _whiteners(kernels.covariances)
        with np.errstate(divide="ignore"):  # a weight may have underflowed to 0
            log_heights = (
                np.log(kernels.weights)
                + np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
                - kernels.columns / 2 * np.log(2 * np.pi)
            )
        triangles = whiteners[:, np.tri(kernels.columns, dtype=bool)]
        fields = np.column_stack([log_heights, kernels.means, triangles])
        padding = np.zeros((-len(fields) % LANES, fields.shape[1]))
        padding[:, 0] = -np.inf
        blocks = np.vstack([fields, padding]).reshape(-1, LANES, fields.shape[1])
        self._table = np.ascontiguousarray(blocks.transpose(0, 2, 1))

    def logpdf(self, points: Floats) -> Floats:
        """log Σ w·N(x; mean, covariance) at each of the (n, d) points; w is not normalised."""
        out = np.empty(len(points))
        loops.log_density(self._table, np.require(points, np.float64, ["C", "A"]), out)
        return out

    def logpdf_at(self, point: Sequence[float]) -> float:
        out = np.empty(1)
        loops.log_density(self._table, np.array(point, np.float64, ndmin=2), out)
        return out.item()


def _whiteners(covariances: Floats) -> Floats:
    """The inverse of each Cholesky factor, a row at a time.

    LAPACK refuses a kernel that is long and thin enough to round its bandwidth away; this does not.
    """
    whiteners = np.zeros(covariances.shape)
    for row in range(covariances.shape[1]):
        above, variance = whiteners[:, :row, :row], covariances[:, row, row]
        factor = np.einsum("kij,kj->ki", above, covariances[:, row, :row])
        pivot = np.maximum(variance - (factor * factor).sum(axis=1), _LEAST_PIVOT * variance)
        whiteners[:, row, :row] = -np.einsum("ki,kij->kj", factor, above)
        whiteners[:, row, row] = 1
        whiteners[:, row] /= np.sqrt(pivot)[:, None]
    return whiteners
