"""Values that repeat, such as flags, codes and zeros. Kernels on them merge with each other first.

Such a kernel keeps no variance in that column, so the value stays exact however often it merges.
Nothing is declared and nothing travels: each reduction finds the values again in its kernels.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.sets import Floats, Kernels

Places = NDArray[np.intp]

FEW_VALUES = 32  # a column with no more is one of codes
HEAVY_SHARE = 0.08  # of a column's weight, for a value among many
_FEWEST_KERNELS = 8  # below that, a reduction is meant to be coarse
_KERNELS_PER_STRATUM = 2.5  # at least, on average
_LOOKED_AT = 1024  # of many rows


class Strata(NamedTuple):
    places: Places  # of each kernel's stratum
    codes: list[NDArray[np.int8]]  # of each kernel, in the columns of codes that are kept apart

    def rarities(self, weights: Floats) -> Floats:
        """How many times lighter than an even share each kernel's rarest code is: 1 at least."""
        found = np.ones(len(weights))
        for codes in self.codes:
            masses = np.bincount(codes, weights)
            found = np.maximum(found, masses.sum() / np.count_nonzero(masses) / masses[codes])
        return found.clip(max=1e6)


def repeated_values(
    weights: Floats, values: Floats, total: float, most: int
) -> tuple[Floats, bool]:
    """Of the exact values of a column, those to keep apart, and whether they are all its codes."""
    order = values.argsort()
    values = values[order]
    starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    shares = np.add.reduceat(weights[order], starts) / total
    if len(starts) <= most and shares.sum() > 0.5:
        return values[starts], True
    return values[starts[shares >= HEAVY_SHARE]], False


def strata_of(kernels: Kernels, limit: int) -> Strata | None:
    """For a reduction to `limit`. None if no value repeats."""
    if kernels.columns == 1 or limit < _FEWEST_KERNELS:
        return None
    exact = kernels.covariances.diagonal(axis1=1, axis2=2) == 0
    return _strata(kernels.weights, kernels.means, exact, limit)


def strata_of_rows(rows: Floats, weights: Floats | None, limit: int) -> Strata | None:
    if rows.shape[1] == 1 or limit < _FEWEST_KERNELS:
        return None
    return _strata(weights, rows, None, limit)


def _strata(
    weights: Floats | None, means: Floats, exact: NDArray[np.bool_] | None, limit: int
) -> Strata | None:
    most, found = min(FEW_VALUES, limit // 4), []
    for at, values, are_all in _candidates(weights, means, exact, most):
        column, codes = np.ascontiguousarray(means[:, at]), np.zeros(len(means), np.int8)
        for code, value in enumerate(values.tolist(), 1):
            codes += (column == value) * np.int8(code)
        if exact is not None:
            codes *= exact[:, at]
        elif are_all and not codes.all():  # rare codes, which the sample lacked
            rare, which = np.unique(column[codes == 0], return_inverse=True)
            if len(values) + len(rare) <= most:
                codes[codes == 0] = len(values) + 1 + which
        if codes.min() < codes.max():
            # Codes have no order, so a kernel that spans several tells the least.
            found.append(((not are_all, are_all and len(values) < 3, at), codes))
    strata, kept = None, []
    for (is_single, _, _), codes in sorted(found, key=lambda one: one[0]):
        both = codes.astype(np.intp) if strata is None else strata * (FEW_VALUES + 1) + codes
        is_used = np.bincount(both) > 0
        if np.count_nonzero(is_used) * _KERNELS_PER_STRATUM <= limit:
            strata = (is_used.cumsum() - 1).take(both)
            kept += [] if is_single else [codes]
    return None if strata is None else Strata(strata, kept)


def _candidates(
    weights: Floats | None, means: Floats, exact: NDArray[np.bool_] | None, most: int
) -> list[tuple[int, Floats, bool]]:
    if exact is None and len(means) > _LOOKED_AT:
        some = np.random.default_rng(0).integers(len(means), size=_LOOKED_AT)
        means, weights = means[some], None if weights is None else weights[some]
    weights = np.ones(len(means)) if weights is None else weights
    total = float(weights.sum())
    if exact is not None and (weights @ exact).max() < HEAVY_SHARE * total:
        return []
    ordered = np.sort(means, axis=0)
    ties = np.count_nonzero(ordered[1:] == ordered[:-1], axis=0)
    found = []
    for at in np.flatnonzero(ties).tolist():
        own = slice(None) if exact is None else exact[:, at]
        if len(values := means[own, at]):
            repeated, are_all = repeated_values(weights[own], values, total, most)
            found += [(at, repeated, are_all)] if len(repeated) else []
    return found
