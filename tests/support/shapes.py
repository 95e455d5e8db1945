"""Seeded rows of the shapes that real columns have, and the orders and batches they arrive in."""

import numpy as np

from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column


def _cache(rng, n):
    """Quick hits beside misses that take a thousand times longer."""
    return np.where(rng.random(n) < 0.3, rng.lognormal(-2, 0.3, n), rng.lognormal(5, 0.7, n))


SHAPES = {
    "normal": lambda rng, n: rng.normal(100, 10, n),
    "exponential": lambda rng, n: rng.exponential(1, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "pareto": lambda rng, n: 1 + rng.pareto(1, n),
    "cache": _cache,
    "mostly zero": lambda rng, n: rng.lognormal(3, 1.5, n) * (rng.random(n) < 0.4),
    "timed out": lambda rng, n: np.minimum(rng.lognormal(3, 1.5, n), 1000),
    "repeated": lambda rng, n: rng.choice(rng.lognormal(0, 1, n // 10), n),
}

ORDERS = {
    "shuffled": lambda rows: rows,
    "ascending": lambda rows: rows[rows[:, 0].argsort()],
    "descending": lambda rows: rows[rows[:, 0].argsort()[::-1]],
}


def blobs(rng, n, columns):
    """Four overlapping clusters, the same for every generator."""
    centres = 3 * np.random.default_rng(1).normal(size=(4, columns))
    return centres[rng.integers(4, size=n)] + rng.normal(size=(n, columns))


def ingested(rows, batch, limit=256):
    """The kernels that a node keeps when the rows arrive `batch` at a time."""
    columns = [Column(f"x{c}") for c in range(rows.shape[1])]
    kept = None
    for start in range(0, len(rows), batch):
        arrived = Summary.of_rows(columns, rows[start : start + batch], None, limit)
        kept = arrived if kept is None else kept.followed_by(arrived, limit, "balanced", columns)
    return kept.kernels
