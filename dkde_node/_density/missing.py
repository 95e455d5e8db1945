"""The ways in which an array says that a cell is missing: a mask, NaT, pandas' NA and None.

numpy's own conversion to floats drops a mask, reads NaT as −9.2e18, and refuses NA.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.sets import Floats

_MISSING_TYPES = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})


def as_array(values: Any, dtype: type | None = None) -> NDArray[Any]:
    """With its mask, also where a list holds masked rows."""
    if isinstance(values, list | tuple) and any(
        issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, values))
    ):
        return np.ma.array(values, dtype)
    return np.asanyarray(values, dtype)


def gaps_in(cells: NDArray[Any]) -> NDArray[np.bool_]:
    """Which cells are missing in one of those ways. NaN needs no help, and is not among them."""
    plain = np.ma.getdata(cells)
    gaps = np.ma.getmaskarray(cells) if not plain.dtype.names else np.zeros(plain.shape, bool)
    if plain.dtype.kind in "mM":
        return np.asarray(gaps | np.isnat(plain))
    if plain.dtype.kind == "O":
        return np.asarray(gaps | np.reshape([*map(_is_gap, plain.flat)], plain.shape).astype(bool))
    return gaps


def as_floats(values: Any) -> Floats:
    """With NaN in every gap."""
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return np.asarray(values, dtype=float)
    cells = as_array(values)
    gaps = gaps_in(cells)
    if not gaps.any():
        return np.asarray(cells if cells.dtype.kind in "biuf" else values, dtype=float)
    try:
        return np.where(gaps, np.nan, np.asarray(values, dtype=float))
    except (TypeError, ValueError):
        floats = np.full(cells.shape, np.nan)
        floats[~gaps] = np.ma.getdata(cells)[~gaps].astype(float)
        return floats


def as_objects(values: Any) -> NDArray[np.object_]:
    """With None in every gap."""
    cells = as_array(values, object)
    return np.where(gaps_in(cells), np.array(None), np.ma.getdata(cells))


def _is_gap(cell: object) -> bool:
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return bool(np.isnat(cell))
    return type(cell).__name__ in _MISSING_TYPES
