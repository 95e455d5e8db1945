"""Single values that hold a great many rows amid others: an idle zero, a timeout, a stuck sensor.

Such a value is a spike at any bandwidth, so it must not set the bandwidth for the rest.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dkde_node._density.bandwidth.values import places_of, weighted_quantile
from dkde_node._density.kernels.sets import Floats, Kernels

# A spike outweighs its neighbours, and every value that is no such peak, by this factor.
SPIKE_RATIO = 2.5
# Where the other values hold well under this share, they are strays and the spikes are the data.
STRAY_SHARE = 0.1
# Zeros say that nothing happened, so however many there are, they count as this many rows there.
ZERO_ROWS = 100


def without_spikes(kernels: Kernels, size: float) -> Kernels:
    """The kernels, with each spike lightened to the weight of an ordinary value."""
    kept = np.min([_kept(kernels, index, size) for index in range(kernels.columns)], axis=0)
    return Kernels(kernels.weights * kept, kernels.means, kernels.covariances)


def _kept(kernels: Kernels, index: int, size: float) -> Floats:
    """The part of each kernel's weight that stays, going by one column."""
    values, variances = kernels.means[:, index], kernels.covariances[:, index, index]
    fractions = kernels.weights / kernels.weight
    places = places_of(values)
    shares = np.bincount(places, fractions)
    # Two exact spikes may stand side by side, so these are held against the median of five values.
    exact = np.bincount(places, variances) <= 0
    nearby = sliding_window_view(np.pad(shares, 2), 5)
    around = np.where(exact, np.sort(nearby)[:, 2], np.maximum(nearby[:, 1], nearby[:, 3]))
    peaks = shares > SPIKE_RATIO * around
    if (~peaks).sum() < 4:
        return np.ones(len(values))
    spikes = shares > SPIKE_RATIO * shares[~peaks].max()
    others = shares[~spikes]
    total = min(1, fractions[values != 0].sum() + ZERO_ROWS / size)
    scarcity = np.clip(STRAY_SHARE * total / others.sum(), 1, 1e50)
    ordinary = weighted_quantile(others, others, 0.5) * scarcity**4
    return np.where(spikes, np.minimum(1, ordinary / shares), 1)[places]
