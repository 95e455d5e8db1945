"""Turn a batch of rows into a bounded set of kernels."""

from dkde_node._density.kernels import Floats, Kernels, MergeCost
from dkde_node._density.reduction import reduce_kernels


def summarise_rows(
    rows: Floats, weights: Floats | None, limit: int, cost: MergeCost = "balanced"
) -> Kernels:
    """At most `limit` kernels with the weight, mean and covariance of the finite (n, d) rows."""
    parts: list[Kernels] = []
    for start in range(0, len(rows), 256):
        chunk = slice(start, start + 256)
        parts.append(Kernels.at_rows(rows[chunk], None if weights is None else weights[chunk]))
        parts = [reduce_kernels(Kernels.union(parts), limit, cost)]
    return parts[0]
