"""A few kernels that stand for a gossiped mixture, by whichever of two methods comes closer.

Selection is the sparse estimate of Chen, Hong and Harris, with the mixture's centres as its rows
and the smoothed mixture as its target; its kernels share one shape. Merging gives each kernel a
shape of its own, and EM may then improve it. All are judged by their Hellinger distance from the
full estimate, on seeded draws, so the same mixture always gives the same answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from dkde_node._density.columns.seams import rolled_back, unrolled
from dkde_node._density.kernels.cholesky import roots
from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.sparse.d_optimal import d_optimal_order
from dkde_node._density.sparse.em import em_step
from dkde_node._density.sparse.mnqp import weigh
from dkde_node._density.sparse.regression import Regression
from dkde_node._model.definition import Column

_DRAWS = 1024  # from each side of a distance
_POLISH_DRAWS = 2048
_POLISH_STEPS = 15
_MOST_POLISHED = 48  # kernels × columns, which bounds EM's time
_MOST_SELECTED = 32  # kernels; with more, selection is slow and merging is far ahead
_SHAPE_SHARES = (0.0, 0.4, 1.0)  # selection's shapes, from the bandwidth to the mean merged kernel


@dataclass(frozen=True, slots=True)
class SparseModel:
    kernels: Kernels  # smoothed: positive definite, with weights that sum to 1
    distance: float  # Hellinger, 0 to 1, from the full smoothed estimate
    method: str  # "full" if it was small enough already, else "merged", "merged+em" or "d-optimal"


def sparse_model(
    kernels: Kernels, bandwidth: Floats, size: int, columns: Sequence[Column] = ()
) -> SparseModel:
    """At most `size` kernels close to the unsmoothed `kernels` widened by `bandwidth`."""
    if len(kernels) <= size:
        return SparseModel(kernels.scaled(1 / kernels.weight).widened(bandwidth), 0.0, "full")
    flat = unrolled(kernels, columns)
    best = min(candidate_models(flat, bandwidth, size), key=lambda model: model.distance)
    return replace(best, kernels=rolled_back(best.kernels, flat, kernels, columns))


def candidate_models(kernels: Kernels, bandwidth: Floats, size: int) -> list[SparseModel]:
    """One model from each method that applies."""
    kernels = kernels.scaled(1 / kernels.weight)
    full = kernels.widened(bandwidth)
    judge = _Judge(full)
    merged = _definite(reduce_kernels(kernels, size).widened(bandwidth))
    models = [judge.measured(merged, "merged")]
    if size <= _MOST_SELECTED:
        within = np.tensordot(merged.weights, merged.covariances, axes=1)
        log_density = judge.full.logpdf(full.means)
        shapes = [share * within + (1 - share) * bandwidth for share in _SHAPE_SHARES]
        selections = [_select(full, log_density, shape, size) for shape in shapes]
        models.append(judge.measured(max(selections, key=judge.overlap), "d-optimal"))
    if _is_worth_polishing(models[0]):
        models.append(judge.measured(_polish(merged, kernels, bandwidth), "merged+em"))
    return models


def _select(full: Kernels, log_density: Floats, shape: Floats, size: int) -> Kernels:
    factor = np.linalg.cholesky(shape)
    sites = (full.means - full.means[full.weights.argmax()]) @ np.linalg.inv(factor).T
    problem = Regression.at_sites(sites, full.weights, log_density + np.log(np.diag(factor)).sum())
    chosen = list(islice(d_optimal_order(problem.design), size))
    weights = weigh(problem.design[:, chosen], problem.target)
    return Kernels.at_rows(full.means[chosen][weights > 0], weights[weights > 0]).widened(shape)


def _is_worth_polishing(model: SparseModel) -> bool:
    """A fit of p parameters to n draws is √(p/8n) away from their source, by chance alone."""
    size, columns = len(model.kernels), model.kernels.columns
    parameters = size * (columns + 1) * (columns + 2) / 2
    return size * columns <= _MOST_POLISHED and parameters < 8 * _POLISH_DRAWS * model.distance**2


def _polish(model: Kernels, kernels: Kernels, bandwidth: Floats) -> Kernels:
    """EM on draws from the estimate. A tenth of the bandwidth is held back to be EM's floor."""
    noise = np.random.default_rng(1).standard_normal((_POLISH_DRAWS, kernels.columns))
    draws = _draw(kernels.widened(0.9 * bandwidth), noise)
    for _ in range(_POLISH_STEPS):
        model = em_step(model, draws, 0.1 * bandwidth)
    return model


def _definite(kernels: Kernels) -> Kernels:
    """A kernel that took in a wild reading is so long and thin that rounding eats its bandwidth."""
    lift = 1 + 1e-12 * np.eye(kernels.columns)
    return Kernels(kernels.weights, kernels.means, kernels.covariances * lift)


def _draw(kernels: Kernels, noise: Floats) -> Floats:
    """One draw for each row of standard normal noise. Each kernel gets its share, to within one."""
    steps = (np.arange(len(noise)) + 0.5) / len(noise) * kernels.weight
    picks = np.searchsorted(np.cumsum(kernels.weights), steps)
    factors = roots(kernels.covariances)[picks]
    return np.asarray(kernels.means[picks] + (factors @ noise[:, :, None])[:, :, 0])


class _Judge:
    """Compares models with the full estimate p, using the same random numbers for each."""

    def __init__(self, full: Kernels) -> None:
        self.full = Evaluator(full)
        self._noise = np.random.default_rng(0).standard_normal((_DRAWS, full.columns))
        self._draws = _draw(full, self._noise)
        self._log_density = self.full.logpdf(self._draws)

    def overlap(self, model: Kernels) -> float:
        """∫√(pq) from p's draws alone: rough, but it spares an evaluation of p."""
        gaps = Evaluator(model).logpdf(self._draws) - self._log_density
        return float(np.exp(np.minimum(gaps / 2, 10)).mean())

    def measured(self, model: Kernels, method: str) -> SparseModel:
        """H² is the mean of (√p − √q)²/(p + q), which lies in [0, 1], over draws from both."""
        own = _draw(model, self._noise)
        log_p = np.concatenate([self._log_density, self.full.logpdf(own)])
        log_q = Evaluator(model).logpdf(np.concatenate([self._draws, own]))
        root_ratio = np.exp(-np.abs(log_p - log_q) / 2)
        square = np.mean((1 - root_ratio) ** 2 / (1 + root_ratio**2))
        return SparseModel(model, float(np.sqrt(square)), method)
