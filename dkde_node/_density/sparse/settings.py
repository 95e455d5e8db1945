"""What a user fixes of a sparse estimate, and the plans that this leaves open."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from dkde_node._density import arguments
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.sparse.fitting import Method, Plan
from dkde_node._errors import InputError, LimitError
from dkde_node._limits import MAX_MAGNITUDE, MAX_SPARSE_KERNELS, MIN_SPARSE_WIDTH

_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 26, 34, 48, 64, 90, MAX_SPARSE_KERNELS)


@dataclass(frozen=True, slots=True, eq=False)
class SparseSettings:
    """None means "choose from the data"."""

    size: int | None = None
    widths: Floats | None = None  # (d,)
    target_widths: Floats | None = None  # (d,)
    method: Method = "d-optimal"

    @classmethod
    def checked(
        cls,
        columns: int,
        kernels: int | None,
        width: ArrayLike | None,
        target_width: ArrayLike | None,
        method: Method,
    ) -> SparseSettings:
        """From the arguments of the public functions."""
        if method not in get_args(Method):
            raise InputError(f"`method` is 'd-optimal' or 'loo', not {method!r}")
        return cls(
            None if kernels is None else _size(kernels),
            None if width is None else _widths("width", width, columns),
            None if target_width is None else _widths("target_width", target_width, columns),
            method,
        )

    def plans(self, pairs: Sequence[tuple[Floats, Floats]]) -> list[list[Plan]]:
        """For each pair of widths and target widths, the plans in order of size."""
        # Leave-one-out selection stops by itself, so it needs only a cap.
        open_sizes = _SIZES[-1:] if self.method == "loo" else _SIZES
        sizes = open_sizes if self.size is None else (self.size,)
        return [[Plan(size, *pair, self.method) for size in sizes] for pair in pairs]


def _size(kernels: int) -> int:
    size = arguments.whole("kernels", kernels, 1)
    if size > MAX_SPARSE_KERNELS:
        raise LimitError(
            f"`kernels` is at most {MAX_SPARSE_KERNELS}, not {size}; "
            "Mixture.from_samples makes larger mixtures"
        )
    return size


def _widths(name: str, given: ArrayLike, columns: int) -> Floats:
    try:
        widths = np.broadcast_to(np.asarray(given, dtype=float), columns).copy()
    except (TypeError, ValueError):
        raise InputError(
            f"`{name}` is one number, one for each of the {columns} columns, or None to choose; "
            f"not {given!r}"
        ) from None
    if not ((widths >= MIN_SPARSE_WIDTH) & (widths <= MAX_MAGNITUDE)).all():
        raise InputError(
            f"`{name}` is a standard deviation from {MIN_SPARSE_WIDTH:g} to {MAX_MAGNITUDE:g}, "
            f"not {given!r}"
        )
    return widths
