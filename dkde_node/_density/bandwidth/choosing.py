"""Apply a rule to the columns that vary freely, and complete H for the others.

A constant column gets its floor. One that is a linear function of earlier columns follows their
bandwidth. `docs/bandwidth.md` has the method.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.bandwidth.bulk import Bulk, bulk_of, unbiased
from dkde_node._density.bandwidth.dependence import extended, free_columns
from dkde_node._density.bandwidth.edges import with_images
from dkde_node._density.bandwidth.floors import spacing_floor
from dkde_node._density.bandwidth.matrices import at_least
from dkde_node._density.bandwidth.plug_in import plug_in
from dkde_node._density.bandwidth.values import SAME_VALUE
from dkde_node._density.columns.seams import unrolled
from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._errors import InputError
from dkde_node._model.definition import BandwidthRule, Column

# The plug-in rule's time grows with the square of this; its answer hardly changes.
PLUG_IN_KERNELS = 128
# Dependent columns get this share of their smoothing variance across the plane that they lie in.
ACROSS = 1e-4


@dataclass(frozen=True)
class Bandwidth:
    """A bandwidth, and what a user should be told about how it came to be."""

    matrix: Floats  # (d, d), positive definite, in kernel space
    rule: str  # "auto", "adaptive", "scott", "silverman" or "fixed"
    floored: tuple[int, ...] = ()  # the constant or rounded columns in which a floor decided
    dependent: bool = False  # the columns are (nearly) linearly dependent, so H was regularised
    floors: tuple[float, ...] = ()  # the least width for each column, if a rule chose H


def choose_bandwidth(
    kernels: Kernels,
    size: float,
    rule: BandwidthRule | float | tuple[float, ...] = "auto",
    columns: Sequence[Column] | None = None,
) -> Bandwidth:
    """The bandwidth for unsmoothed kernels, in kernel space, that stand for `size` rows.

    For "adaptive" it is that of "auto", from which `adaptive.adapt` starts.
    """
    if rule == "adaptive":
        return replace(choose_bandwidth(kernels, size, "auto", columns), rule=rule)
    if not isinstance(rule, str):
        return _fixed(np.atleast_1d(rule), kernels.columns)
    columns = columns or [Column("plain")] * kernels.columns
    size = max(1, size)
    kernels = unrolled(reduce_kernels(kernels, limits.MAX_KERNELS), columns)
    bulk = bulk_of(kernels, size, columns)
    if rule == "auto":
        covariance, negligible = bulk.covariance(), bulk.floors / 10
    else:
        covariance = kernels.moments()[1] * unbiased(size)
        negligible = np.maximum(SAME_VALUE * np.abs(bulk.centre), 1 / limits.MAX_MAGNITUDE)

    constant = np.diag(covariance) <= negligible**2
    varying, floored = np.flatnonzero(~constant).tolist(), np.flatnonzero(constant).tolist()
    free = free_columns(covariance, varying)
    dependent = free != varying
    matrix = np.diag(bulk.floors**2)
    if free:
        block = covariance[np.ix_(free, free)]
        if rule == "auto":
            chosen, rounded = _automatic(bulk, columns, free, block)
            floored += rounded
        else:
            rows = size * (len(free) + 2) / 4 if rule == "silverman" else size
            chosen = block * rows ** (-2 / (len(free) + 4))
        if dependent:
            chosen = extended(chosen, covariance, free, varying)
        if dependent or rule == "auto":
            # Barely more rows than columns lie near a plane by chance, which says nothing.
            doubt = max(min(1, len(varying) / size) ** 6, ACROSS if dependent else 0)
            chosen = (1 - doubt) * chosen + doubt * np.diag(np.diag(chosen))
        matrix[np.ix_(varying, varying)] = (chosen + chosen.T) / 2
    return Bandwidth(matrix, rule, tuple(sorted(floored)), dependent, tuple(bulk.floors))


def _fixed(widths: Floats, d: int) -> Bandwidth:
    if len(widths) not in (1, d):
        raise InputError(
            f"`bandwidth` has {len(widths)} values for {d} columns; "
            "give one per column, or one for all"
        )
    return Bandwidth(np.eye(d) * np.square(widths, dtype=float), "fixed")


def _automatic(
    bulk: Bulk, columns: Sequence[Column], free: list[int], covariance: Floats
) -> tuple[Floats, list[int]]:
    """H for the free columns, and those of them in which the rounding floor decided."""
    kernels, scales = bulk.kernels.marginal(free), bulk.scales[free]
    units = np.outer(scales, scales)
    covariance, rounding = covariance / units, np.diag((bulk.floors[free] / scales) ** 2)

    # On a grid many pairs cost the same, and last digits, which follow the units, must not choose.
    levelled = Kernels(kernels.weights, kernels.means.round(7), kernels.covariances)
    few = reduce_kernels(levelled, PLUG_IN_KERNELS)
    images = with_images(few, [columns[index] for index in free], bulk.centre[free], scales)
    best = plug_in(few, images, bulk.size, covariance, rounding + spacing_floor(few, covariance))

    spacing = spacing_floor(kernels, covariance)
    rounded = np.diag(rounding) > np.maximum(np.diag(best), np.diag(spacing))
    return at_least(best, rounding + spacing) * units, np.array(free)[rounded].tolist()
