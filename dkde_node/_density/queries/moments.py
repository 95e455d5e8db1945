"""The covariance, correlation and median of the rows, in the columns' own units."""

import numpy as np

from dkde_node._density.density import LARGEST_LOG
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.quantile_table import QuantileTable

_ARC_LEVELS = (np.arange(4096) + 0.5) / 4096
_NUDGE = 1e-9  # of a level, to either side of a gap between rows


def covariance_of(kde: Kde) -> Floats:
    """Exact on plain columns. A periodic value counts by its shorter way to the circular mean.

    A kernel of a log column is log-normal in own units, and its moments are that distribution's.
    """
    data, summary = kde.data, kde.summary
    fractions, means, within = data.weights / data.weight, data.means.copy(), data.covariances
    logs = np.array([column.scale == "log" for column in kde.columns])
    with np.errstate(over="ignore", invalid="ignore"):
        if logs.any():
            centres = np.minimum(means + within.diagonal(axis1=1, axis2=2) / 2, LARGEST_LOG)
            means[:, logs] = np.clip(np.exp(centres), summary.minimum, summary.maximum)[:, logs]
            slopes = np.where(logs, means, 1)
            within = np.where(np.outer(logs, logs), np.expm1(within), within)
            within = within * slopes[:, :, None] * slopes[:, None, :]
        for at, column in enumerate(kde.columns):
            if column.period:
                means[:, at] = kde.ranges[at].nearest(means[:, at] - kde.mean[at])
        offsets = means - means[0]
        offsets -= fractions @ offsets
        matrix = np.tensordot(fractions, within, axes=1) + (offsets.T * fractions) @ offsets
    varies = summary.minimum < summary.maximum
    return np.where(np.outer(varies, varies), (matrix + matrix.T) / 2, 0.0)


def correlation_of(covariance: Floats) -> Floats:
    """Pearson's; NaN in the row and the column of a constant."""
    with np.errstate(divide="ignore", invalid="ignore"):
        spreads = np.sqrt(np.diag(covariance))
        spreads = np.where((spreads > 0) & (spreads < np.inf), spreads, np.nan)
        matrix = np.clip(covariance / np.outer(spreads, spreads), -1, 1)
        np.fill_diagonal(matrix, spreads / spreads)
    return np.asarray(matrix)


def medians_of(kde: Kde) -> Floats:
    """NaN for a column in which no row has a value."""
    medians = np.full(len(kde.columns), np.nan)
    for at, column in enumerate(kde.columns):
        if not kde.whole.margins or kde.whole.margins[at]:
            table, period = kde.table(at), column.period
            medians[at] = _on_circle(table, period) if period else table.quantile([0.5])[0]
    return medians


def _on_circle(table: QuantileTable, period: float) -> float:
    """The place with the least mean distance to the rows, measured round the circle.

    It is the ordinary median once the circle is cut opposite it. Between two rows, it is halfway.
    """
    values, count = table.quantile(_ARC_LEVELS), len(_ARC_LEVELS)
    laps = np.concatenate([values - period, values, values + period])
    sums = np.append(0, laps.cumsum())
    first, own = laps.searchsorted(values - period / 2), np.arange(count) + count
    last = first + count
    distances = sums[last] + sums[first] - 2 * sums[own] + values * (2 * own - first - last)
    opposite = (values[distances.argmin()] + period / 2) % period
    level = table.cdf([opposite])[0] + 0.5
    before, after = table.quantile((level + np.array([-_NUDGE, _NUDGE])) % 1).tolist()
    return float((before + (after - before) % period / 2) % period)
