"""Rows of numbers in a JSON body. A bad cell spoils its row, and never the batch."""

import json
import math
from typing import TypeVar

import msgspec
import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import Floats
from dkde_node._errors import InputError, LimitError

T = TypeVar("T")

Cell = float | str | None
Rows = list[list[Cell] | Cell]

# Generous for the largest allowed body. They are counted first, since decoding takes the memory.
_MOST_LISTS = 4 * limits.MAX_ROWS
_MOST_VALUES = (limits.MAX_COLUMNS + limits.MAX_TAGS + 4) * limits.MAX_ROWS


def decode_json(data: bytes, type: type[T]) -> T:
    """The body as that type. 1e999, NaN and Infinity are read as Python's `json` writes them."""
    if data.count(b"[") + data.count(b"{") > _MOST_LISTS or data.count(b",") > _MOST_VALUES:
        raise LimitError(
            f"the body holds more than {limits.MAX_ROWS:,} rows of {limits.MAX_COLUMNS} columns "
            "can; send it in smaller batches"
        )
    try:
        # msgspec is four times quicker, but only `json` reads those three, and says what is wrong.
        try:
            return msgspec.json.decode(data, type=type)
        except msgspec.DecodeError as error:
            # A wrong shape is refused at once: a large body would take `json` seconds.
            if isinstance(error, msgspec.ValidationError) and "out of range" not in str(error):
                raise
        document = json.loads(data.decode(), parse_int=_integer)
        msgspec.json.encode(document)  # refuses half a surrogate pair, which `json` lets in
        return msgspec.convert(document, type)
    except msgspec.ValidationError as error:
        raise InputError(f"the body is not as expected: {str(error)[:300]}") from None
    except RecursionError:
        raise InputError("the body is nested too deeply; send a list of rows of numbers") from None
    except ValueError as error:
        raise InputError(f"the body is not JSON in UTF-8: {str(error)[:300]}") from None


def rows_to_array(rows: Rows, width: int | None) -> Floats:
    """An (n, width) array, with NaN for null and for text that is no number.

    A flat list is one column. Without a `width`, the first row sets it.
    """
    if len(rows) > limits.MAX_ROWS:
        raise LimitError(
            f"{len(rows):,} rows are over the limit of {limits.MAX_ROWS:,}; send smaller batches"
        )
    if width is None:
        width = next((len(row) for row in rows if isinstance(row, list)), 1)
        if not 1 <= width <= limits.MAX_COLUMNS:
            raise InputError(f"a row has {width} values; give 1 to {limits.MAX_COLUMNS} columns")
    try:
        array = np.array(rows, dtype=float)
        if array.shape[1:] == (width,) or (array.ndim == 1 and width == 1):
            return array.reshape(-1, width)
    except ValueError:
        pass  # text or rows of other lengths, which the slow way sorts out
    cells = [_cells(row, number, width) for number, row in enumerate(rows, 1)]
    return np.array(cells, dtype=float).reshape(-1, width)


def _cells(row: list[Cell] | Cell, number: int, width: int) -> list[float]:
    if row is None:
        return [math.nan] * width
    cells = row if isinstance(row, list) else [row]
    if len(cells) != width:
        raise InputError(
            f"row {number} has {len(cells)} values for {width} columns; "
            "give each row as a list with one value per column"
        )
    return [_number(cell) for cell in cells]


def _number(cell: Cell) -> float:
    try:
        return math.nan if cell is None else float(cell)
    except ValueError:
        return math.nan


def _integer(digits: str) -> float:
    return int(digits) if len(digits) < 19 else float(digits)
