"""`sparse_kde`, the sparse estimate as users call it."""

from numpy.typing import ArrayLike

from dkde_node._density import arguments
from dkde_node._density.mixture import Mixture
from dkde_node._density.sparse.estimate import estimate
from dkde_node._density.sparse.fitting import Method
from dkde_node._density.sparse.sample import Sample
from dkde_node._density.sparse.settings import SparseSettings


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
    rows = arguments.table("x", x)
    settings = SparseSettings.checked(rows.shape[1], kernels, width, target_width, method)
    sample = Sample.checked(rows, weights)
    model = estimate(sample, settings).kernels()
    return Mixture(model.weights, model.means, model.covariances, float(sample.weights.sum()))
