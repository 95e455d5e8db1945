"""How far two distributions are apart, from 0 (the same) to 1 (no overlap)."""

import numpy as np

from dkde_node._density.density import Density
from dkde_node._density.queries.quantile_table import QuantileTable

_DRAWS = 2048  # from each side


def hellinger(first: Density, second: Density) -> float:
    """√(½∫(√p − √q)²), as the mean of (√p − √q)²/(p + q) over fixed draws from both."""
    places = np.concatenate([first.even_places(_DRAWS), second.even_places(_DRAWS)])
    gaps = np.abs(first.kernel_logpdf(places) - second.kernel_logpdf(places))
    ratios = np.exp(-gaps / 2)
    return float(np.sqrt(np.mean((1 - ratios) ** 2 / (1 + ratios**2))))


def kolmogorov_smirnov(first: QuantileTable, second: QuantileTable) -> float:
    """The largest gap between two cdfs. Both are linear between knots, so it lies at one."""
    knots = np.concatenate([first.knots, second.knots])
    gaps = [first.cdf(knots) - second.cdf(knots), first.below(knots) - second.below(knots)]
    return float(np.abs(gaps).max())
