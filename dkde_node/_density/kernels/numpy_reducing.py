"""The numpy twins of the loops that reduce: fusing.c, placing.c and merging.c."""

from typing import NamedTuple

import numpy as np

from dkde_node._density.kernels.sets import Floats

KernelArrays = tuple[Floats, Floats, Floats]  # writable weights, means and covariances

# What kernels are placed for: a merge cost, or the balanced one for means that are logarithms.
CLOSEST, BALANCED, BALANCED_LOGS = range(3)

_LARGEST_LOG = 700.0  # whose power is still finite
KNEE = 3.0  # in spreads: nearer positions are about linear, farther ones logarithmic
_FARTHEST = 1e150  # in spreads: its square is still finite
_SMALLEST = 1e-6  # in spreads: smaller values are as good as 0
_QUARTILE_RANGE = 1.35  # of the standard normal


class Scale(NamedTuple):
    centre: float
    spread: float
    positive: bool  # the lower quartile is not below 0


def fuse_copies(kernels: KernelArrays) -> int:
    """Move the distinct kernels to the front, each with the weight of all its copies."""
    weights, means, covariances = kernels
    shapes = np.hstack([means, covariances.reshape(len(means), means.shape[1] ** 2)]) + 0.0
    firsts: dict[bytes, int] = {}
    for i, shape in enumerate(shapes):
        first = firsts.setdefault(shape.tobytes(), i)
        if first != i:
            weights[first] += weights[i]
    return _keep(kernels, list(firsts.values()))


def place(means: Floats, weights: Floats, measure: int, out: Floats) -> int:
    """The (d, k) positions of kernels: in robust units; if balanced, compressed and ranked."""
    means = np.exp(np.minimum(means, _LARGEST_LOG)) if measure == BALANCED_LOGS else means
    for values, positions in zip(means.T, out, strict=True):
        scale = scale_of(values, weights)
        positions[:] = standardised(values, scale.centre, scale.spread or 1.0)
        if measure != CLOSEST:
            distinct, levels = np.unique(values, return_inverse=True)
            masses = np.bincount(levels, weights)
            passed = masses.cumsum()
            below = np.append(0, passed[:-1]) + masses / 2
            offsets = rank_span(len(out)) * below / passed[-1]
            if len(out) == 1:
                offsets += quantile_offset(scale, distinct, below, passed[-1] - passed + masses / 2)
            if len(out) == 2 and distinct[0] >= 0:
                offsets += 0.3 * np.log(standardised(distinct, 0, scale.spread or 1.0) + 0.01)
            reach = knee_factor(len(out))
            positions[:] = reach * compressed(positions / reach) + offsets[levels]
    return len(means)


def scale_of(values: Floats, weights: Floats) -> Scale:
    """The median, and a spread from the quartiles of the weight that is not on the median."""
    order = values.argsort(kind="stable")
    values, below = values[order], weights[order].cumsum()
    centre = values[below.searchsorted(below[-1] / 2)]
    elsewhere = values != centre
    if not elsewhere.any():
        return Scale(centre, 0.0, centre >= 0)
    below = weights[order][elsewhere].cumsum()
    low, high = values[elsewhere][below.searchsorted([below[-1] * 0.25, below[-1] * 0.75])]
    low, high = min(low, centre), max(high, centre)
    return Scale(centre, (high - low) / _QUARTILE_RANGE, low >= 0)


def standardised(values: Floats, centre: Floats | float, spread: Floats | float) -> Floats:
    with np.errstate(over="ignore"):
        return np.clip((values - centre) / spread, -_FARTHEST, _FARTHEST)


def compressed(positions: Floats) -> Floats:
    return KNEE * np.arcsinh(positions / KNEE)


def knee_factor(columns: int) -> float:
    return 7.0 if columns == 2 else 1.0


def rank_span(columns: int) -> float:
    return 5.0 if columns == 1 else 1.0


def quantile_offset(scale: Scale, values: Floats, below: Floats, above: Floats) -> Floats:
    sizes = standardised(np.maximum(values, 0), 0, scale.spread or 1.0)
    odds: Floats = 1.5 * np.log(below / above)
    return odds + np.log(sizes + _SMALLEST) if scale.positive else odds


def merge_cheapest(kernels: KernelArrays, positions: Floats, limit: int, weighted: bool) -> int:
    """Merge the cheapest pair until `limit` kernels are left, and move those to the front.

    With δ between the (d, k) positions, a pair costs w₁w₂/(w₁+w₂)·‖δ‖⁶ if `weighted`, else ‖δ‖².
    Each kernel remembers its cheapest partner, and looks again when either of them has merged.
    """
    weights, count = kernels[0], len(kernels[0])
    positions = positions.copy()
    gone = np.zeros(count, dtype=bool)
    least, partners = np.empty(count), np.empty(count, dtype=np.intp)

    def look(i: int) -> None:
        costs = ((positions - positions[:, i, None]) ** 2).sum(axis=0)
        if weighted:
            costs = costs * costs * costs / (1 / weights + 1 / weights[i])
        costs[gone] = costs[i] = np.inf
        partners[i] = costs.argmin()
        least[i] = costs[partners[i]]

    for i in range(count):
        look(i)
    for _ in range(count - limit):
        i = int(least.argmin())
        heavy, light = sorted((i, int(partners[i])), key=lambda k: (-weights[k], k))
        share = _absorb(kernels, heavy, light)
        positions[:, heavy] += share * (positions[:, light] - positions[:, heavy])
        gone[light], least[light], partners[heavy] = True, np.inf, light
        for i in np.flatnonzero(((partners == heavy) | (partners == light)) & ~gone).tolist():
            look(i)
    return _keep(kernels, np.flatnonzero(~gone).tolist())


def _absorb(kernels: KernelArrays, heavy: int, light: int) -> float:
    """Centred moments, as a step from the heavier kernel: what the two share stays exact."""
    weights, means, covariances = kernels
    weights[heavy] += weights[light]
    share = float(weights[light] / weights[heavy])
    offset = means[light] - means[heavy]
    change = covariances[light] - covariances[heavy]
    covariances[heavy] += share * (change + (1 - share) * np.outer(offset, offset))
    means[heavy] += share * offset
    return share


def _keep(kernels: KernelArrays, kept: list[int]) -> int:
    for array in kernels:
        array[: len(kept)] = array[kept]
    return len(kept)
