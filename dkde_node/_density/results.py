"""What `Mixture` and the clients return when they are asked for an interval or a reason."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.sets import Floats


class Interval(NamedTuple):
    """Figures, and the ends of their confidence intervals. An open side is infinite."""

    value: Any
    lower: Any
    upper: Any


class Explanation(NamedTuple):
    """Columns go by name for a stream, and by number for a `Mixture`."""

    tail: Floats
    culprits: NDArray[np.object_]  # each point's column; None for a point that has no tail
    by_column: dict[Any, Floats]  # each point's tail if that column is left out
