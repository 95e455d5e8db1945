"""What the pooled rows say, to hold a summary of them against."""

import numpy as np
from scipy.ndimage import gaussian_filter

from dkde_node._density.kernels.evaluation import Evaluator

_BINS, _STRIDE = 1024, 8


def quantile_errors(estimates, values, q):
    """Relative errors. Between the two values on either side of rank q, every answer is right."""
    ordered, ranks = np.sort(values), np.asarray(q) * len(values)
    low = ordered[np.ceil(ranks - 1e-6).astype(int) - 1]
    high = ordered[np.floor(ranks + 1e-6).astype(int)]
    misses = np.abs(estimates - np.clip(estimates, low, high))
    return misses / np.where(high == 0, 1, high)


class PooledDensity:
    """The KDE of two columns at Scott's bandwidth, by filtering a fine histogram of the rows."""

    def __init__(self, rows):
        widths = rows.std(axis=0) * len(rows) ** (-1 / 6)
        lows, highs = rows.min(axis=0) - 4 * widths, rows.max(axis=0) + 4 * widths
        steps = (highs - lows) / _BINS
        counts = np.histogramdd(rows, _BINS, np.column_stack([lows, highs]))[0]
        # Binning has already spread each row by a twelfth of a step squared.
        smooth = gaussian_filter(counts, np.sqrt((widths / steps) ** 2 - 1 / 12))
        smooth = smooth[::_STRIDE, ::_STRIDE]
        self._points = lows + (np.argwhere(smooth > 0) * _STRIDE + 0.5) * steps
        self._density = smooth[smooth > 0] / steps.prod()
        self._bandwidth = np.diag(widths**2)

    def kl(self, kernels):
        """KL from the rows' KDE to that of kernels which carry the rows' weight."""
        log_density = Evaluator(kernels.widened(self._bandwidth)).logpdf(self._points)
        gaps = log_density - np.log(self._density)
        return float(np.average(np.expm1(gaps) - gaps, weights=self._density))
