"""The finest detail that a mixture can vouch for; a bandwidth below it shows only artefacts.

A plug-in rule takes all roughness for signal. Three kinds are not: the grid that a column was
rounded to, a value that a sensor is stuck at, and the spacing of the merged kernels themselves.
"""

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.definition import Column
from dkde_node._density.kernels import Floats, Kernels

# Values this close, relative to their size, differ by the rounding of a merge at most.
SAME_VALUE = 1e-14
# Gaussians 0.6 of a step wide, one on each point of a grid, ripple by 0.2%.
STEP_WIDTH = 0.6
# A constant has no spread to go by, so it is taken to be known to three digits.
CONSTANT_WIDTH = 1e-3
# In one column, smoothing by this many times the kernels' own variance hides their spacing.
SPACING_VARIANCES = 4.0


def weighted_quantile(values: Floats, weights: Floats, levels: Floats | float) -> Floats:
    """Always one of the values, so never a place in the gap before an outlier."""
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return np.asarray(values[order[np.searchsorted(reached, levels * reached[-1])]])


def without_spikes(kernels: Kernels) -> Kernels:
    """Lighten the odd value that holds a great many rows amid continuous ones.

    An idle zero or a timeout is a spike at any bandwidth, and must not set the one for the rest.
    """
    kept = np.ones(len(kernels))
    for means in kernels.means.T:
        places = _places(means)
        shares = np.bincount(places, kernels.weights) / kernels.weight
        others = np.sort(shares)[:-3]
        if len(others):
            # Where the others hold well under a tenth, they are strays and the spikes are the data.
            cap = 2 * others[-1] * max(1, 0.1 / max(others.sum(), 1e-30)) ** 3
            kept = np.minimum(kept, cap / shares[places])
    return Kernels(kernels.weights * kept, kernels.means, kernels.covariances)


def rounding_floor(kernels: Kernels, size: float, column: Column | None) -> float:
    """The least standard deviation for a one-column mixture; next to none if no value repeats."""
    means, variances = kernels.means[:, 0], kernels.covariances[:, 0, 0]
    fractions = kernels.weights / kernels.weight
    typical = abs(float(weighted_quantile(means, fractions, 0.5)))
    least = max(SAME_VALUE * typical, 1 / limits.MAX_MAGNITUDE)

    exact = variances <= (SAME_VALUE * means) ** 2
    places = _places(means[exact])
    shares = np.bincount(places, fractions[exact])
    values = means[exact][np.unique(places, return_index=True)[1]]
    repeated = (shares * size > 1.5) | (shares > 0.6)
    if not repeated.any():
        return least
    shares, steps = shares[repeated], _steps(values[repeated], means, variances)
    step = float(weighted_quantile(steps, shares, 0.5))
    if np.isinf(step):
        return max(least, CONSTANT_WIDTH * (_magnitude(typical, column) or 1))

    # The step is believed as far as repeats are the rule, and the rows are not all at one value
    # but for a few strays. Three values at equal steps are a grid, however the rows fall on them.
    belief = min(1, 2 * shares.sum()) ** 2
    if np.isclose(steps, step, rtol=0.01, atol=0).sum() < 3:
        belief *= np.clip((0.98 - shares.max()) / 0.25, 0, 1) ** 2
    if shares.max() > 0.5:
        least = max(least, CONSTANT_WIDTH * min(step, _magnitude(typical, column) or step))
    return max(least, float(STEP_WIDTH * step * belief))


def spacing_floor(kernels: Kernels) -> Floats:
    """The least H that hides the spacing of merged kernels, given in comparable units.

    With more columns each kernel spans more of the data, so hiding them would blur more than it
    mends, and the floor falls.
    """
    extents = np.trace(kernels.covariances, axis1=1, axis2=2)
    cap = 2 * weighted_quantile(extents, kernels.weights, 0.75)
    weights = kernels.weights / kernels.weight
    weights *= np.divide(cap, extents, out=np.ones(len(kernels)), where=extents > cap)
    typical = np.tensordot(weights, kernels.covariances, axes=1)
    return SPACING_VARIANCES / kernels.columns**2 * typical


def at_least(matrix: Floats, floor: Floats) -> Floats:
    """The positive definite matrix, widened in just those directions in which the floor is wider."""
    spread = np.sqrt(np.diag(matrix))
    root = np.linalg.cholesky(matrix)
    whitener = np.linalg.inv(root / spread[:, None]) / spread  # pivots must not follow the units
    ratios, axes = np.linalg.eigh(whitener @ floor @ whitener.T)
    lacking = root @ axes * np.sqrt(np.maximum(ratios - 1, 0))
    return np.asarray(matrix + lacking @ lacking.T)


def _places(values: Floats) -> NDArray[np.intp]:
    """Number the distinct values from 0 upwards, and give each entry the number of its value."""
    order = np.argsort(values)
    ranked = values[order]
    places = np.zeros(len(values), dtype=np.intp)
    places[order[1:]] = np.cumsum(np.diff(ranked) > SAME_VALUE * np.abs(ranked[1:]))
    return places


def _steps(values: Floats, means: Floats, variances: Floats) -> Floats:
    """From each value, the distance to the nearest other one; infinite if there is none.

    Rows on a grid, at offsets x from one of its points, have E[x²] ≥ step·|E[x]|, with equality if
    they lie on that point and the next. So a kernel that has merged the two still tells the step.
    """
    offsets = np.abs(means - values[:, None])
    apart = offsets > SAME_VALUE * np.abs(means)
    with np.errstate(over="ignore"):
        beyond = np.divide(variances, offsets, out=np.full_like(offsets, np.inf), where=apart)
    return np.asarray((offsets + beyond).min(axis=1))


def _magnitude(value: float, column: Column | None) -> float:
    """What counts as large for a column that stays at one value."""
    if column is None:
        return value
    if column.scale == "log":
        return 1.0  # a difference of logarithms is relative already
    if column.lower is not None and column.upper is not None:
        return column.upper - column.lower
    return column.period or value
