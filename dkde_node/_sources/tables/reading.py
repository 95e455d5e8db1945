"""A table as batches of numbers, streamed from any source.

A row is never dropped: one that cannot be read keeps its place as NaN, so that whoever receives it
rejects and counts it.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._errors import InputError
from dkde_node._model.batch import Batch
from dkde_node._model.offered import Offered
from dkde_node._sources.tables.cells import CellReader, as_text
from dkde_node._sources.tables.layout import Cells, Rows, TooEarlyError
from dkde_node._sources.tables.lines import LineSource
from dkde_node._sources.tables.notes import Notes, shown
from dkde_node._sources.tables.opening import opened
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.selection import select, title
from dkde_node._sources.tables.text_rows import TextRows, growing_heads, head_size
from dkde_node._sources.tables.time_cells import TimeReader

_BATCH_WAIT_S = 0.05  # how long a live row may wait for company


class Table:
    """An open table, made by `open_table`. Its rows can be read once."""

    def __init__(
        self, rows: Rows, options: ReadOptions, name: str, reader: CellReader, notes: Notes
    ) -> None:
        self._rows, self._name, self._cells, self._notes = rows, name, reader, notes
        self._chosen = select(rows, options, self._cells, self._notes)
        self.columns: tuple[str, ...] | None = self._chosen.names
        self.width: int = len(self._chosen.values)
        self._options = options
        self._times = TimeReader(options, self._cells, self._notes)

        samples = rows.samples
        for place in self._chosen.numbers:
            reader.learn_unit(samples[place], shown(title(rows, place)))
        self._cells.learn(chain.from_iterable(samples[place] for place in self._chosen.values))
        # A tag such as 1.2 is text, and says nothing of the decimal mark.
        texts = {*self._chosen.tags.values(), *self._chosen.time, *self._chosen.kept.values()}
        self._cells.learn(chain.from_iterable(s for at, s in enumerate(samples) if at not in texts))
        cells = rows.take(self._chosen.places)
        self._check_times(cells)
        self._head = self._batch(cells)

    @property
    def offered(self) -> Offered:
        tags = [*self._chosen.tags, *(name for name, _ in self._options.tag)]
        return Offered(self.width, self.columns, spare=not self._options.columns, tags=tags)

    @property
    def notes(self) -> list[str]:
        """What the user should be told of the rows read so far. Ask again after the last batch."""
        return [f"{self._name}: {note}" for note in self._notes.texts()]

    def news(self) -> list[str]:
        """For a live source: what there is to tell since the last call."""
        return [f"{self._name}: {note}" for note in self._notes.news()]

    @property
    def share_read(self) -> float | None:
        """None if the place in the source says as much."""
        return self._rows.share_read

    def stop(self) -> None:
        """End a live source after the rows that have come. A signal's handler may call it."""
        self._rows.stop()

    def batches(self, rows: int = 50_000) -> Iterator[Batch]:
        """Batches of this many rows; fewer at the end, and whenever a live source pauses."""
        source = self._rows
        with _naming(self._name, self._notes):
            parts = [self._head]
            while parts:
                held = sum(map(len, parts))
                deadline = time.monotonic() + _BATCH_WAIT_S
                while held < rows and not source.ended and (not held or source.ready(deadline)):
                    if part := self._batch(source.take(self._chosen.places)):
                        parts.append(part)
                        held += len(part)
                whole = _joined(parts)
                due = held if source.ended or held < rows else held - held % rows
                for start in range(0, due, rows):
                    yield whole[start : start + rows]
                parts = [] if source.ended else [whole[due:]]

    def _check_times(self, head: Cells) -> None:
        columns = dict(zip(self._chosen.places, head.columns, strict=True))
        parts = [columns[place] for place in self._chosen.time]
        if parts and (complaint := self._times.complaint(parts, head.lines)):
            # One line may be the end of another, if the pipe was joined late.
            raise (TooEarlyError if len(head.lines) == 1 else InputError)(complaint)

    def _batch(self, cells: Cells) -> Batch:
        chosen, reader, lines = self._chosen, self._cells, cells.lines
        columns = dict(zip(chosen.places, cells.columns, strict=True))

        def numbers(place: int) -> Floats:
            return reader.numbers(columns[place], lines, shown(title(self._rows, place)))

        tags = {tag: reader.tags(columns[at], lines, shown(tag)) for tag, at in chosen.tags.items()}
        tags |= {name: [value or None] * len(lines) for name, value in self._options.tag}
        return Batch(
            np.column_stack(list(map(numbers, chosen.values))),
            None if chosen.label is None else reader.labels(columns[chosen.label], lines),
            None if chosen.weight is None else numbers(chosen.weight),
            tags,
            self._times.times([columns[at] for at in chosen.time], lines) if chosen.time else None,
            None if chosen.count is None else numbers(chosen.count),
            {name: list(map(as_text, columns[at])) for name, at in chosen.kept.items()},
        )


def open_table(
    source: BinaryIO,
    options: ReadOptions,
    *,
    name: str,
    live: bool = False,
    most_bytes: int | None = None,
) -> Table:
    """Read the head of a table. The source stays the caller's to close.

    With `live`, it need not seek, and neither this nor `Table.batches` waits for more than the rows
    that have come. `most_bytes` is the most that a packed table may inflate to.
    """
    notes = Notes()
    with _naming(name, notes):
        found, options = opened(source, options, notes, name=name, live=live, most_bytes=most_bytes)
        if not isinstance(found, LineSource):
            return Table(found, options, name, CellReader(options, notes), notes)
        heads = growing_heads(found, options.skip_rows + 1)
        while True:
            seen, own = next(heads), notes.fresh()
            cells = CellReader(options, own)
            try:
                return Table(TextRows(found, seen, options, cells, own), options, name, cells, own)
            except TooEarlyError as error:
                if size := head_size(seen.lines):
                    raise InputError(
                        f"{error} (only the first {size:,} lines were looked at; "
                        "--skip-rows starts further down)"
                    ) from None
                if found.ended:
                    raise


def read_table(path: Path, options: ReadOptions) -> tuple[Table, Batch]:
    """The whole of a file."""
    try:
        with path.open("rb") as source:
            table = open_table(source, options, name=str(path), live=not source.seekable())
            return table, _joined(list(table.batches()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _joined(parts: Sequence[Batch]) -> Batch:
    labels = [part.labels for part in parts if part.labels is not None]
    weights = [part.weights for part in parts if part.weights is not None]
    times = [part.times for part in parts if part.times is not None]
    counts = [part.counts for part in parts if part.counts is not None]
    return Batch(
        np.concatenate([part.values for part in parts]),
        list(chain.from_iterable(labels)) if labels else None,
        np.concatenate(weights) if weights else None,
        {tag: [value for part in parts for value in part.tags[tag]] for tag in parts[0].tags},
        np.concatenate(times) if times else None,
        np.concatenate(counts) if counts else None,
        {name: [text for part in parts for text in part.kept[name]] for name in parts[0].kept},
    )


@contextmanager
def _naming(name: str, notes: Notes) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        kind = InputError if isinstance(error, TooEarlyError) else type(error)
        aside = f" ({notes.aside})" if notes.aside else ""
        raise kind(f"{name}: {notes.worded(str(error))}{aside}") from None
