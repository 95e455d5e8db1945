"""Choose the matrix H that is added to every kernel, from the mixture and its size alone.

A rule sees only the columns that vary freely: a constant column gets its floor, and one that is a
linear function of earlier columns follows their bandwidth. `docs/bandwidth.md` has the method.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.bandwidth.bulk import Bulk, bulk_of, unbiased
from dkde_node._density.bandwidth.edges import unrolled, with_images
from dkde_node._density.bandwidth.floors import at_least
from dkde_node._density.bandwidth.plug_in import plug_in
from dkde_node._density.definition import BandwidthRule, Column
from dkde_node._density.kernels import Floats, Kernels
from dkde_node._density.reduction import reduce_kernels
from dkde_node._errors import InputError

# A column is dependent if earlier ones explain all but this share of its variance.
DEPENDENT = 1e-6
# It then gets this share of its own smoothing variance across the plane that the rows lie in.
ACROSS = 1e-4


@dataclass(frozen=True)
class Bandwidth:
    """A bandwidth, and what a user should be told about how it came to be."""

    matrix: Floats  # (d, d), positive definite, in kernel space
    rule: str  # "auto", "scott", "silverman" or "fixed"
    floored: tuple[int, ...] = ()  # the constant or rounded columns in which a floor decided
    dependent: bool = False  # the columns are (nearly) linearly dependent, so H was regularised


def choose_bandwidth(
    kernels: Kernels,
    size: float,
    rule: BandwidthRule | float | tuple[float, ...] = "auto",
    columns: Sequence[Column] | None = None,
) -> Bandwidth:
    """The bandwidth for unsmoothed kernels, in kernel space, that stand for `size` rows."""
    d = kernels.columns
    if not isinstance(rule, str):
        return _fixed(np.atleast_1d(rule), d)
    columns = columns or [Column("plain")] * d
    kernels = unrolled(reduce_kernels(kernels, limits.MAX_KERNELS), columns)

    bulk = bulk_of(kernels, size, columns)
    covariance = bulk.covariance() if rule == "auto" else kernels.moments()[1] * unbiased(size)

    varying = np.flatnonzero(np.diag(covariance) > (bulk.floors / 10) ** 2)
    free = _independent(covariance, varying)
    matrix = np.diag(bulk.floors**2)
    floored = np.ones(d, dtype=bool)
    dependent = len(free) < len(varying)
    if free:
        block = np.ix_(free, free)
        rounding, spacing = matrix[block], bulk.spacing()[block]
        if rule == "auto":
            chosen = _plug_in(bulk, columns, free, covariance[block], rounding + spacing)
        else:
            factor = size * (len(free) + 2) / 4 if rule == "silverman" else size
            chosen = covariance[block] * factor ** (-2 / (len(free) + 4))
        floored[varying] = False
        floored[free] = np.diag(rounding) > np.maximum(np.diag(chosen), np.diag(spacing))
        chosen = at_least(chosen, rounding + spacing)
        if dependent:
            chosen = _extended(chosen, covariance, free, varying)
        if dependent or rule == "auto":
            # Barely more rows than columns lie near a plane by chance, which says nothing.
            doubt = max(min(1, len(varying) / size) ** 6, ACROSS if dependent else 0)
            chosen = (1 - doubt) * chosen + doubt * np.diag(np.diag(chosen))
        matrix[np.ix_(varying, varying)] = (chosen + chosen.T) / 2
    return Bandwidth(matrix, rule, tuple(np.flatnonzero(floored).tolist()), dependent)


def _fixed(widths: Floats, d: int) -> Bandwidth:
    if len(widths) not in (1, d):
        raise InputError(
            f"`bandwidth` has {len(widths)} values for {d} columns; "
            "give one per column, or one for all"
        )
    return Bandwidth(np.eye(d) * np.square(widths, dtype=float), "fixed")


def _plug_in(
    bulk: Bulk, columns: Sequence[Column], free: list[int], covariance: Floats, floor: Floats
) -> Floats:
    kernels, scales = bulk.kernels.marginal(free), bulk.scales[free]
    images = with_images(kernels, [columns[index] for index in free], bulk.centre[free], scales)
    units = np.outer(scales, scales)
    return plug_in(kernels, images, bulk.size, covariance / units, floor / units) * units


def _independent(covariance: Floats, candidates: NDArray[np.intp]) -> list[int]:
    """The candidates that are not linear functions of earlier ones, by Gram-Schmidt."""
    unexplained = covariance.copy()
    free = []
    for index in candidates.tolist():
        if unexplained[index, index] > DEPENDENT * covariance[index, index]:
            free.append(index)
            explained = unexplained[index] / np.sqrt(unexplained[index, index])
            unexplained -= np.outer(explained, explained)
    return free


def _extended(
    matrix: Floats, covariance: Floats, free: list[int], varying: NDArray[np.intp]
) -> Floats:
    """Carry the free columns' H over to all varying columns, along the plane that they lie in."""
    spread = np.sqrt(np.diag(covariance)[free])
    scaled = covariance[free] / spread[:, None]
    slopes = np.linalg.solve(scaled[:, free] / spread, scaled[:, varying]) / spread[:, None]
    return np.asarray(slopes.T @ matrix @ slopes)
