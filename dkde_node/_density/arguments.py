"""Check the arrays that users hand to `Mixture`, and say what is wrong with them."""

import operator
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import SMALLEST_WEIGHT, Floats, Kernels, MergeCost
from dkde_node._density.missing import as_floats
from dkde_node._errors import InputError, LimitError

_ROUNDING = 1e-8  # in correlations


def numbers(name: str, values: ArrayLike) -> Floats:
    try:
        return as_floats(values)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"`{name}` must be an array of numbers: {error}") from None


def finite(name: str, values: ArrayLike, largest: float = limits.MAX_MAGNITUDE) -> Floats:
    array = numbers(name, values)
    if array.size and not -largest <= array.min() <= array.max() <= largest:
        raise InputError(
            f"`{name}` holds a value that is missing, infinite or beyond ±{largest:g}; drop it"
        )
    return array


def whole(name: str, value: int, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"`{name}` must be a whole number from {least} up, not {value!r}")
    return operator.index(value)


def table(name: str, values: ArrayLike) -> Floats:
    """One or more finite rows. A flat array is one column."""
    rows = finite(name, values)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"`{name}` has the shape {rows.shape}; give (rows, columns), not empty")
    if rows.shape[1] > limits.MAX_COLUMNS:
        raise LimitError(
            f"`{name}` has {rows.shape[1]} columns, and the limit is {limits.MAX_COLUMNS}; "
            "arrays are (rows, columns), so it may need transposing"
        )
    return rows


def points(values: ArrayLike, columns: int) -> Floats:
    """Rows of that many columns; with several columns, a flat array is one row."""
    rows = numbers("points", values)
    if rows.ndim < 2:
        rows = rows.reshape((-1, 1) if columns == 1 else (1, -1))
    if rows.shape[1:] != (columns,):
        raise InputError(f"`points` has the shape {rows.shape}; give (rows, {columns})")
    return rows


def confidence(value: float) -> float:
    level = numbers("interval", value)
    if level.ndim or not 0 < level < 1:
        raise InputError(f"`interval` must lie between 0 and 1, such as 0.95, not {value!r}")
    return float(level)


def weights(values: ArrayLike, count: int, name: str = "weights") -> Floats:
    masses = finite(name, values)
    if masses.shape != (count,):
        raise InputError(f"`{name}` has the shape {masses.shape}; give {count} in a flat array")
    if masses.min() < 0 or masses.max() < SMALLEST_WEIGHT:
        raise InputError(f"`{name}` must not be negative, nor all 0")
    return masses


def masses(given: ArrayLike | None, counts: ArrayLike | None, rows: int) -> tuple[Floats, Floats]:
    """Each row's weight times its count, and its count."""
    repeats = np.ones(rows) if counts is None else weights(counts, rows, "counts")
    total = repeats if given is None else weights(given, rows) * repeats
    return weights(total, rows, "weights` times `counts"), repeats


def covariances(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Symmetric, positive semidefinite matrices. In one column they may be plain variances."""
    matrices = finite(name, values, 100 * limits.MAX_MAGNITUDE**2)
    if shape[-1] == 1 and matrices.size == np.prod(shape):
        matrices = matrices.reshape(shape)
    if matrices.shape != shape:
        raise InputError(f"`{name}` has the shape {matrices.shape}; give {shape}")
    variances = matrices.diagonal(axis1=-2, axis2=-1)
    spreads = np.sqrt(np.where(variances == 0, 1, np.abs(variances)))
    with np.errstate(over="ignore"):
        scaled = np.clip(matrices / spreads[..., :, None] / spreads[..., None, :], -2, 2)
    if np.abs(scaled - scaled.mT).max() > _ROUNDING:
        raise InputError(f"`{name}` must be symmetric")
    if np.linalg.eigvalsh(scaled).min() < -_ROUNDING:
        raise InputError(f"`{name}` must be positive semidefinite: no variance may be negative")
    return (matrices + matrices.mT) / 2


def kernels(masses: ArrayLike, means: ArrayLike, spreads: ArrayLike) -> Kernels:
    """Copies of the arrays, without the kernels that weigh nothing."""
    centres = table("means", means)
    count, columns = centres.shape
    checked = weights(masses, count)
    matrices = covariances("covariances", spreads, (count, columns, columns))
    kept = checked > 0
    return Kernels(checked[kept], centres[kept], matrices[kept])


def bandwidth(values: ArrayLike, columns: int) -> Floats:
    """The matrix H, from itself or from standard deviations."""
    widths = numbers("bandwidth", values)
    if widths.ndim >= 2:
        return covariances("bandwidth", widths, (columns, columns))
    if widths.size not in (1, columns) or (finite("bandwidth", widths) < 0).any():
        raise InputError(
            f"`bandwidth` must be a ({columns}, {columns}) matrix, or standard deviations that "
            "are not negative: one per column, or one for all"
        )
    return np.eye(columns) * widths**2


def side(name: str, bounds: ArrayLike | None, columns: int, open_: float) -> Floats:
    """Of a box, with `open_` where it has no bound."""
    if bounds is None:
        return np.full(columns, open_)
    given = np.atleast_1d(numbers(name, bounds))
    if given.shape != (columns,):
        raise InputError(f"`{name}` has the shape {given.shape}; give one bound per column")
    return np.where(np.isnan(given), open_, given)


def cost(name: MergeCost) -> MergeCost:
    if name not in get_args(MergeCost):
        raise InputError(f"unknown cost {name!r}; choose balanced or closest")
    return name
