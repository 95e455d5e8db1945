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
    bandwidth: Floats,
    rows: float,
    ranges: Sequence[Range],
    given: Mapping[int, float],
) -> float:
    """The unsmoothed `data` stands for so many `rows`."""
    offsets = np.array(list(given.values())) - data.means[:, list(given)]
    for place, at in enumerate(given):
        if ranges[at].wraps:
            offsets[:, place] = ranges[at].nearest(offsets[:, place])
    own = data.marginal(list(given)).covariances
    reach = bandwidth[np.ix_(list(given), list(given))][None]
    shares = np.log(data.weights / data.weight)
    near = float(log_sum(shares + _log_nearness(offsets, own + reach, reach), axis=0))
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
