"""Summarising a million rows, beside a batch update of DataSketches' t-digest."""

import numpy as np
from datasketches import tdigest_double

from benchmarks.measuring import Row, Work, growth_rows, seconds, speed_row
from dkde_node import Mixture
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.kernels.summarising import summarise_rows
from tests.support.exact import PooledDensity, quantile_errors
from tests.support.shapes import ORDERS, SHAPES, blobs, ingested

ROWS, KERNELS = 1_000_000, 256
Q = [0.5, 0.9, 0.99, 0.999]


def run() -> list[Row]:
    rng = np.random.default_rng(0)
    values, pairs = SHAPES["lognormal"](rng, ROWS), blobs(rng, 10 * ROWS, 2)
    columns = {"heavy-tailed": values, "sorted": np.sort(values)}
    columns["repeated"] = SHAPES["repeated"](rng, ROWS)
    large, small = _summarise(pairs), _summarise(pairs[:ROWS])
    return [
        *(_one_column(name, column) for name, column in columns.items()),
        *_two_columns(pairs[:ROWS], seconds(lambda: _digest(values))),
        *growth_rows("summarise 10,000,000 rows, 2-D", large, "1,000,000 rows", small),
    ]


def _summarise(rows: Floats) -> Work:
    return lambda: summarise_rows(rows, None, KERNELS)


def _digest(values: Floats) -> tdigest_double:
    digest = tdigest_double(100)
    digest.update(values)
    return digest


def _one_column(name: str, values: Floats) -> Row:
    digest = _digest(values)
    ours = quantile_errors(Mixture.from_samples(values, KERNELS).quantile(Q), values, Q).max()
    theirs = quantile_errors([digest.get_quantile(q) for q in Q], values, Q).max()
    return speed_row(
        f"summarise 1,000,000 {name} rows to 256 kernels, 1-D",
        "t-digest (k = 100)",
        seconds(_summarise(values[:, None])),
        seconds(lambda: _digest(values)),
        1,
        f"worst of p50 to p99.9: {ours:.2%} against {theirs:.2%}",
    )


def _two_columns(rows: Floats, digest_s: float) -> list[Row]:
    truth = PooledDensity(rows)
    greedy = truth.kl(ingested(rows, batch=KERNELS))  # batches this small are never cut into cells
    shuffled, ascending = (
        truth.kl(summarise_rows(ORDERS[order](rows), None, KERNELS))
        for order in ("shuffled", "ascending")
    )
    work = "summarise 1,000,000 rows to 256 kernels, 2-D"
    ours_s = seconds(_summarise(rows))
    return [
        speed_row(work, "t-digest, 1-D", ours_s, digest_s, 0.25, f"KL {shuffled:.1e}"),
        *(
            Row(
                f"KL of that summary, {order} rows",
                "greedy merging of shuffled rows",
                kl / greedy,
                target=2,
                figures=f"{kl:.1e} against {greedy:.1e}",
                lower_is_better=True,
            )
            for order, kl in (("shuffled", shuffled), ("sorted", ascending))
        ),
    ]
