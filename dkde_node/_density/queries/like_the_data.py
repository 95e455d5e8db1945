"""Boxes, draws and conditions on a code, from joint kernels that their margins have corrected."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from dkde_node._density.bandwidth.values import SAME_VALUE
from dkde_node._density.columns.units import wrapped
from dkde_node._density.density import to_own_units, to_places
from dkde_node._density.kernels.cholesky import roots
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.strata import FEW_VALUES, repeated_values
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries.box import box_probability
from dkde_node._density.queries.calibration import Calibration, whites_of
from dkde_node._density.queries.quantile_table import restored
from dkde_node._model.definition import Column

Calibrations = Callable[[int], Calibration | None]

_ROWS_PER_CODE = 3  # with fewer on average, a column's values are no codes
_NEGLIGIBLE = 1e-4  # of the rows on a code
_CELL_REACH, _KERNEL_REACH = math.sqrt(3), 3.0  # a cell's rows lie about evenly in it


def corrected_box(
    kernels: Kernels,
    calibrations: Sequence[Calibration | None],
    own: tuple[Floats, Floats],
    places: tuple[Floats, Floats],
) -> float:
    """Of a closed box, given in own units and in kernel space, over all the kernels' columns."""
    lower, upper = (np.tile(side, (len(kernels), 1)) for side in places)
    spreads = np.sqrt(kernels.covariances.diagonal(axis1=1, axis2=2))
    for at, found in enumerate(calibrations):
        if found is not None:
            levels = found.table.below(own[0][[at]]), found.table.cdf(own[1][[at]])
            for side, level in zip((lower, upper), levels, strict=True):
                moved = kernels.means[:, at] + spreads[:, at] * found.whites_at(float(level[0]))
                side[found.is_shaped, at] = moved[found.is_shaped]
    return box_probability(kernels, lower, upper)


