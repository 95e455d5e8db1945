"""A few kernels that stand for a gossiped mixture, by whichever of two methods comes closer.

Selection is the sparse estimate of Chen, Hong and Harris, with the mixture's centres as its rows
and the smoothed mixture as its target; its kernels share one shape. Merging gives each kernel a
shape of its own, and is then polished by EM. Both are judged by their Hellinger distance from the
full estimate, on seeded draws, so the same mixture always gives the same answer.
"""

from dataclasses import dataclass

import numpy as np

from dkde_node._density.evaluation import Evaluator
from dkde_node._density.kernels import Floats, Kernels
from dkde_node._density.reduction import reduce_kernels
from dkde_node._density.sparse.d_optimal import select_d_optimal
from dkde_node._density.sparse.mnqp import weigh
from dkde_node._density.sparse.regression import Regression

_DRAWS = 1024  # from each side of a distance
_POLISH_STEPS = 10
_SHAPE_FACTORS = (0.3, 0.6, 1.0)  # of the merged kernels' mean covariance, tried by selection


@dataclass(frozen=True, slots=True)
class SparseModel:
    kernels: Kernels  # smoothed: positive definite, with weights that sum to 1
    distance: float  # Hellinger, 0 to 1, from the full smoothed estimate
    method: str  # "full" if it was small enough already, else "merged" or "d-optimal"


def sparse_model(kernels: Kernels, bandwidth: Floats, size: int) -> SparseModel:
    """At most `size` kernels close to the unsmoothed `kernels` widened by `bandwidth`."""
    if len(kernels) <= size:
        return SparseModel(kernels.scaled(1 / kernels.weight).widened(bandwidth), 0.0, "full")
    return min(candidate_models(kernels, bandwidth, size), key=lambda model: model.distance)


def candidate_models(kernels: Kernels, bandwidth: Floats, size: int) -> list[SparseModel]:
    """Plain merging, polished merging, and the best selection."""
    kernels = kernels.scaled(1 / kernels.weight)
    full = kernels.widened(bandwidth)
    judge = _Judge(full)
    merged = reduce_kernels(kernels, size)
    within = np.tensordot(merged.weights, merged.covariances, axes=1)
    log_density = judge.full.logpdf(full.means)
    selections = [
        _select(full, log_density, bandwidth + factor * within, size) for factor in _SHAPE_FACTORS
    ]
    plain = merged.widened(bandwidth)
    return [
        SparseModel(model, judge.distance(model), method)
        for model, method in (
            (plain, "merged"),
            (_polish(full, plain), "merged"),
            (max(selections, key=judge.overlap), "d-optimal"),
        )
    ]


def _select(full: Kernels, log_density: Floats, shape: Floats, size: int) -> Kernels:
    factor = np.linalg.cholesky(shape)
    sites = (full.means - full.means[full.weights.argmax()]) @ np.linalg.inv(factor).T
    problem = Regression.at_sites(sites, full.weights, log_density + np.log(np.diag(factor)).sum())
    chosen = select_d_optimal(problem.design, size)
    weights = weigh(problem.design[:, chosen], problem.target)
    return Kernels.at_rows(full.means[chosen][weights > 0], weights[weights > 0]).widened(shape)


def _polish(full: Kernels, model: Kernels) -> Kernels:
    """EM in which the data are whole kernels, shared out by their expected log density.

    It needs no draws, keeps the mean and covariance, and leaves no kernel under the bandwidth.
    """
    flat = full.covariances.reshape(len(full), -1)
    for _ in range(_POLISH_STEPS):
        factors = np.linalg.cholesky(model.covariances)
        whiteners = np.linalg.inv(factors)
        offsets = full.means - model.means[:, None]  # (model, full, columns)
        white = offsets @ whiteners.mT
        spreads = (whiteners.mT @ whiteners).reshape(len(model), -1) @ flat.T
        heights = np.log(model.weights) - np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        scores = heights[:, None] - (np.einsum("mfc,mfc->mf", white, white) + spreads) / 2
        shares = np.exp(np.maximum(scores - scores.max(axis=0), -200))
        shares[shares < 1e-30] = 0  # a trace of a wild reading would still stretch a covariance
        shares *= full.weights / shares.sum(axis=0)
        shares = shares[shares.sum(axis=1) > 0]
        weights = shares.sum(axis=1)
        shares /= weights[:, None]
        anchors = full.means[shares.argmax(axis=1)]  # centred sums keep the spread of epoch times
        offsets = full.means - anchors[:, None]
        shifts = shares[:, None] @ offsets
        offsets -= shifts
        between = (offsets * shares[:, :, None]).mT @ offsets
        covariances = (shares @ flat).reshape(between.shape) + between
        model = Kernels(weights, anchors + shifts[:, 0], (covariances + covariances.mT) / 2)
    return model


class _Judge:
    """Compares models with the full estimate p, using the same random numbers for each."""

    def __init__(self, full: Kernels) -> None:
        self.full = Evaluator(full)
        self._noise = np.random.default_rng(0).standard_normal((_DRAWS, full.columns, 1))
        self._draws = self._draw(full)
        self._log_density = self.full.logpdf(self._draws)

    def overlap(self, model: Kernels) -> float:
        """∫√(pq) from p's draws alone: rough, but it spares an evaluation of p."""
        gaps = Evaluator(model).logpdf(self._draws) - self._log_density
        return float(np.exp(np.minimum(gaps / 2, 10)).mean())

    def distance(self, model: Kernels) -> float:
        """H² is the mean of (√p − √q)²/(p + q), which lies in [0, 1], over draws from both."""
        own = self._draw(model)
        log_p = np.concatenate([self._log_density, self.full.logpdf(own)])
        log_q = Evaluator(model).logpdf(np.concatenate([self._draws, own]))
        root_ratio = np.exp(-np.abs(log_p - log_q) / 2)
        return float(np.sqrt(np.mean((1 - root_ratio) ** 2 / (1 + root_ratio**2))))

    def _draw(self, kernels: Kernels) -> Floats:
        """Each kernel gets its share of the draws, to within one."""
        steps = (np.arange(_DRAWS) + 0.5) / _DRAWS * kernels.weight
        picks = np.searchsorted(np.cumsum(kernels.weights), steps)
        factors = np.linalg.cholesky(kernels.covariances)[picks]
        return np.asarray(kernels.means[picks] + (factors @ self._noise)[:, :, 0])
