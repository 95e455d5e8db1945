"""The numpy twin of rounding.c, which explains the method.

Kernels are *factored* here: their third array holds each covariance's lower triangular factor.
"""

import math

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.numpy_reducing import KernelArrays
from dkde_node._density.kernels.sets import Floats

Mask = NDArray[np.bool_]

PRECISIONS = 6, 7, 8, 10, 12, 16, 21  # bits of a factor's largest entry
WEIGHT_BITS = 4  # a weight has this many more, after its leading 1
LARGEST_MULTIPLE = 2.0**50  # of a step: sums and differences of two stay exact
HEAVIEST = 1e40  # far above the most nodes, each full of the heaviest rows
STEPPED = 2.0**-600, 2.0**600  # the sizes of a factor's row at which its steps can be counted

_FINE_PRECISION = 14
_FEW_KERNELS = 16  # are never rounded
_FEW_ROWS = 64  # nor are these, if none has merged
_FEW_COLUMNS = 4  # with more, the many moments add up to a larger change
_KERNELS_PER_MOMENT = 3  # the least that leave a choice of weights to change
_MOST_LINEAR = 45  # moments that weights alone restore: those of 8 columns
_DOMINANT = 1 / 16  # of the weight, or four times that of a variance: such a kernel stays exact
_HARMLESS = 1 / 32  # a relative change of a weight


def factorise(covariances: Floats) -> Floats:
    """Cholesky factors that allow singular matrices: a vanishing pivot leaves its column zero."""
    rest = covariances.copy()
    factors = np.zeros(rest.shape)
    for j in range(rest.shape[1]):
        pivot = rest[:, j, j]
        is_real = pivot > np.maximum(1e-12 * covariances[:, j, j], 0)
        column = factors[:, j:, j] = (
            rest[:, j:, j] / np.sqrt(np.where(is_real, pivot, np.inf))[:, None]
        )
        rest[:, j + 1 :, j + 1 :] -= column[:, 1:, None] * column[:, None, 1:]
    return factors


def round_mixture(exact: KernelArrays, floor: float) -> tuple[KernelArrays, int]:
    """The mixture, rounded if that does no harm, and its precision."""
    if len(exact[0]) > (_FEW_KERNELS if exact[2].any() else _FEW_ROWS):
        with np.errstate(all="ignore"):  # whatever overflows fails a check
            job = _Job(exact, floor)
            first = 3 if exact[1].shape[1] > _FEW_COLUMNS else 0
            for precision in PRECISIONS[first:] if job.can_restore else ():
                if rounded := job.rounded(precision):
                    return rounded, precision
            if first and job.is_possible and (rounded := job.with_its_mean(_FINE_PRECISION)):
                return rounded, _FINE_PRECISION
    return exact, PRECISIONS[0]


class _Frame:
    """The units in which the moments of the chosen kernels are of about size 1."""

    def __init__(self, kernels: KernelArrays, chosen: Mask) -> None:
        weights, means, factors = (array[chosen] for array in kernels)
        self.weight = weights.sum()
        shares = weights / self.weight
        self.centre = means[0] + shares @ (means - means[0])
        variances = shares @ ((means - self.centre) ** 2 + (factors**2).sum(axis=2))
        self.scale = np.where(variances > 0, variances**-0.5, 0)

    def moments(self, kernels: KernelArrays) -> Floats:
        """What each kernel adds to the weight, to each mean, and to each second moment."""
        weights, means, factors = kernels
        z, roots = (means - self.centre) * self.scale, factors * self.scale[:, None]
        seconds = z[:, :, None] * z[:, None, :] + roots @ roots.transpose(0, 2, 1)
        rows, columns = np.tril_indices(z.shape[1])
        terms = np.column_stack([np.ones(len(z)), z, seconds[:, rows, columns]])
        return np.asarray(terms * (weights / self.weight)[:, None])


