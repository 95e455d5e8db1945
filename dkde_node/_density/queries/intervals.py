"""Confidence intervals for shares and quantiles, for sampling and reduction together.

Of n rows, the number below a value with the true share p is binomial. Its bounds are taken to be
n·p ± z·√(n·p·(1 − p)) + (z² − 1)·(1 − 2p)/6, by Cornish and Fisher. The last term allows for skew,
and keeps the intervals close to the exact mid-p ones down to a count of 0. A quantile's interval
reads those bounds off the rows. A share's interval solves them for p (Gart and Nam, 1988).

Reduction adds *blur*: a kernel that lies across a cut only guesses how its rows divide there.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from dkde_node._density.density import own_bounds, to_places
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.quantile_table import QuantileTable
from dkde_node._density.queries.shares import kernel_levels
from dkde_node._density.queries.smooth_cdf import SmoothCdf

Ends = tuple[Floats, Floats]  # the lower and the upper ones

# A kernel of weight w, with the share u inside, errs by about w·√(u·(1 − u)) times this, for each
# column that it was merged in, and at least twice. `python -m benchmarks intervals` checks it.
_BLUR = 0.05


def quantile_interval(kde: Kde, index: int, levels: Floats, confidence: float) -> Ends:
    """A side that the rows are too few to bound is the column's own bound, or else infinite."""
    margin, table, column = kde.margin(index), _table(kde, index), kde.columns[index]
    rows, z = _rows(kde, margin), _z(confidence)
    values = table.quantile(levels)
    blur = _column_blur(kde, margin.kernels, to_places(column, values))
    middle = levels + _skew(z) * (1 - 2 * levels) / rows
    reach = z * np.sqrt(levels * (1 - levels) / rows + blur**2)
    lower = table.quantile(np.clip(middle - reach, 0, levels))
    upper = table.quantile(np.clip(middle + reach, levels, 1))
    if step := _step(kde, index, margin):
        lower, upper = (np.round(ends / step) / (1 / step) for ends in (lower, upper))
    least, most = (0, column.period) if column.period else own_bounds(column)
    least = 0 if least == math.ulp(0) else least
    needed = rows_to_bound(np.array([1 - levels, levels]), confidence)
    return np.where(rows < needed[0], least, lower), np.where(rows < needed[1], most, upper)


def rows_to_bound(levels: Floats, confidence: float) -> Floats:
    """So many rows make it unlikely enough that all lie below the quantile at each level."""
    with np.errstate(divide="ignore"):
        return np.asarray(math.log(2 / (1 - confidence)) / np.abs(np.log(levels)))


def cdf_interval(kde: Kde, index: int, values: Floats, confidence: float) -> Ends:
    margin = kde.margin(index)
    cuts = _after(values, _step(kde, index, margin))
    blur = _column_blur(kde, margin.kernels, to_places(kde.columns[index], cuts))
    return share_interval(_table(kde, index).cdf(cuts), _rows(kde, margin), blur, confidence)


def box_interval(kde: Kde, lower: Floats, upper: Floats, share: float, confidence: float) -> Ends:
    """For the share of the rows in a closed box, whose bounds are in own units."""
    cut = np.flatnonzero((lower > -np.inf) | (upper < np.inf)).tolist()
    if not cut:
        return np.ones(1), np.ones(1)
    if len(cut) > 1:
        summary, kernels, width = kde.summary, kde.data.marginal(cut), _joint_width(kde)
    else:
        summary = kde.margin(cut[0])
        kernels, width = summary.kernels, _margin_width(kde)
        if step := _step(kde, cut[0], summary):
            lower, upper = -_after(-lower, step), _after(upper, step)
            share = kde.probability(lower, np.maximum(lower, upper), smooth=False)
    inside = np.ones((len(kernels), 1))
    for place, at in enumerate(cut):
        column, ends = kde.columns[at], np.array([lower[at], upper[at]])
        if column.period:
            np.mod(ends, column.period, out=ends, where=np.isfinite(ends))
        between = np.diff(
            kernel_levels(kernels, place, to_places(column, ends).clip(-1e200, 1e200))
        )
        inside *= between + (ends[0] > ends[1])
    blur = _blur(kernels, inside, width)
    return share_interval(np.array([share]), _rows(kde, summary), blur, confidence)


