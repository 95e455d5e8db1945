"""About how many rows an answer rests on, when some columns have given values.

A condition weighs each row by its nearness K, which is 1 at the given values and falls off with
the bandwidth. Such weights are worth (ΣK)²/ΣK² rows, by Kish's rule. That stays large where many
rows are all equally far, as beside a code that no row has, so ΣK caps it.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from dkde_node._density.columns.chain import log_sum
from dkde_node._density.columns.folding import Range
from dkde_node._density.kernels.cholesky import roots
from dkde_node._density.kernels.sets import Floats, Kernels

FEWEST_ROWS = 10  # an answer that rests on fewer carries a warning


def support_at(
    data: Kernels,
    smoothed: Kernels,
    rows: float,
    ranges: Sequence[Range],
    given: Mapping[int, float],
) -> float:
    """`smoothed` holds the same kernels as `data`, which stand for so many `rows`."""
    offsets = np.column_stack(
        [
            ranges[at].nearest(own) if ranges[at].wraps else own
            for at, own in ((at, place - data.means[:, at]) for at, place in given.items())
        ]
    )
    wide, own = (kernels.marginal(list(given)).covariances for kernels in (smoothed, data))
    reach = wide - own
    shares = np.log(data.weights / data.weight)
    near = float(log_sum(shares + _log_nearness(offsets, wide, reach), axis=0))
    squared = float(log_sum(shares + _log_nearness(offsets, own + reach / 2, reach / 2), axis=0))
    if not math.isfinite(near + squared):
        return 0.0
    even = len(given) / 2 * math.log(2)  # the rule gives this much over ΣK where rows lie evenly
    return rows * math.exp(min(2 * near - squared, near + even, 0))


def _log_nearness(offsets: Floats, wide: Floats, reach: Floats) -> Floats:
    """The log of K's mean over each kernel's rows. `wide` is their covariance plus K's `reach`."""
    root = roots(wide)
    spreads, whites = root.diagonal(axis1=1, axis2=2), np.zeros(offsets.shape)
    with np.errstate(all="ignore"):
        for at in range(offsets.shape[1]):
            whites[:, at] = (offsets[:, at] - (root[:, at] * whites).sum(axis=1)) / spreads[:, at]
        logs = np.log(roots(reach).diagonal(axis1=1, axis2=2) / spreads) - whites**2 / 2
    return np.asarray(np.fmax(logs.sum(axis=1), -np.inf))
