"""Show the bandwidth rule the density that is served: reflected at bounds, wrapped at periods.

Otherwise it takes the jump at a bound for fine detail, and a mode across 0° for two modes.
"""

from collections.abc import Sequence

import numpy as np

from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._model.definition import Column

# Each edge doubles the kernels. Only the images nearest to the data are kept, this many per kernel.
IMAGES_PER_KERNEL = 2
# An edge this many scales away is out of every kernel's reach, and its images could overflow.
FARTHEST_EDGE = 1e6


def with_images(
    kernels: Kernels, columns: Sequence[Column], centre: Floats, scales: Floats
) -> Kernels:
    """Kernels in units of (x − centre) / scales, and their images beyond the columns' edges."""
    limit = (1 + IMAGES_PER_KERNEL) * len(kernels)
    depths = np.zeros(len(kernels))  # the squared distance beyond the edges
    for index, column in enumerate(columns):
        values = kernels.means[:, index]
        parts, part_depths = [kernels], [depths]
        for bound in _bounds(column):
            edge = (bound - centre[index]) / scales[index]
            if abs(edge) < FARTHEST_EDGE:
                parts.append(_moved(kernels, index, -1, 2 * edge))
                part_depths.append(depths + (values - edge) ** 2)
        if column.period is not None and column.period < FARTHEST_EDGE * scales[index]:
            period = column.period / scales[index]
            parts += [_moved(kernels, index, 1, period), _moved(kernels, index, 1, -period)]
            part_depths.append(depths + (values + period - values.max()) ** 2)
            part_depths.append(depths + (values - period - values.min()) ** 2)
        if len(parts) > 1:
            every, depths = Kernels.union(parts), np.concatenate(part_depths)
            nearest = np.argsort(depths, kind="stable")[:limit]
            kernels = Kernels(
                every.weights[nearest], every.means[nearest], every.covariances[nearest]
            )
            depths = depths[nearest]
    return kernels


def _bounds(column: Column) -> list[float]:
    bounds = [bound for bound in (column.lower, column.upper) if bound is not None]
    if column.scale == "log":
        return [float(np.log(bound)) for bound in bounds if bound > 0]
    return bounds


def _moved(kernels: Kernels, index: int, sign: int, shift: float) -> Kernels:
    """The kernels with x replaced by sign·x + shift in one column."""
    signs = np.ones(kernels.columns)
    signs[index] = sign
    means = kernels.means * signs
    means[:, index] += shift
    return Kernels(kernels.weights, means, kernels.covariances * np.outer(signs, signs))