class _Job:
    def __init__(self, exact: KernelArrays, floor: float) -> None:
        weights, means, factors = self._exact = exact
        count, d = means.shape
        moments = (d + 1) * (d + 2) // 2
        by_weights = moments <= _MOST_LINEAR and count >= _KERNELS_PER_MOMENT * moments
        self._linear = moments if by_weights else 1 + d
        self._least = np.maximum(weights.min(), np.where(weights >= floor, floor, 0))

        is_row = ~factors.any(axis=(1, 2))
        shares = np.abs(_Frame(exact, np.full(count, True)).moments(exact))
        influence = np.maximum(shares[:, 0], shares.max(axis=1) / 4)
        stays = (influence >= max(_DOMINANT, 4 / count)) | (is_row & (weights % 1 == 0))
        stays |= weights > HEAVIEST / 2
        few_merged = count - is_row.sum() < _KERNELS_PER_MOMENT * self._linear
        has_slack = weights * (1 - 2 * _HARMLESS) >= self._least
        self._counted, self._absorbing = ~stays, ~stays & has_slack & (~is_row | few_merged)
        self._host: int | None = None
        self.is_possible = self.can_restore = not stays.all()
        if not self.is_possible:
            return
        self._frame = frame = _Frame(exact, self._counted)
        self._target = frame.moments(exact)[self._counted].sum(axis=0)
        if not by_weights:
            widths = factors.diagonal(axis1=1, axis2=2) * frame.scale
            narrowest = widths.min(axis=1, where=frame.scale > 0, initial=np.inf)
            room = np.where(stays, 0, weights * narrowest**2)
            self.can_restore = bool(room.max() > 0)
            if self.can_restore:
                self._host = int(room.argmax())
                self._absorbing[self._host] = False

    def with_its_mean(self, precision: int) -> KernelArrays | None:
        """For kernels that are flat in flags and codes, and so cannot restore a covariance."""
        self._linear, self._host = 1 + self._exact[1].shape[1], None
        out = self._on_grids(precision)
        is_restored = self._restore_by_weights(out)
        is_exact = np.abs(self._missing(out)[: self._linear]).max() <= 5e-13
        return out if is_restored and is_exact else None

    def rounded(self, precision: int) -> KernelArrays | None:
        out = self._on_grids(precision)
        if not (self._restore_by_weights(out) and self._restore_by_host(out)):
            return None
        missing = np.abs(self._missing(out))
        is_exact = missing[: 1 + out[1].shape[1]].max() <= 5e-13 and missing.max() <= 5e-11
        return out if is_exact else None

    def _missing(self, kernels: KernelArrays) -> Floats:
        return np.asarray(self._target - self._frame.moments(kernels)[self._counted].sum(axis=0))

    def _on_grids(self, precision: int) -> KernelArrays:
        weights, means, factors = self._exact
        chosen = self._counted & (np.arange(len(weights)) != self._host)
        unit = np.ldexp(1.0, np.frexp(weights)[1] - precision - WEIGHT_BITS - 1)
        short = np.floor(weights / unit + 0.5) * unit
        short += unit * (short < self._least)

        largest, most = np.abs(factors).max(axis=2), (1 << precision) - 1
        step = np.ldexp(1.0, np.frexp(largest)[1] - precision)
        places = np.rint(means / step) * step
        fits = chosen[:, None] & (STEPPED[0] <= largest) & (largest < STEPPED[1])
        fits &= np.abs(means / step) < LARGEST_MULTIPLE - 1
        fits &= (means.min(axis=0) <= places) & (places <= means.max(axis=0))
        rows = np.clip(np.rint(factors / step[..., None]), -most, most) * step[..., None]
        return (
            np.where(chosen, short, weights),
            np.where(fits, places, means),
            np.where(fits[..., None], rows, factors),
        )

    def _restore_by_weights(self, out: KernelArrays) -> bool:
        terms = self._frame.moments(out)[:, : self._linear]
        pivots, changes = _solve(
            np.where(self._absorbing[:, None], terms, 0), self._missing(out)[: self._linear]
        )
        if not pivots:
            return True
        weights, exact = out[0], self._exact[0]
        grain = math.ldexp(1, math.frexp(self._frame.weight)[1] - 46)
        weights[pivots] += grain * np.rint(weights[pivots] * changes / grain)
        weights[pivots[0]] += (exact - weights).sum()
        in_all = np.abs(weights[pivots] / exact[pivots] - 1)
        return bool(np.abs(changes).max() <= _HARMLESS and in_all.max() <= 2 * _HARMLESS)

    def _restore_by_host(self, out: KernelArrays) -> bool:
        if self._host is None:
            return True
        before, scale = self._exact[2][self._host], self._frame.scale
        rows, columns = np.tril_indices(len(scale))
        change, spreads = np.zeros(before.shape), np.where(scale > 0, 1 / scale, 0)
        change[rows, columns] = change[columns, rows] = self._missing(out)[self._linear :]
        change *= np.outer(spreads, spreads) * (self._frame.weight / out[0][self._host])
        after = out[2][self._host] = factorise((before @ before.T + change)[None])[0]
        return bool((np.abs(after - before).diagonal() <= before.diagonal() / 16).all())


def _solve(rows: Floats, missing: Floats) -> tuple[list[int], Floats]:
    """Gram-Schmidt with pivoting: a few rows, and the multiples of them that sum to `missing`."""
    pivots: list[int] = []
    loadings, parts = [], []
    while len(pivots) < len(missing) and np.abs(missing).max() > 1e-14:
        lengths = (rows * rows).sum(axis=1)
        if not lengths.max() > 1e-30:
            break
        pivots.append(int(lengths.argmax()))
        direction = rows[pivots[-1]] / math.sqrt(lengths.max())
        loadings.append(rows @ direction)
        parts.append(missing @ direction)
        rows, missing = rows - np.outer(loadings[-1], direction), missing - parts[-1] * direction
    changes = np.array(parts)
    for p in reversed(range(len(pivots))):
        changes[p] -= changes[p + 1 :] @ loadings[p][pivots[p + 1 :]]
        changes[p] /= loadings[p][pivots[p]]
    return pivots, changes
