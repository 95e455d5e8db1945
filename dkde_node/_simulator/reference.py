"""The kernel density estimate of the pooled rows, and how far a node's kernels are from it.

One bandwidth, chosen from the pooled rows, smooths both sides, so the divergence measures gossip
and reduction alone. It is integrated by importance sampling, at the same points for every node.
"""

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.bandwidth import choose_bandwidth
from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import BandwidthRule
from dkde_node._simulator.data import Dataset, plain_columns

_POINTS = 1000  # drawn at each of the two widths
_WIDER = 2.0  # the second width, in bandwidths: it reaches the tails, where divergence gathers
_BLOCK_ROWS = 20_000
_LARGE = 0.5  # a divergence that the plain estimator measures to a few percent


class Reference:
    def __init__(
        self,
        rows: Dataset,
        rule: BandwidthRule | float | tuple[float, ...] = "auto",
        random_seed: int = 0,
    ) -> None:
        self.rows = rows
        whole = Summary.of_rows(
            plain_columns(rows.columns), rows.values, rows.weights, limits.MAX_KERNELS
        )
        self.bandwidth = choose_bandwidth(whole.kernels, whole.effective_size, rule).matrix
        rng = np.random.default_rng(random_seed)
        self._points = np.vstack([self._draw(1, rng), self._draw(_WIDER, rng)])
        self._log_p = self.logpdf(self._points)
        log_wider = self.logpdf(self._points, _WIDER)
        self._importance = 2 * np.exp(self._log_p - np.logaddexp(self._log_p, log_wider))

    def logpdf(self, points: Floats, widths: float = 1) -> Floats:
        total = np.full(len(points), -np.inf)
        for start in range(0, len(self.rows), _BLOCK_ROWS):
            block = self.rows[start : start + _BLOCK_ROWS]
            kernels = Kernels.at_rows(block.values, block.weights)
            part = Evaluator(kernels.widened(self.bandwidth * widths**2)).logpdf(points)
            total = np.logaddexp(total, part)
        return np.asarray(total - np.log(self.rows.weights.sum()))

    def smoothed(self, kernels: Kernels) -> Evaluator:
        """The density that a node holding these kernels serves."""
        return Evaluator(kernels.scaled(1 / kernels.weight).widened(self.bandwidth))

    def kl(self, kernels: Kernels) -> float:
        """KL(p ‖ q) in nats, with p the pooled estimate and q the smoothed kernels."""
        log_ratio = self.smoothed(kernels).logpdf(self._points) - self._log_p
        log_ratio = np.maximum(log_ratio, -limits.MAX_MAGNITUDE)  # so that its square is finite
        plain = -float(np.mean(self._importance * log_ratio))
        if plain > _LARGE:
            return plain
        # q/p − 1 averages to 0 under p. Adding it cancels the noise that would drown a small value.
        excess = np.exp(np.log(self._importance) + log_ratio) - self._importance
        return max(plain + float(excess.mean()), 0.0)

    def _draw(self, widths: float, rng: np.random.Generator) -> Floats:
        """Evenly through the rows in sorted order, which is steadier than independent draws."""
        values, weights = self.rows.values, self.rows.weights
        order = np.argsort(values[:, 0])
        steps = (np.arange(_POINTS) + rng.random()) / _POINTS
        chosen = order[np.searchsorted(np.cumsum(weights[order]) / weights.sum(), steps)]
        noise = rng.standard_normal((_POINTS, self.rows.columns))
        return np.asarray(values[chosen] + widths * noise @ np.linalg.cholesky(self.bandwidth).T)
