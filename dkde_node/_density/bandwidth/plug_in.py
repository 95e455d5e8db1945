"""A direct plug-in rule for a full bandwidth matrix, in closed form over pairs of kernels.

The best H depends on the density's roughness Ψ₂, where Ψₛ = |∫ f·Δˢf| and Δ is the Laplacian. Ψₛ is
estimated from the data smoothed by a pilot, and the best pilot depends on Ψₛ₊₁. So the rule starts
with a normal density's pilot of high order and works down. Each stage finds the normal density that
is as rough as the data, and takes that density's best pilot for the next stage, or its best H.

Ψₛ is the trace of a matrix, ∫ f·∇∇ᵀΔˢ⁻¹f, which also tells in which directions the density is
rough. Each stage narrows the pilot in those. A stage costs O(k²·d).
"""

import math

import numpy as np

from dkde_node._density.bandwidth import normal
from dkde_node._density.bandwidth.matrices import at_least, at_most
from dkde_node._density.bandwidth.pairs import squared_distances, sum_of_outer_differences
from dkde_node._density.kernels.sets import Floats, Kernels

# A higher first order forgets more of the normal start, and adds noise.
FIRST_ORDER = 5
# Of all densities with one variance, the smoothest needs about 1.17 times the normal's H.
SMOOTHEST = 1.17
# Derivatives magnify a ripple, so a pilot keeps this many times the floor.
PILOT_FLOORS = 2


def plug_in(
    kernels: Kernels, images: Kernels, size: float, covariance: Floats, floor: Floats
) -> Floats:
    """H for `size` rows. `images` holds the kernels and their images; pilots stay over `floor`."""
    d = kernels.columns
    alike = covariance  # of the normal density that is as rough as the data
    for order in range(FIRST_ORDER, 1, -1):
        pilot = normal.pilot_variance(order, d, size) * alike
        root = np.linalg.cholesky(at_least(pilot, PILOT_FLOORS * floor))
        by_axis, axes = np.linalg.eigh(
            roughness_matrix(kernels, images, np.linalg.inv(root), order)
        )
        # Between two bounds a flat density has no roughness, and the estimate may fall below 0.
        by_axis = np.maximum(by_axis, max(by_axis[-1] / 20, 1e-100))
        variance = (normal.roughness(order, d) / by_axis.sum()) ** (1 / (d / 2 + order))
        # The root goes about half of the way to even roughness, which damps the noise.
        shape = np.sqrt(np.exp(np.log(by_axis).mean()) / by_axis)
        axes = root @ axes
        alike = at_most((axes * shape * variance) @ axes.T, SMOOTHEST * covariance)
    return normal.best_variance(d, size) * alike


def roughness_matrix(kernels: Kernels, images: Kernels, whitener: Floats, order: int) -> Floats:
    """(−1)ˢ·∫ f·∇∇ᵀΔˢ⁻¹f for s = order, in the units in which the pilot is I.

    Each kernel counts as round, with its mean variance. For a pair at distance δ, with v the sum
    of their variances and the pilot's, and u = |δ|²/2v, a power of the Laplacian is a Laguerre
    polynomial: Δᵐφᵥ = (−2/v)ᵐ·m!·Lₘ^(d/2−1)(u)·φᵥ. Each derivative in u raises its index by one.
    """
    d, m = kernels.columns, order - 1
    metric = whitener.T @ whitener / d
    left, right = kernels.means @ whitener.T, images.means @ whitener.T
    precision = 1 / np.add.outer(
        np.tensordot(kernels.covariances, metric) + 1, np.tensordot(images.covariances, metric)
    )
    u = np.minimum(squared_distances(left, right) * precision / 2, 200)
    pairs = np.exp((d / 2 + order) * np.log(precision) - u)
    pairs *= np.outer(kernels.weights, images.weights) / kernels.weight**2
    even = np.vdot(pairs, _laguerre(m, d / 2, u))
    directed = sum_of_outer_differences(pairs * precision * _laguerre(m, d / 2 + 1, u), left, right)
    return np.asarray((even * np.eye(d) - directed) * 2**m / (2 * math.pi) ** (d / 2))


def _laguerre(degree: int, index: float, u: Floats) -> Floats:
    """degree!·L(u), by Horner's scheme."""
    total, coefficient = np.full_like(u, (-1) ** degree), float((-1) ** degree)
    for power in range(degree, 0, -1):
        coefficient *= -power * (index + power) / (degree - power + 1)
        total *= u
        total += coefficient
    return total
