"""The hot loops in plain numpy: the oracles of the compiled ones, and the fallback without them.

Each function has a twin of the same signature in `native/`. Like the twins, they work in place or
fill the caller's arrays, and return how many results they wrote.
"""

import numpy as np

from dkde_node._density.kernels import Floats

KernelArrays = tuple[Floats, Floats, Floats]  # writable weights, means and covariances
LANES = 32  # kernels in one block of an evaluation table


def fuse_copies(kernels: KernelArrays) -> int:
    """Move the distinct kernels to the front, each with the weight of all its copies."""
    weights, means, covariances = kernels
    shapes = np.hstack([means, covariances.reshape(len(means), means.shape[1] ** 2)]) + 0.0
    firsts: dict[bytes, int] = {}
    for i, shape in enumerate(shapes):
        first = firsts.setdefault(shape.tobytes(), i)
        if first != i:
            weights[first] += weights[i]
    return _keep(kernels, list(firsts.values()))


def merge_cheapest(kernels: KernelArrays, positions: Floats, limit: int, weighted: bool) -> int:
    """Merge the cheapest pair until `limit` kernels are left, and move those to the front.

    With δ between the (d, k) positions, a pair costs w₁w₂/(w₁+w₂)·‖δ‖⁶ if `weighted`, else ‖δ‖².
    Each kernel remembers its cheapest partner, and looks again when either of them has merged.
    """
    weights, count = kernels[0], len(kernels[0])
    positions = positions.copy()
    gone = np.zeros(count, dtype=bool)
    least, partners = np.empty(count), np.empty(count, dtype=np.intp)

    def look(i: int) -> None:
        costs = ((positions - positions[:, i, None]) ** 2).sum(axis=0)
        if weighted:
            costs = costs * costs * costs / (1 / weights + 1 / weights[i])
        costs[gone] = costs[i] = np.inf
        partners[i] = costs.argmin()
        least[i] = costs[partners[i]]

    for i in range(count):
        look(i)
    for _ in range(count - limit):
        i = int(least.argmin())
        heavy, light = sorted((i, int(partners[i])), key=lambda k: (-weights[k], k))
        share = _absorb(kernels, heavy, light)
        positions[:, heavy] += share * (positions[:, light] - positions[:, heavy])
        gone[light], least[light], partners[heavy] = True, np.inf, light
        for i in np.flatnonzero(((partners == heavy) | (partners == light)) & ~gone).tolist():
            look(i)
    return _keep(kernels, np.flatnonzero(~gone).tolist())


def _absorb(kernels: KernelArrays, heavy: int, light: int) -> float:
    """Centred moments, as a step from the heavier kernel: what the two share stays exact."""
    weights, means, covariances = kernels
    weights[heavy] += weights[light]
    share = float(weights[light] / weights[heavy])
    offset = means[light] - means[heavy]
    change = covariances[light] - covariances[heavy]
    covariances[heavy] += share * (change + (1 - share) * np.outer(offset, offset))
    means[heavy] += share * offset
    return share


def _keep(kernels: KernelArrays, kept: list[int]) -> int:
    for array in kernels:
        array[: len(kept)] = array[kept]
    return len(kept)


def log_density(table: Floats, points: Floats, out: Floats) -> int:
    """The log of the sum of the kernels in an `Evaluator`'s table, at each point."""
    columns = points.shape[1]
    fields = np.hstack(list(table))
    heights, means = fields[0], fields[1 : 1 + columns]
    whiteners = np.zeros((columns, columns, len(heights)))
    whiteners[np.tril_indices(columns)] = fields[1 + columns :]
    step = 1 + 65_536 // means.size
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for start in range(0, len(points), step):
            offsets = points[start : start + step, :, None] - means
            white = np.einsum("rck,nck->nrk", whiteners, offsets)
            terms = np.fmax(heights - (white * white).sum(axis=1) / 2, -np.inf)  # NaN: overflow
            largest = np.nan_to_num(terms.max(axis=1))
            total = np.exp(terms - largest[:, None]).sum(axis=1)
            out[start : start + step] = largest + np.log(total)
    return len(points)
