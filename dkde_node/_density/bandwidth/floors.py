"""The finest detail that a mixture can vouch for; a bandwidth below it shows only artefacts.

A plug-in rule takes all roughness for signal. Two kinds are not: the grid that a column was
rounded to, and the spacing of the merged kernels themselves.
"""

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.bandwidth.values import SAME_VALUE, places_of, weighted_quantile
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._model.definition import Column

# Gaussians 0.6 of a step wide, one on each point of a grid, ripple by under 0.2%.
STEP_WIDTH = 0.6
# States, such as off and on, are no grid. At this share of their distance they stay apart.
STATE_WIDTH = 0.1
# A constant has no spread to go by, so it is taken to be known to three digits.
CONSTANT_WIDTH = 1e-3
# In one column, smoothing by this many times the kernels' own variance leaves a ripple of 3%.
SPACING_VARIANCES = 1.5
# A handful of kernels is a model, not a ripple, so that floor stops at this share of the variance.
MOST_SPACING = 0.05


def rounding_floor(kernels: Kernels, size: float, column: Column) -> float:
    """The least standard deviation for a one-column mixture; next to none if no value repeats."""
    means, variances = kernels.means[:, 0], kernels.covariances[:, 0, 0]
    median = float(weighted_quantile(means, kernels.weights, 0.5))
    least = max(SAME_VALUE * abs(median), 1 / limits.MAX_MAGNITUDE)
    values, shares = _repeated_values(kernels, size)
    if not len(values):
        return least

    steps = _steps(values, means, variances)
    step = float(weighted_quantile(steps, shares, 0.5))
    magnitude = _magnitude(abs(median), column)
    if np.isinf(step):
        return max(least, CONSTANT_WIDTH * (magnitude or 1))
    if shares.max() > 0.5:
        least = max(least, CONSTANT_WIDTH * min(step, magnitude or step))
    if shares.sum() < 0.5:
        # Error codes such as 65535 repeat too, but their steps dwarf the spread of the other rows.
        deviations = np.abs(means - median) + np.sqrt(np.abs(variances))
        step = min(step, 3 * float(weighted_quantile(deviations, kernels.weights, 0.5)))
    if np.isclose(steps, step, rtol=0.01, atol=0).sum() >= 3:
        return max(least, STEP_WIDTH * step)

    # No grid is proven. 20 and 21 look rounded all the same; 0 and 1, or 12 and 9000, do not.
    width = STEP_WIDTH if 2 * step < np.abs(values).min() else STATE_WIDTH
    # That is believed as far as repeats are the rule, and the column is no constant with strays.
    belief = min(1, 2 * shares.sum()) * np.clip((0.98 - shares.max()) / 0.25, 0, 1)
    return max(least, float(width * step * belief**2))


def spacing_floor(kernels: Kernels, covariance: Floats) -> Floats:
    """The least H that hides the spacing of merged kernels, given in comparable units.

    With more columns each kernel spans more of the data, so hiding them would blur more than it
    mends, and the floor falls.
    """
    extents = np.trace(kernels.covariances, axis1=1, axis2=2)
    cap = 2 * max(0, float(weighted_quantile(extents, kernels.weights, 0.75)))
    weights = kernels.weights / kernels.weight
    weights *= np.divide(cap, extents, out=np.ones(len(kernels)), where=extents > cap)
    floor = np.tensordot(weights, kernels.covariances, axes=1) * SPACING_VARIANCES
    floor /= kernels.columns**2
    return floor / max(1, float(np.trace(floor) / np.trace(MOST_SPACING * covariance)))


def _repeated_values(kernels: Kernels, size: float) -> tuple[Floats, Floats]:
    """The values that are known to hold more than one row, or most of the weight; their shares."""
    means = kernels.means[:, 0]
    exact = kernels.covariances[:, 0, 0] <= (SAME_VALUE * means) ** 2
    places = places_of(means[exact])
    values = means[exact][np.unique(places, return_index=True)[1]]
    shares = np.bincount(places, kernels.weights[exact]) / kernels.weight
    repeated = (shares * size > 1.6) | (shares > 0.6)
    return values[repeated], shares[repeated]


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


def _magnitude(value: float, column: Column) -> float:
    """What counts as large for a column that stays at one value."""
    if column.scale == "log":
        return 1.0  # a difference of logarithms is relative already
    if column.lower is not None and column.upper is not None:
        return column.upper - column.lower
    return column.period or value
