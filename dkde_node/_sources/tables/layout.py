"""What every format tells the reader: its columns, and how to cut lines into their cells."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.cells import Cell
from dkde_node._sources.tables.lines import Run


class TooEarlyError(InputError):
    """The lines so far hold no table. On a live source, the next ones may."""


class Cells(NamedTuple):
    """The cells of the columns asked for, and the line on which each row starts."""

    columns: list[list[Cell]]
    lines: Sequence[int]


class Layout(Protocol):
    names: list[str] | None
    samples: list[list[Cell]]  # for each column, its cells among the first rows

    def cut(self, run: Run, picks: Sequence[int], *, last: bool) -> Cells:
        """The next rows, from the first line on. A row that makes no sense has empty cells."""


def folded(name: str) -> str:
    """A column's name as it is compared when nothing matches exactly."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def check_width(width: int, line: int) -> None:
    if width > limits.MAX_FILE_COLUMNS:
        raise LimitError(
            f"line {line} brings the table to {width:,} columns, past the limit of "
            f"{limits.MAX_FILE_COLUMNS:,}; put each row on a line of its own"
        )
