"""Merge kernels, the cheapest pair first, keeping weight, mean and covariance."""

import numpy as np

from dkde_node._density.kernels import Kernels, MergeCost


def reduce_kernels(kernels: Kernels, limit: int, cost: MergeCost = "balanced") -> Kernels:
    """At most `limit` kernels with the same total weight, mean and covariance."""
    if len(kernels) <= limit:
        return kernels
    w, m, c = kernels.weights.copy(), kernels.means.copy(), kernels.covariances.copy()
    spread = np.sqrt(np.diag(kernels.moments()[1]))
    spread[spread == 0] = 1
    alive = np.ones(len(w), dtype=bool)

    def costs(i: int) -> np.ndarray:
        row = (((m - m[i]) / spread) ** 2).sum(axis=1)
        if cost == "balanced":
            row = row**3 * (w * w[i] / (w + w[i]))
        row[~alive] = row[i] = np.inf
        return np.asarray(row)

    table = np.array([costs(i) for i in range(len(w))])
    for _ in range(len(w) - limit):
        i, j = divmod(int(table.argmin()), len(w))
        b, delta = w[j] / (w[i] + w[j]), m[j] - m[i]
        c[i] = (1 - b) * c[i] + b * c[j] + b * (1 - b) * np.outer(delta, delta)
        m[i] += b * delta
        w[i] += w[j]
        alive[j] = False
        table[j] = table[:, j] = np.inf
        table[i] = table[:, i] = costs(i)
    return Kernels(w[alive], m[alive], c[alive])