def rows_like(
    summary: Summary,
    columns: Sequence[Column],
    calibrations: Calibrations,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Repeated values repeat, and nothing lies outside the extremes."""
    from scipy.special import ndtr

    kernels = summary.kernels
    owners = rng.choice(len(kernels), count, p=kernels.weights / kernels.weight)
    noise, factors = rng.standard_normal((count, len(columns))), roots(kernels.covariances)
    spreads = np.sqrt(kernels.covariances.diagonal(axis1=1, axis2=2))
    rows = np.empty_like(noise)
    for at, column in enumerate(columns):
        shifts = (factors[owners, at] * noise).sum(axis=1)
        rows[:, at] = to_own_units(column, kernels.means[owners, at] + shifts)
        is_exact = spreads[owners, at] == 0
        rows[is_exact, at] = restored(column, kernels.means[:, at])[owners[is_exact]]
        if (found := calibrations(at)) is not None:
            own = found.is_shaped[owners]
            chances = ndtr(shifts[own] / spreads[owners[own], at])
            rows[own, at] = found.values_at(owners[own], chances)
    return wrapped(columns, rows).clip(summary.minimum, summary.maximum)


def repeated_places(margin: Summary) -> Floats:
    """The values of a column, in kernel space, that are codes of it or hold much of its weight."""
    kernels, size = margin.kernels, margin.effective_size
    is_exact = kernels.covariances[:, 0, 0] == 0
    weights, values = kernels.weights[is_exact], kernels.means[is_exact, 0]
    if not is_exact.any():
        return np.empty(0)
    found, are_all = repeated_values(weights, values, kernels.weight, FEW_VALUES)
    if are_all:
        return found if size >= _ROWS_PER_CODE * len(found) else found[:0]
    shares = np.array([weights[_is_at(values, place)].sum() for place in found]) / kernels.weight
    return np.asarray(found[shares * size > _ROWS_PER_CODE])


def reaching(kernels: Kernels, index: int, places: Floats) -> np.ndarray:
    """Which kernels may have rows on any of these places of a column."""
    reach = _KERNEL_REACH * np.sqrt(np.maximum(kernels.covariances[:, [index], index], 0))
    gaps = np.abs(kernels.means[:, [index]] - places)
    return np.asarray((gaps <= reach + SAME_VALUE * np.abs(places)).any(axis=1))


def is_repeated(margin: Summary, place: float) -> bool:
    return bool(_is_at(repeated_places(margin), place).any())


def shared_part(joint: Kernels, margin: Summary, index: int, place: float) -> float:
    """Of the rows with a repeated value, those in joint kernels that span other values too."""

    def share(kernels: Kernels, at: int) -> float:
        is_on = (kernels.covariances[:, at, at] == 0) & _is_at(kernels.means[:, at], place)
        return float(kernels.weights[is_on].sum()) / kernels.weight

    return 1 - share(joint, index) / share(margin.kernels, 0)


def rows_on(
    summary: Summary,
    columns: Sequence[Column],
    calibrations: Calibrations,
    index: int,
    place: float,
) -> Summary | None:
    """The other columns of the rows that have that repeated value; None if no complete row has."""
    kernels, found = summary.kernels, calibrations(index)
    spreads = np.sqrt(kernels.covariances.diagonal(axis1=1, axis2=2))
    chances = 1.0 * ((spreads[:, index] == 0) & _is_at(kernels.means[:, index], place))
    # In a kernel that spans several values, these rows have this mean and this variance left.
    whites, left = np.zeros(len(kernels)), np.ones(len(kernels))
    if found is not None:
        cells = np.flatnonzero(_is_at(found.cells.means[:, 0], place))
        if len(cells):
            own = found.is_shaped
            low, high = found.reached[own, cells[0]], found.reached[own, cells[-1] + 1]
            chances[own] = high - low
            inside = whites_of(low[:, None] + np.outer(high - low, (np.arange(64) + 0.5) / 64))
            whites[own], left[own] = inside.mean(axis=1), inside.var(axis=1)
    weights = kernels.weights * chances
    if not weights.any():
        return None
    kept = np.flatnonzero(weights > _NEGLIGIBLE * weights.sum())
    rest = [at for at in range(len(columns)) if at != index]
    weights, whites, left, spreads = weights[kept], whites[kept], left[kept], spreads[kept]
    others = kernels.taken(kept).marginal(rest)
    slopes = kernels.covariances[kept, index][:, rest] / np.maximum(spreads[:, [index]], 1e-300)
    explained = (1 - left)[:, None, None] * slopes[:, :, None] * slopes[:, None, :]
    joint = Kernels(
        weights, others.means + slopes * whites[:, None], others.covariances - explained
    )
    squared = summary.squared_weight * joint.weight / kernels.weight
    margins = []
    for place_in_rest, at in enumerate(rest):
        own_kernels, reach = joint.marginal([place_in_rest]), np.full(len(joint), _KERNEL_REACH)
        if (found := calibrations(at)) is not None and found.is_shaped[kept].any():
            is_shaped = found.is_shaped[kept]
            ties = slopes[is_shaped, place_in_rest] / spreads[is_shaped, at]
            centres, variances = ties * whites[is_shaped], 1 - ties**2 * (1 - left[is_shaped])
            shaped = _cells_of(found, kept[is_shaped], weights[is_shaped], centres, variances)
            own_kernels = Kernels.union([shaped, own_kernels.taken(np.flatnonzero(~is_shaped))])
            reach = np.append(np.full(len(shaped), _CELL_REACH), reach[~is_shaped])
        extremes = summary.minimum[at], summary.maximum[at]
        ends = _ends(own_kernels, reach, columns[at], extremes)
        margins.append(Summary(own_kernels, ends[:1], ends[1:], squared))
    if len(rest) == 1:
        return margins[0]
    minimum, maximum = np.array([(own.minimum[0], own.maximum[0]) for own in margins]).T
    return Summary(joint, minimum, maximum, squared, (*margins, None))


def reshaped(moved: Kernels, owners: np.ndarray, joint: Kernels, found: Calibration) -> Kernels:
    """One column of kernels that a condition has made of the joint ones, in its margin's cells."""
    is_shaped = found.is_shaped[owners]
    if not is_shaped.any():
        return moved
    own, before = moved.taken(np.flatnonzero(is_shaped)), joint.taken(owners[is_shaped])
    variances = before.covariances[:, 0, 0]
    centres = (own.means - before.means)[:, 0] / np.sqrt(variances)
    left = own.covariances[:, 0, 0] / variances
    cells = _cells_of(found, owners[is_shaped], own.weights, centres, left)
    return Kernels.union([cells, moved.taken(np.flatnonzero(~is_shaped))])


def _cells_of(
    found: Calibration, owners: np.ndarray, weights: Floats, centres: Floats, variances: Floats
) -> Kernels:
    """Of parts of joint kernels, each with a centre and a variance in its owner's own widths."""
    from scipy.special import ndtr

    spreads = np.sqrt(np.maximum(variances, 1e-6))[:, None]
    below = ndtr((whites_of(found.reached[owners, 1:-1]) - centres[:, None]) / spreads)
    masses = weights @ np.diff(below, axis=1, prepend=0, append=1)
    heavy = np.flatnonzero(masses > _NEGLIGIBLE * masses.sum())
    masses = masses[heavy] * (masses.sum() / masses[heavy].sum())
    cells = found.cells.taken(heavy)
    return Kernels(masses, cells.means, cells.covariances)


def _ends(kernels: Kernels, reach: Floats, column: Column, extremes: tuple[float, float]) -> Floats:
    if column.period:
        return np.array(extremes)
    margins = reach * np.sqrt(np.maximum(kernels.covariances[:, 0, 0], 0))
    places = np.array(
        [(kernels.means[:, 0] - margins).min(), (kernels.means[:, 0] + margins).max()]
    )
    return restored(column, places.clip(*to_places(column, np.array(extremes)))).clip(*extremes)


def _is_at(values: Floats, place: float) -> np.ndarray:
    return np.asarray(np.abs(values - place) <= SAME_VALUE * abs(place))
