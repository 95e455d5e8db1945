"""Heavy tails after one simulated round at the default settings, beside the pooled rows.

Every figure is that of the worst node in the worst of a few runs. DKDE_TEST_DATA names the folder
that holds planetlab_rtt_60k.csv.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.data_folder import data_folder
from benchmarks.measuring import Row
from dkde_node._density.kernels.sets import Floats
from dkde_node._model.definition import Column
from dkde_node._simulator.data import plain_columns
from tests.support.heavy_tails import (
    LATENCIES,
    PAIRS,
    SIZES,
    PooledPairs,
    after_a_round,
    worst_errors,
)
from tests.support.round_trips import round_trips

SEEDS = 10, 11, 12  # not those that the positions were tuned on
NODES, ROWS = 8, 7500  # of a latency: in all, and on each
MOST_KL = 5e-4

Draw = Callable[[np.random.Generator, int], Floats]


def run() -> list[Row]:
    rows = [_density_row(name, draw) for name, draw in PAIRS.items()]
    for name, draw in LATENCIES.items():
        rows += _quantile_rows(name, partial(_drawn, draw), 0.01)
    if folder := data_folder():
        rows += _quantile_rows("PlanetLab", partial(_dealt, round_trips(folder)), 0.005)
    return rows


def _density_row(name: str, draw: Draw) -> Row:
    worst = 0.0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        parts = [draw(rng, rows) for rows in SIZES]
        truth, served = PooledPairs(np.vstack(parts)), after_a_round(parts, plain_columns(2), seed)
        worst = max(worst, *(truth.kl(summary.kernels) for summary in served))
    work = f"KL on {len(SIZES)} nodes, two columns: {name}"
    return Row(
        work, f"{MOST_KL:.0e}", worst / MOST_KL, figures=f"{worst:.1e}", lower_is_better=True
    )


def _drawn(draw: Draw, seed: int) -> list[Floats]:
    rng = np.random.default_rng(seed)
    return [draw(rng, ROWS) for _ in range(NODES)]


def _dealt(values: Floats, seed: int) -> list[Floats]:
    """By host in the first run, and shuffled in the others."""
    order = values if seed == SEEDS[0] else np.random.default_rng(seed).permutation(values)
    return [order[node::NODES] for node in range(NODES)]


def _quantile_rows(
    name: str, parts_of: Callable[[int], list[Floats]], most: float
) -> Iterator[Row]:
    for column in Column("ms"), Column("ms", "log"):
        errors = np.max([worst_errors(parts_of(seed), column, seed) for seed in SEEDS], axis=0)
        yield Row(
            f"worst error of p50 to p99.9 on {NODES} nodes: {name}, {column.scale}",
            f"{most:.1%}",
            errors.max() / most,
            1,
            accuracy=f"p99.9 {errors[-1]:.2%}",
            figures=f"{errors.max():.2%}",
            lower_is_better=True,
        )
