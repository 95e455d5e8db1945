"""Sparse models: a node's beside plain merging, and `sparse_kde` beside the Parzen estimate."""

import tracemalloc
from functools import partial

import numpy as np
from scipy.stats import gaussian_kde

from benchmarks.measuring import Row, duration, seconds, speed_row
from dkde_node import sparse_kde
from dkde_node._density.bandwidth.choosing import choose_bandwidth
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.sparse.of_mixture import candidate_models, sparse_model
from dkde_node._experiments.sparse_truths import ONE_COLUMN, SIX_COLUMNS, TWO_COLUMNS
from tests.support.gossiped import gossiped

_SIZE = 8
_ROWS = 5000
_MANY_ROWS = 100_000


def run() -> list[Row]:
    rng = np.random.default_rng(0)
    shapes = {
        "sparse-1d": ONE_COLUMN.draw(rng, _ROWS),
        "sparse-2d": TWO_COLUMNS.draw(rng, _ROWS),
        "sparse-6d": SIX_COLUMNS.draw(rng, _ROWS),
        "log-normal 2-D": rng.lognormal(0, 0.7, (_ROWS, 2)),
    }
    return [*(_beside_merging(name, rows) for name, rows in shapes.items()), _beside_parzen(rng)]


def _beside_merging(name: str, rows: Floats) -> Row:
    kernels = gossiped(rows)[0]
    arguments = kernels, choose_bandwidth(kernels, len(rows)).matrix, _SIZE
    distances = {model.method: model.distance for model in candidate_models(*arguments)}
    return Row(
        f"Hellinger distance of {_SIZE} kernels from {len(kernels)}, {name}",
        "plain merging",
        sparse_model(*arguments).distance / distances["merged"],
        accuracy=", ".join(f"{method} {distance:.3f}" for method, distance in distances.items()),
        figures=f"built in {duration(seconds(partial(sparse_model, *arguments)))}",
        lower_is_better=True,
    )


def _beside_parzen(rng: np.random.Generator) -> Row:
    rows, points = TWO_COLUMNS.draw(rng, _MANY_ROWS), TWO_COLUMNS.draw(rng, 1000)
    fit_s = seconds(partial(sparse_kde, rows))
    tracemalloc.start()
    model = sparse_kde(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    ours, theirs = partial(model.pdf, points), partial(gaussian_kde(rows.T), points.T)
    truth = np.exp(TWO_COLUMNS.logpdf(points))
    our_l1, their_l1 = (np.abs(pdf() - truth).mean() for pdf in (ours, theirs))
    return speed_row(
        f"Density at 1,000 points from {_MANY_ROWS:,} rows in 2-D, by sparse_kde",
        "scipy gaussian_kde",
        seconds(ours),
        seconds(theirs),
        None,
        f"L1 {our_l1:.2e} against {their_l1:.2e}; {len(model)} kernels chosen and fitted in "
        f"{duration(fit_s)} and {peak / 1e6:.0f} MB",
    )
