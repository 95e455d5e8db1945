"""A direct plug-in rule for a full bandwidth matrix, in closed form over pairs of kernels.

Where the data has been sphered, the h²I with the least asymptotic integrated squared error has

    h^(d+4) = d / ((4π)^(d/2)·n·Ψ₂),    Ψₛ = |∫ f·Δˢf|,    Δ the Laplacian.

Ψₛ is estimated from the data smoothed by a pilot g²I, and the pilot whose two biases cancel has

    g^(d+2s+2) = 2·|Δˢφ(0)| / (n·Ψₛ₊₁),    φ the standard normal density.

So the rule starts from a normal density's Ψ of high order, and works down to Ψ₂. Each stage
estimates Ψₛ as the trace of a matrix, ∫ f·∇∇ᵀΔˢ⁻¹f, which also tells in which directions the
density is rough; the next stage is sphered anew to even that out. A stage costs O(k²·d).
"""

import math

import numpy as np

from dkde_node._density.bandwidth.floors import at_least
from dkde_node._density.bandwidth.pairs import squared_distances, sum_of_outer_differences
from dkde_node._density.kernels import Floats, Kernels

# More stages forget more of the normal start, and add noise.
STAGES = 4
# Of all densities with one variance, the smoothest needs about 1.17 times the normal's H.
SMOOTHEST = 1.17
# This few rows cannot show a shape of their own, and get the smoothest density's bandwidth.
FEW_ROWS = 6
POWER = 0.5


def plug_in(
    kernels: Kernels, images: Kernels, size: float, covariance: Floats, floor: Floats
) -> Floats:
    """H for `size` rows. `images` holds the kernels and their images; pilots stay over `floor`."""
    d = kernels.columns
    widest = SMOOTHEST * _normal_variance(1, d, size) * covariance
    pilot = _normal_variance(STAGES + 1, d, size) * covariance
    for order in range(STAGES + 1, 1, -1):
        root = np.linalg.cholesky(at_least(pilot, 2 * floor))
        by_axis, axes = np.linalg.eigh(_roughness(kernels, images, np.linalg.inv(root), order))
        # Between two bounds a flat density has no roughness, and the estimate may fall below 0.
        by_axis = np.maximum(by_axis, max(by_axis[-1] / 20, 1e-100))
        stretch = by_axis**-POWER
        stretch /= np.exp(np.log(stretch).mean())
        axes = root @ axes
        pilot = (axes * stretch) @ axes.T * _best_variance(order - 1, d, size, by_axis.sum())
        pilot = _at_most(pilot, SMOOTHEST * _normal_variance(order - 1, d, size) * covariance)
    return at_least(pilot, widest * min(1, FEW_ROWS / size) ** 2)


def _at_most(matrix: Floats, ceiling: Floats) -> Floats:
    return np.linalg.inv(at_least(np.linalg.inv(matrix), np.linalg.inv(ceiling)))


def _peak(order: int, d: int) -> float:
    """|Δˢφ(0)| for s = order."""
    return float(math.prod(range(d, d + 2 * order, 2)) / (2 * math.pi) ** (d / 2))


def _best_variance(order: int, d: int, size: float, next_roughness: float) -> float:
    """g² for estimating Ψ of this order from the next; order 1 stands for h² itself."""
    constant = d / (4 * math.pi) ** (d / 2) if order == 1 else 2 * _peak(order, d)
    return float((constant / (size * next_roughness)) ** (2 / (d + 2 * order + 2)))


def _normal_variance(order: int, d: int, size: float) -> float:
    """The same for a standard normal density."""
    return _best_variance(order, d, size, _peak(order + 1, d) / 2 ** (d / 2 + order + 1))


def _roughness(kernels: Kernels, images: Kernels, whitener: Floats, order: int) -> Floats:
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
