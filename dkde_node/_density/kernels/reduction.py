"""Merge kernels, the cheapest pair first, keeping weight, mean and covariance.

Copies of one kernel are fused first, which loses nothing. The rest get positions that do not depend
on the columns' units, and the cost of a pair comes from those. docs/reduction.md gives the reasons.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from dkde_node._density.columns.seams import rolled_back, turns, unrolled
from dkde_node._density.kernels.backend import loops
from dkde_node._density.kernels.numpy_reducing import BALANCED, BALANCED_LOGS, CLOSEST
from dkde_node._density.kernels.sets import Floats, Kernels, MergeCost
from dkde_node._density.kernels.strata import strata_of
from dkde_node._model.definition import Column

_LEAST_GROUP = 1024  # kernels
_SEAM_GAP = 10.0  # in positions, between the two sides of a periodic column's 0
_RARE_CODES = 1 / 6  # widens their rows, so that each code gets about as many kernels
_STRATUM_GAP = 1e5  # likewise; it outweighs any difference in weight


def reduce_kernels(
    kernels: Kernels,
    limit: int,
    cost: MergeCost = "balanced",
    columns: Sequence[Column] = (),
    emphasis: Floats | None = None,
) -> Kernels:
    """At most `limit` distinct kernels with the same total weight, mean and covariance.

    `emphasis` multiplies the distances in each column.

    Merging k kernels compares about k² pairs. Far more than `limit` are therefore thinned in
    groups first, which makes the time proportional to k · limit.
    """
    size = max(_LEAST_GROUP, 4 * limit)
    merged = partial(_merged, cost=cost, columns=columns, emphasis=emphasis)
    while len(kernels) > 3 * size:
        kernels = Kernels.union([merged(part, size // 4) for part in _groups(kernels, size)])
    return merged(kernels, limit)


def reduce_across_seams(
    kernels: Kernels, limit: int, columns: Sequence[Column], cost: MergeCost = "balanced"
) -> Kernels:
    """Likewise, but 359° and 1° are neighbours, and the moments kept are the unrolled circle's."""
    flat = unrolled(kernels, columns)
    return rolled_back(reduce_kernels(flat, limit, cost), flat, kernels, columns)


def measure_of(cost: MergeCost, columns: Sequence[Column]) -> int:
    """A lone log column is placed by its own values, in which its quantiles are judged."""
    if cost != "balanced":
        return CLOSEST
    return BALANCED_LOGS if len(columns) == 1 and columns[0].scale == "log" else BALANCED


def _groups(kernels: Kernels, size: int) -> Iterator[Kernels]:
    for start in range(0, len(kernels), size):
        group = slice(start, start + size)
        yield Kernels(kernels.weights[group], kernels.means[group], kernels.covariances[group])


def _merged(
    kernels: Kernels,
    limit: int,
    cost: MergeCost,
    columns: Sequence[Column],
    emphasis: Floats | None,
) -> Kernels:
    if kernels.columns > 1:  # one of no weight would leave a trace of variance on an exact value
        kernels = kernels.without_blanks()
    weights = np.array(kernels.weights, dtype=np.float64)
    means = np.array(kernels.means, dtype=np.float64, order="C")
    covariances = np.array(kernels.covariances, dtype=np.float64, order="C")
    count = loops.fuse_copies((weights, means, covariances))
    if count > limit:
        measure, balanced = measure_of(cost, columns), cost == "balanced"
        weights, means, covariances = weights[:count], means[:count], covariances[:count]
        positions, turned = np.empty((kernels.columns, count)), turns(means, weights, columns)
        loops.place(means if turned is None else means + turned, weights, measure, positions)
        if turned is not None:
            positions += _SEAM_GAP * np.sign(turned.T)
        if emphasis is not None:
            positions *= emphasis[:, None]
        if (
            balanced
            and (strata := strata_of(Kernels(weights, means, covariances), limit)) is not None
        ):
            positions *= strata.rarities(weights) ** _RARE_CODES
            positions[0] += _STRATUM_GAP * strata.places
        count = loops.merge_cheapest((weights, means, covariances), positions, limit, balanced)
    if count == len(kernels):
        return kernels
    # Copies, so that a result that is kept does not hold on to the larger arrays.
    return Kernels(weights[:count].copy(), means[:count].copy(), covariances[:count].copy())
