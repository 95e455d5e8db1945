"""What every format tells the reader: its columns, and their cells."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._model.offered import loosely
from dkde_node._sources.tables.cells import Cell


class TooEarlyError(InputError):
    """The lines so far hold no table. On a live source, the next ones may."""


class Cells(NamedTuple):
    """The cells of the columns asked for, and the line on which each row starts."""

    columns: list[list[Cell]]
    lines: Sequence[int]


class Rows(Protocol):
    """A table in any format."""

    names: list[str] | None
    samples: list[list[Cell]]  # for each column, its cells among the first rows
    nested: frozenset[str]  # columns that are read unasked only if no others hold numbers

    @property
    def ended(self) -> bool: ...

    @property
    def share_read(self) -> float | None:
        """None if the place in the file says as much."""

    def ready(self, deadline: float) -> bool:
        """Whether there is more by this time of `time.monotonic`."""

    def stop(self) -> None:
        """End a live source after the rows that have come."""

    def take(self, picks: Sequence[int]) -> Cells:
        """The next rows, from the first on. A row that makes no sense has empty cells."""


def folded(name: str) -> str:
    """A column's name as it is compared when nothing matches exactly."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def unmarked(name: str) -> str:
    """Likewise, and without the `#` that a header may begin with."""
    return loosely(folded(name))


def check_width(width: int, line: int) -> None:
    if width > limits.MAX_FILE_COLUMNS:
        raise LimitError(
            f"line {line} brings the table to {width:,} columns, past the limit of "
            f"{limits.MAX_FILE_COLUMNS:,}; put each row on a line of its own"
        )