def share_interval(shares: Floats, rows: float, blur: Floats, confidence: float) -> Ends:
    z = _z(confidence)
    below, above = shares - _least_share(shares, rows, z), 1 - shares
    above = above - _least_share(above, rows, z)
    return (
        np.maximum(shares - np.hypot(below, z * blur), 0),
        np.minimum(shares + np.hypot(above, z * blur), 1),
    )


def holding(ends: Ends, answers: Floats | Sequence[float]) -> Ends:
    """Widened to hold answers that smoothing, or a sparse model, has moved off the rows' own."""
    return np.minimum(ends[0], answers), np.maximum(ends[1], answers)


def _least_share(shares: Floats, rows: float, z: float) -> Floats:
    """The least p whose upper bound reaches the count: the lesser root of a quadratic."""
    count, slope = np.maximum(shares * rows - _skew(z), 0), rows - 2 * _skew(z)
    variance = z * z * rows
    root = np.sqrt(np.maximum(variance * (variance + 4 * count * (slope - count)), 0))
    least = 2 * count**2 / np.maximum(2 * count * slope + variance + root, 1e-300)
    return np.asarray(np.minimum(least, shares))


def _z(confidence: float) -> float:
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def _skew(z: float) -> float:
    return max(z * z - 1, 0) / 6


def _margin_width(kde: Kde) -> int:
    """In how many columns the kernels of `Kde.margin` were merged."""
    return 1 if kde.whole.margins and kde.support is None else _joint_width(kde)


def _joint_width(kde: Kde) -> int:
    return len(kde.columns) + (kde.support is not None)


def _rows(kde: Kde, summary: Summary) -> float:
    return summary.effective_size if kde.support is None else max(kde.support, 1e-9)


def _table(kde: Kde, index: int) -> QuantileTable | SmoothCdf:
    """A `Mixture` that was not made straight from samples knows no extremes."""
    if math.isfinite(kde.margin(index).minimum[0]):
        return kde.table(index)
    return SmoothCdf(kde.data.marginal([index]), kde.columns[index])


def _column_blur(kde: Kde, kernels: Kernels, places: Floats) -> Floats:
    return _blur(kernels, kernel_levels(kernels, 0, places.clip(-1e200, 1e200)), _margin_width(kde))


def _blur(kernels: Kernels, inside: Floats, width: int) -> Floats:
    """From each kernel's share inside each of some regions. Their errors are taken to be apart."""
    fractions = kernels.weights / kernels.weight
    return np.asarray(
        _BLUR * max(width, 2) * np.sqrt(fractions**2 @ np.maximum(inside * (1 - inside), 0))
    )


def _step(kde: Kde, index: int, margin: Summary) -> float:
    """The power of ten to which the column seems rounded, if kernels have merged its values.

    Their cdf then rises smoothly where the rows' has steps, and is right only between two steps.
    """
    kernels, column = margin.kernels, kde.columns[index]
    ends = np.concatenate([margin.minimum, margin.maximum])
    exact = kernels.covariances[:, 0, 0] <= 0
    if exact.all() or not 0 < ends[1] - ends[0] < math.inf or kde.support is not None:
        return 0.0
    places = kernels.means[exact, 0]
    known = np.append(ends, np.exp(places) if column.scale == "log" else places)
    widest = math.floor(math.log10(max((ends[1] - ends[0]) / len(kernels), 1e-200)))
    for step in 10.0 ** np.arange(widest, widest - 4, -1):
        if np.abs(known / step - np.round(known / step)).max() < 1e-6:
            return float(step) if np.abs(ends).max() < 1e9 * step else 0.0
    return 0.0


def _after(values: Floats, step: float) -> Floats:
    """Halfway from the last multiple of the step that is at or below each value to the next."""
    with np.errstate(over="ignore"):
        return (np.floor(values / step + 1e-6) + 0.5) * step if step else values
