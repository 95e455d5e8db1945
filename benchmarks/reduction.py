"""Halving a mixture, as every exchange does, beside the numpy oracle."""

import numpy as np

from benchmarks.measuring import Row, Work, growth_rows, seconds, speed_row
from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summarising import summarise_rows
from tests.support.backends import on_numpy
from tests.support.exact import PooledDensity
from tests.support.shapes import blobs


def run() -> list[Row]:
    rows = blobs(np.random.default_rng(0), 100_000, 2)
    kernels, truth = summarise_rows(rows, None, 256), PooledDensity(rows)

    def halve() -> Kernels:
        return reduce_kernels(kernels, 128)

    ours_s, ours_kl = seconds(halve), truth.kl(halve())
    with on_numpy():
        oracle_s, oracle_kl = seconds(halve), truth.kl(halve())
    accuracy = f"KL {ours_kl:.1e} against {oracle_kl:.1e}"
    return [
        speed_row("reduce 256 to 128 kernels, 2-D", "numpy oracle", ours_s, oracle_s, 30, accuracy),
        *growth_rows(
            "reduce 256,000 to 128 kernels",
            _reduce(256_000, 128),
            "25,600 to 128",
            _reduce(25_600, 128),
        ),
        *growth_rows(
            "reduce 2,560 to 1,280 kernels (100 times the pairs)",
            _reduce(2_560, 1_280),
            "256 to 128",
            _reduce(256, 128),
            job=100,
        ),
    ]


def _reduce(count: int, limit: int) -> Work:
    kernels = Kernels.at_rows(blobs(np.random.default_rng(0), count, 2))
    return lambda: reduce_kernels(kernels, limit)
