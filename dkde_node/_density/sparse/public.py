"""`sparse_kde`, the sparse estimate as users call it."""

import numpy as np
from numpy.typing import ArrayLike

from dkde_node._density.kernels import Floats
from dkde_node._density.mixture import Mixture
from dkde_node._density.sparse.estimate import estimate
from dkde_node._density.sparse.fitting import Method
from dkde_node._density.sparse.sample import Sample
from dkde_node._density.sparse.settings import Settings
from dkde_node._errors import InputError, LimitError
from dkde_node._limits import MAX_COLUMNS, MAX_MAGNITUDE, MAX_WEIGHT


def sparse_kde(
    x: ArrayLike,
    kernels: int | None = None,
    width: ArrayLike | None = None,
    target_width: ArrayLike | None = None,
    method: Method = "d-optimal",
    *,
    weights: ArrayLike | None = None,
) -> Mixture:
    """A density of a few Gaussian kernels, each centred on a row of `x`.

    The kernels are selected, and then weighted, to match a Parzen estimate of all the rows (Chen,
    Hong and Harris, 2008). Time and memory grow in proportion to the rows.

    Args:
        x: (rows, columns); a flat array is one column.
        kernels: The most kernels. Those that the fit does not need are dropped.
        width: Each kernel's standard deviation: one number, or one for each column.
        target_width: The same for the Parzen estimate; about half of `width` works best.
        method: "d-optimal", or "loo" for the slower selection by leave-one-out error.
        weights: One for each row. A weight of 3 is the same as three equal rows.

    Whichever of `kernels`, `width` and `target_width` is None is chosen by cross-validation. The
    result is smooth already, and the same rows in any order give the same result.

    >>> model = sparse_kde([0, 0, 0, 10], kernels=5, width=1, target_width=1)
    >>> model.means.ravel().tolist(), model.weights.round(2).tolist()
    ([0.0, 10.0], [0.75, 0.25])
    """
    rows = _numbers("x", x)
    if rows.ndim not in (1, 2) or rows.size == 0:
        raise InputError(f"`x` is (rows, columns) with at least one of each, not {rows.shape}")
    rows = rows.reshape(len(rows), -1)
    if rows.shape[1] > MAX_COLUMNS:
        raise LimitError(
            f"`x` has {rows.shape[1]} columns, and a mixture has at most {MAX_COLUMNS}; "
            "arrays are (rows, columns), so it may need transposing"
        )
    settings = Settings.checked(rows.shape[1], kernels, width, target_width, method)
    sample = checked_sample(rows, weights)
    model = estimate(sample, settings).kernels()
    return Mixture(model.weights, model.means, model.covariances, float(sample.weights.sum()))


def checked_sample(rows: Floats, weights: ArrayLike | None) -> Sample:
    """The rows that have any weight."""
    usable = (np.abs(rows) <= MAX_MAGNITUDE).all(axis=1)
    if not usable.all():
        raise InputError(
            f"row {usable.argmin()} has a value that is missing, infinite or beyond "
            f"±{MAX_MAGNITUDE:g}; drop such rows ({np.count_nonzero(~usable)} in all)"
        )
    masses = np.ones(len(rows)) if weights is None else _numbers("weights", weights)
    if masses.shape != (len(rows),):
        raise InputError(
            f"the weights have shape {masses.shape}; give one for each of {len(rows)} rows"
        )
    if not ((masses >= 0) & (masses <= MAX_WEIGHT)).all():
        raise InputError(f"every weight must be a number from 0 to {MAX_WEIGHT:g}")
    if not masses.any():
        raise InputError("all weights are zero; give at least one row a positive weight")
    return Sample(rows, masses).where(masses > 0)


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"`{name}` must be an array of numbers: {error}") from None
