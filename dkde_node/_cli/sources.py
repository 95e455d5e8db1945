"""A table named on the command line: a file, or `-` for standard input."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from dkde_node._errors import InputError

if TYPE_CHECKING:
    from dkde_node._sources.tables.reading import Table


@contextmanager
def opened(file: str) -> Iterator[tuple[BinaryIO, str]]:
    """The source, and what messages call it. One that cannot seek is live."""
    if file == "-":
        yield sys.stdin.buffer, "standard input"
        return
    try:
        source = Path(file).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}") from None
    with source:
        yield source, file


def places_of(wanted: Sequence[str], table: "Table") -> list[int] | None:
    """Where a stream's columns stand in the table; None unless it names them all."""
    from dkde_node._client.frames import matching

    offered = table.columns or ()
    names = matching(wanted, offered)
    return [offered.index(name) for name in names] if names else None
