"""Single values that hold a great many rows amid others: an idle zero, a timeout, a stuck sensor.

Such a value is a spike at any bandwidth, so it must not set the bandwidth for the rest.
"""

import numpy as np

from dkde_node._density.bandwidth.values import places_of, weighted_quantile
from dkde_node._density.kernels import Floats, Kernels

# A spike outweighs its two neighbours, and every value that is no such peak, by this factor.
SPIKE_RATIO = 2.5
# Where the other values hold well under this share, they are strays and the spikes are the data.
STRAY_SHARE = 0.1
# Zeros say that nothing happened, so however many there are, they count as this many rows there.
ZERO_ROWS = 100


def without_spikes(kernels: Kernels, size: float) -> Kernels:
    """The kernels, with each spike lightened to the weight of an ordinary value."""
    fractions = kernels.weights / kernels.weight
    kept = np.min([_kept(values, fractions, size) for values in kernels.means.T], axis=0)
    return Kernels(kernels.weights * kept, kernels.means, kernels.covariances)


def _kept(values: Floats, fractions: Floats, size: float) -> Floats:
    """The part of each kernel's weight that stays, going by one column."""
    places = places_of(values)
    shares = np.bincount(places, fractions)
    padded = np.pad(shares, 1)
    peaks = shares > SPIKE_RATIO * np.maximum(padded[:-2], padded[2:])
    if (~peaks).sum() < 4:
        return np.ones(len(values))
    spikes = shares > SPIKE_RATIO * shares[~peaks].max()
    others = shares[~spikes]
    total = min(1, fractions[values != 0].sum() + ZERO_ROWS / size)
    scarcity = np.clip(STRAY_SHARE * total / others.sum(), 1, 1e50)
    ordinary = weighted_quantile(others, others, 0.5) * scarcity**4
    return np.where(spikes, np.minimum(1, ordinary / shares), 1)[places]
