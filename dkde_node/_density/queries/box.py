"""The probability of a box under Gaussian kernels, the same each time it is asked.

It is Genz's separation of variables: each column's share is exact, given a point in the columns
before it, and those points come from a fixed low-discrepancy sequence.
"""

from collections.abc import Sequence

import numpy as np

from dkde_node._density.columns.chain import Chain
from dkde_node._density.columns.folding import Range, images, narrowed
from dkde_node._density.density import Density
from dkde_node._density.kernels.cholesky import roots
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.queries.smooth_cdf import at_most

_WORK = 1 << 22  # kernels × points × columns
_FEWEST_POINTS, _MOST_POINTS = 64, 16_384
_BLOCK_TERMS = 1 << 16
_DECIDED = 1e-10  # a kernel's chance is known this well from its columns one by one
_DRAWS = 1 << 17
_PRIMES = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47])


def box_probability(kernels: Kernels, lower: Floats, upper: Floats) -> float:
    """Σ w·P(lower ≤ x ≤ upper). Bounds may be infinite or each kernel's own; variances may be 0."""
    lower, upper = (np.broadcast_to(side, kernels.means.shape) for side in (lower, upper))
    spreads = np.sqrt(kernels.covariances.diagonal(axis1=1, axis2=2))
    shares = _between(lower - kernels.means, upper - kernels.means, spreads)[1]
    chances = shares.min(axis=1)
    surely = np.maximum(1 - (1 - shares).sum(axis=1), 0)
    open_ = np.flatnonzero(chances - surely > _DECIDED)
    if len(open_):
        count = int(np.clip(_WORK // (len(open_) * kernels.columns), _FEWEST_POINTS, _MOST_POINTS))
        for block in np.array_split(open_, 1 + len(open_) * count // _BLOCK_TERMS):
            order = np.argsort(shares[block], axis=1)  # the tightest column first errs least
            rows = block[:, None]
            covariances = kernels.covariances[
                rows[:, :, None], order[:, :, None], order[:, None, :]
            ]
            means = kernels.means[rows, order]
            chances[block] = _integral(
                covariances, lower[rows, order] - means, upper[rows, order] - means, count
            )
    return float(np.clip(kernels.weights @ chances, 0, 1))


def folded_probability(density: Density, lower: Floats, upper: Floats) -> float:
    """Likewise under a density with edges, for a box in kernel space."""
    lower = np.maximum(lower, [span.low for span in density.ranges])
    upper = np.minimum(upper, [span.high for span in density.ranges])
    if (lower >= upper).any():
        return 0.0
    if density.images is not None:
        return box_probability(density.images, lower, upper)
    places = density.even_places(_DRAWS)
    return float(((lower <= places) & (places <= upper)).all(axis=1).mean())


def wrapped_probability(
    kernels: Kernels, ranges: Sequence[Range], lower: Floats, upper: Floats
) -> float:
    """Likewise for unsmoothed kernels that lie across the seams of periodic columns."""
    lower = np.maximum(lower, [span.low for span in ranges])
    upper = np.minimum(
        upper, [np.nextafter(span.high, 0) if span.wraps else np.inf for span in ranges]
    )
    kernels = narrowed(kernels, ranges)
    if (found := images(kernels, ranges)) is not None:
        return box_probability(found, lower, upper)
    places = Chain(kernels, ranges).sample(_DRAWS, np.random.default_rng(0), stepwise=False)
    return float(((lower <= places) & (places <= upper)).all(axis=1).mean())


def _between(lower: Floats, upper: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """The chance that N(0, spread²) is below the closed interval, and that it is inside."""
    below = 1 - at_most(-lower, spreads)
    return below, np.maximum(at_most(upper, spreads) - below, 0)


def _integral(covariances: Floats, lower: Floats, upper: Floats, count: int) -> Floats:
    from scipy.special import ndtri

    kernels, columns = lower.shape
    factors = roots(covariances)
    steps = np.concatenate([[1 / count], np.sqrt(np.resize(_PRIMES, columns))])
    sequence = np.outer(steps, np.arange(count) + 0.5) % 1
    sequence[1:] = np.abs(2 * sequence[1:] - 1)  # makes the integrand periodic
    whites, chances = np.zeros((kernels, columns, count)), np.ones((kernels, count))
    for at in range(columns):
        centres = (factors[:, at, None, :at] @ whites[:, :at])[:, 0]
        spreads = factors[:, at, at, None]
        below, inside = _between(
            lower[:, at, None] - centres, upper[:, at, None] - centres, spreads
        )
        chances *= inside
        if at + 1 < columns:
            whites[:, at] = ndtri(np.clip(below + sequence[at] * inside, 1e-16, 1 - 1e-16))
    return np.asarray(chances.mean(axis=1))
