"""`python -m benchmarks.tail_constants`: fit the two constants of the tail score's correction.

A score is calibrated if a threshold t flags the share t of fresh rows. The miss of a pair of
constants is the root mean square of log(share / t), over several thresholds and data sets, shown as
a factor. A grid of pairs is tried on one draw of each data set. The best pair is then compared on
new draws with the pair in `dkde_node/_density/queries/tail.py`, and with no correction at all.
"""

from dataclasses import dataclass
from itertools import product
from unittest.mock import patch

import click
import numpy as np

from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries import tail
from dkde_node._density.queries.kde import Kde
from dkde_node._model.definition import Column

Pair = tuple[float, float]

THRESHOLDS = np.array([0.003, 0.01, 0.03, 0.1])
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "Student": lambda rng, size: rng.standard_t(4, size),
    "log-normal": lambda rng, size: rng.lognormal(0, 0.7, size),
}
FRESH_ROWS = 20_000
NODES, MESSAGE_KERNELS, STORED_KERNELS = 8, 128, 256  # the last two are a node's defaults


@dataclass(frozen=True)
class Trial:
    """An estimate, and its log density at fresh rows from the same source."""

    kde: Kde
    fresh: np.ndarray

    @classmethod
    def of(cls, shape: str, width: int, rows: int, seed: int) -> "Trial":
        rng = np.random.default_rng([seed, list(SHAPES).index(shape), width, rows])
        columns = [Column(f"x{at}") for at in range(width)]
        parts = [
            Summary.of_rows(columns, part, None, STORED_KERNELS).reduced(MESSAGE_KERNELS)
            for part in np.array_split(SHAPES[shape](rng, (rows, width)), NODES)
        ]
        while len(parts) > 1:  # in pairs, as gossip joins them
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [Summary.union(pair).reduced(STORED_KERNELS) for pair in pairs]
        kde = Kde(parts[0], columns, "auto")
        return cls(kde, kde.density.logpdf(SHAPES[shape](rng, (FRESH_ROWS, width))))

    def misses(self, pair: Pair) -> np.ndarray:
        """log(share / threshold), for each threshold."""
        kde = self.kde
        with patch.multiple(tail, _LEAN=pair[0], _SWELL=pair[1]):
            scorer = tail.Tail.of_data(
                kde.density, kde.data, kde.summary.effective_size, kde.bandwidth.matrix
            )
        flagged = (scorer.score(self.fresh)[:, None] < THRESHOLDS).sum(axis=0)
        return np.log(np.maximum(flagged, 0.5) / FRESH_ROWS / THRESHOLDS)


def misses(pairs: list[Pair], sets: list[tuple[str, int, int]], seeds: range) -> np.ndarray:
    """By pair, trial and threshold."""
    trials = (Trial.of(*data, seed) for seed in seeds for data in sets)
    return np.stack([[trial.misses(pair) for pair in pairs] for trial in trials], axis=1)


def factor(logs: np.ndarray) -> float:
    return float(np.exp(np.sqrt(np.mean(logs**2))))


def _numbers(flag: str, kind: type, default: str, text: str):
    def parse(value: str) -> list:
        return [kind(part) for part in value.split(",")]

    return click.option(
        flag, type=parse, metavar="A,B", default=default, show_default=True, help=text
    )


@click.command(help=__doc__.partition("\n\n")[2])
@_numbers("--lean", float, "0,0.35,0.7,1.05", "Values of _LEAN to try.")
@_numbers("--swell", float, "0,0.4,0.8,1.6", "Values of _SWELL to try.")
@_numbers("--columns", int, "3,4,8,16", "Widths of the data sets.")
@_numbers("--rows", int, "3000,30000", "Sizes of the data sets.")
@click.option("--draws", type=click.IntRange(1), default=2, help="New draws of each data set.")
def main(lean, swell, columns, rows, draws) -> None:
    sets, grid = list(product(SHAPES, columns, rows)), list(product(lean, swell))
    fits = dict(zip(grid, map(factor, misses(grid, sets, range(1))), strict=True))
    click.echo(f"Miss on {len(sets)} data sets; _LEAN down, _SWELL across")
    click.echo(" " * 6 + "".join(f"{value:7g}" for value in swell))
    for down in lean:
        click.echo(f"{down:6g}" + "".join(f"{fits[down, across]:7.3f}" for across in swell))

    pairs = {
        "fitted": min(grid, key=fits.__getitem__),
        "in use": (tail._LEAN, tail._SWELL),
        "none": (0.0, 0.0),
    }
    checks = misses(list(pairs.values()), sets, range(1, 1 + draws))
    click.echo(f"\nOn {checks.shape[1]} new draws")
    for (name, pair), logs in zip(pairs.items(), checks, strict=True):
        shares = np.exp(logs[:, THRESHOLDS == 0.01]) / 100
        click.echo(
            f"{name:7}{pair[0]:5g}{pair[1]:5g}  miss {factor(logs):.3f}; "
            f"a threshold of 0.01 flags {shares.min():.2%} to {shares.max():.2%}"
        )
    gains = (checks[1] ** 2 - checks[0] ** 2).mean(axis=1)
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    click.echo(
        f"The fitted pair lowers the mean squared log by {gains.mean():.4f} "
        f"(standard error {error:.4f})."
    )


if __name__ == "__main__":
    main()
