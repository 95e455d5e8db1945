"""Choose the matrix H that is added to every kernel, from the mixture and its size alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dkde_node._density.definition import BandwidthRule, Column
from dkde_node._density.kernels import Floats, Kernels
from dkde_node._errors import InputError


@dataclass(frozen=True)
class Bandwidth:
    """A bandwidth, and what a user should be told about how it came to be."""

    matrix: Floats  # (d, d), positive definite, in kernel space
    rule: str  # "auto", "scott", "silverman" or "fixed"
    floored: tuple[int, ...] = ()  # the columns in which a floor decided
    dependent: bool = False  # the columns are (nearly) linearly dependent, so H was regularised


def choose_bandwidth(
    kernels: Kernels,
    size: float,
    rule: BandwidthRule | float | tuple[float, ...] = "auto",
    columns: Sequence[Column] | None = None,
) -> Bandwidth:
    """The bandwidth for unsmoothed kernels that stand for `size` rows."""
    d = kernels.columns
    if not isinstance(rule, str):
        widths = np.atleast_1d(rule)
        if len(widths) not in (1, d):
            raise InputError(
                f"`bandwidth` has {len(widths)} values for {d} columns; "
                "give one per column, or one for all"
            )
        return Bandwidth(np.eye(d) * widths**2, "fixed")
    mean, covariance = kernels.moments()
    spread = np.sqrt(np.diag(covariance))
    constant = spread <= 1e-15 * np.abs(mean)
    spread = np.where(constant, np.where(mean == 0, 1, np.abs(mean)) * 1e-3, spread)
    correlation = covariance / np.outer(spread, spread)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    shape = (vectors * np.maximum(values, 1e-6)) @ vectors.T * np.outer(spread, spread)
    factor = (size * ((d + 2) / 4 if rule == "silverman" else 1)) ** (-2 / (d + 4))
    floored = tuple(np.flatnonzero(constant).tolist())
    return Bandwidth(factor * shape, rule, floored, bool(values[0] < 1e-6))
