"""The log density of a set of kernels."""

import numpy as np

from dkde_node._density.kernels import Floats, Kernels


class Evaluator:
    """Kernels with positive definite covariances, factorised once and evaluated many times."""

    def __init__(self, kernels: Kernels) -> None:
        factors = np.linalg.cholesky(kernels.covariances)
        self._means = kernels.means
        self._whiteners = np.linalg.inv(factors)
        self._log_heights = (
            np.log(kernels.weights)
            - np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
            - kernels.columns / 2 * np.log(2 * np.pi)
        )

    def logpdf(self, points: Floats) -> Floats:
        """log Σ w·N(x; mean, covariance) at each of the (n, d) points; w is not normalised."""
        total = np.full(len(points), -np.inf)
        for mean, whitener, height in zip(
            self._means, self._whiteners, self._log_heights, strict=True
        ):
            total = np.logaddexp(
                total, height - (((points - mean) @ whitener.T) ** 2).sum(axis=1) / 2
            )
        return total
