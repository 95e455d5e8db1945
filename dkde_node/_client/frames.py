"""Arrays, data frames, Series and dicts as rows of numbers. Nothing here imports pandas."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from dkde_node._density.kernels.sets import Floats
from dkde_node._density.missing import as_array, as_objects, gaps_in
from dkde_node._errors import InputError
from dkde_node._model.offered import loosely
from dkde_node._sources.tables.notes import listed, shown


class Frame(Protocol):
    @property
    def columns(self) -> Any: ...
    def __getitem__(self, name: Any, /) -> Any: ...


Data = ArrayLike | Frame | Mapping[str, ArrayLike] | Sequence[Mapping[str, Any]]


def named_columns(data: Any) -> dict[str, Any] | None:
    """Each column under its name; None if the columns go by position."""
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return {str(key): [row.get(key) for row in data] for key in keys}
    if isinstance(data, Mapping):
        names = list(data)
    elif hasattr(data, "columns"):
        names = list(data.columns)
        if names == list(range(len(names))):  # what a frame gets when it is given no names
            return None
    elif isinstance(data, np.ndarray):
        names = list(data.dtype.names or ())
    else:
        name = getattr(data, "name", None)
        return {name: data} if isinstance(name, str) and name else None
    if len(set(names)) < len(names):
        raise InputError(f"some of the columns {listed(names)} share a name; rename them")
    return {str(name): data[name] for name in names} or None


def matching(wanted: Sequence[str], offered: Sequence[str]) -> list[str] | None:
    """The offered name for each wanted one, ignoring case if need be; None if one is missing."""
    found = []
    for name in wanted:
        alike = [other for other in offered if loosely(other) == loosely(name)]
        if name not in alike and len(alike) != 1:
            return None
        found.append(name if name in alike else alike[0])
    return found


def picked(columns: Mapping[str, Any], wanted: Sequence[str]) -> Floats:
    names = matching(wanted, list(columns))
    if not names:
        raise InputError(
            f"the columns {listed(wanted)} are needed, but the data has {listed(list(columns))}; "
            "rename them, or give a plain array in that order"
        )
    values = [np.atleast_1d(numbers(f"column {shown(name)}", columns[name])) for name in names]
    if any(column.shape != (len(values[0]),) for column in values):
        raise InputError(f"the columns {listed(names)} must be flat, and of one length")
    return np.column_stack(values)


def rows_of(what: str, data: Any) -> Floats:
    """(rows, columns), where a flat array is one column."""
    values = numbers(what, data)
    if values.ndim > 2:
        raise InputError(f"{what} has the shape {values.shape}; give (rows, columns)")
    return values if values.ndim == 2 else values.reshape(-1, 1)


def numbers(what: str, data: Any) -> Floats:
    """A cell that is no number becomes NaN, so that it spoils its row and not the batch."""
    try:
        cells = as_array(data)
    except ValueError:
        raise InputError(f"the rows of {what} differ in length") from None
    if cells.dtype.kind in "biuf":
        return np.ma.filled(cells.astype(float), np.nan)
    if cells.dtype.kind in "OU":
        cells = as_objects(cells)
        values = np.array([_number(cell) for cell in cells.flat]).reshape(cells.shape)
        if not np.isnan(values).all() or all(map(_is_missing, cells.flat)):
            return values
    if cells.size and gaps_in(cells).all():
        return np.full(cells.shape, np.nan)
    raise InputError(
        f"{what} holds no plain numbers but values such as {listed(cells.ravel()[:1].tolist())}; "
        "convert it, or choose other columns"
    )


def labels_of(data: Any) -> list[object]:
    """Text, numbers and None, which the node turns into labels."""
    cells = np.atleast_1d(as_objects(data)).tolist()
    plain = (cell.item() if isinstance(cell, np.generic) else cell for cell in cells)
    return [
        cell if isinstance(cell, str | int | float) else None if _is_missing(cell) else str(cell)
        for cell in plain
    ]


def as_json(rows: Floats) -> list[list[float | str]]:
    """JSON has no infinity, and null would count as missing, so it goes as text."""
    cells: list[list[float | str]] = rows.tolist()
    for row, column in np.argwhere(np.isinf(rows)):
        cells[row][column] = str(cells[row][column])
    return cells


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        return math.nan


def _is_missing(cell: object) -> bool:
    return str(cell) in ("None", "<NA>", "NaT", "nan", "NA", "")
