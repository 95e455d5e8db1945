"""A summary in wire format 1: little-endian bytes. Like the rest of it, this never changes.

Weights, means and extremes are float64 and arrive bit for bit. Each covariance travels as its
triangular factor in float32, relative to a float64 scale per column. That saves a quarter to a
half of the bytes, and rounding cannot make a covariance indefinite.
"""

from functools import cache, lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.columns.units import faults
from dkde_node._density.kernels.sets import SMALLEST_WEIGHT, Floats, Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column

_MOST_KERNELS = 1024
_HEAVIEST = 1e40  # far above the most nodes, each full of the heaviest rows
_LARGEST_LOG = 746.0  # of any float64


class PackedSummary(msgspec.Struct, frozen=True, array_like=True):
    squared_weight: float
    extents: bytes  # minimum, maximum and scale, d values each
    weights: bytes
    means: bytes
    factors: bytes  # lower triangles, row by row


def pack_summary(summary: Summary) -> PackedSummary:
    kernels = summary.kernels
    factors = _factorise(kernels.covariances)
    scale = np.abs(factors).max(axis=(0, 2))
    scale[scale == 0] = 1
    rows, columns = _triangle(kernels.columns)
    return PackedSummary(
        summary.squared_weight,
        np.array([summary.minimum, summary.maximum, scale], "<f8").tobytes(),
        kernels.weights.astype("<f8", copy=False).tobytes(),
        kernels.means.astype("<f8", copy=False).tobytes(),
        (factors[:, rows, columns] / scale[rows]).astype("<f4").tobytes(),
    )


def unpack_summary(packed: PackedSummary, columns: tuple[Column, ...]) -> Summary:
    """Raises ValueError for anything that no honest node sends. A NaN fails every comparison."""
    d, k = len(columns), len(packed.weights) // 8
    _require(1 <= k <= _MOST_KERNELS, f"a mixture must hold 1 to {_MOST_KERNELS} kernels")
    sizes = len(packed.extents), len(packed.weights), len(packed.means), len(packed.factors)
    _require(sizes == (24 * d, 8 * k, 8 * k * d, 2 * k * d * (d + 1)), "array sizes do not agree")

    minimum, maximum = _extremes(packed.extents[: 16 * d], columns)
    weights = np.frombuffer(packed.weights, "<f8")
    _require(
        weights.min() >= SMALLEST_WEIGHT and weights.max() <= _HEAVIEST,
        "a weight is not a positive, finite number",
    )
    _require(0 < packed.squared_weight <= _HEAVIEST**2, "the squared weight is out of range")

    reach = [_LARGEST_LOG if c.scale == "log" else 2 * limits.MAX_MAGNITUDE for c in columns]
    means = np.frombuffer(packed.means, "<f8").reshape(k, d)
    _require(bool((np.abs(means) <= reach).all()), "a mean is not finite, or is too large")
    scale = np.frombuffer(packed.extents, "<f8", offset=16 * d)
    _require(
        all(0 < width <= most for width, most in zip(scale.tolist(), reach, strict=True)),
        "a covariance's scale is out of range",
    )

    triangles = np.frombuffer(packed.factors, "<f4").reshape(k, -1)
    rows, places = _triangle(d)
    _require(
        np.abs(triangles).max() <= 1 and triangles[:, rows == places].min() >= 0,
        "a covariance is not given by the factor of a positive semidefinite matrix",
    )
    factors = np.zeros((k, d, d))
    factors[:, rows, places] = triangles * scale[rows]
    kernels = Kernels(weights, means, factors @ factors.transpose(0, 2, 1))
    return Summary(kernels, minimum, maximum, packed.squared_weight)


@lru_cache(limits.MAX_MIXTURES)  # a mixture's extremes are the same in most messages
def _extremes(packed: bytes, columns: tuple[Column, ...]) -> tuple[Floats, Floats]:
    minimum, maximum = both = np.frombuffer(packed, "<f8").reshape(2, -1)
    _require(bool((minimum <= maximum).all()), "a minimum is not at or below its maximum")
    _require(not np.any([*faults(columns, both).values()]), "an extreme lies outside its column")
    return minimum, maximum


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


@cache
def _triangle(size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    return np.tril_indices(size)


def _factorise(covariances: Floats) -> Floats:
    """Cholesky factors that allow singular matrices: a vanishing pivot leaves its column zero."""
    rest = covariances.copy()
    factors = np.zeros(rest.shape)
    for j in range(rest.shape[1]):
        pivot = rest[:, j, j]
        root = np.sqrt(np.where(pivot > 1e-12 * covariances[:, j, j], pivot, np.inf))
        column = factors[:, j:, j] = rest[:, j:, j] / root[:, None]
        rest[:, j + 1 :, j + 1 :] -= column[:, 1:, None] * column[:, None, 1:]
    return factors
