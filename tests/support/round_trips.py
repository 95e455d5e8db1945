"""Real round-trip times for a cluster, and the quantiles that a node reads off its kernels."""

import numpy as np

from dkde_node import Mixture

NODES = 32
Q = [0.5, 0.9, 0.99, 0.999]


def round_trips(folder):
    """Ordered so that dealing them out gives each node the rows of a few neighbouring hosts."""
    by_host = np.loadtxt(folder / "planetlab_rtt_60k.csv", delimiter=",", skiprows=1, usecols=2)
    return by_host.reshape(NODES, -1).T.ravel()


def quantiles_of(kernels, q):
    return Mixture(kernels.weights, kernels.means, kernels.covariances).quantile(q)
