"""A table as batches of numbers, streamed from any source.

The first lines, the head, settle how all are read. A row is never dropped: one that cannot be read
keeps its place as NaN, so that whoever receives it rejects and counts it.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import Floats
from dkde_node._errors import InputError
from dkde_node._model.batch import Batch
from dkde_node._model.offered import Offered
from dkde_node._sources.tables.cells import CellReader, as_text
from dkde_node._sources.tables.delimited import DelimitedLayout
from dkde_node._sources.tables.layout import Cells, Layout, TooEarlyError
from dkde_node._sources.tables.lines import LineSource, Run
from dkde_node._sources.tables.ndjson import JsonLayout, looks_like_json
from dkde_node._sources.tables.notes import Notes, shown
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.selection import select, title
from dkde_node._sources.tables.time_cells import TimeReader

# How long live input may wait for company, so that a quick pipe is read as a file is.
_HEAD_WAIT_S = 0.3
_BATCH_WAIT_S = 0.05


class Table:
    """An open table, made by `open_table`. Its rows can be read once."""

    def __init__(self, source: LineSource, seen: Run, options: ReadOptions, name: str) -> None:
        self._source = source
        self._name = name
        self._notes = Notes()
        self._cells = CellReader(options, self._notes)
        size = _head_size(seen.lines) or len(seen.lines)
        head = Run(seen.first, seen.lines[:size])
        self._rest = Run(seen.first + size, seen.lines[size:])
        self._layout: Layout
        if options.format == "ndjson" or (options.format is None and looks_like_json(head)):
            self._layout = JsonLayout(head, options, self._notes)
        else:
            self._layout = DelimitedLayout(head, options, self._cells, self._notes)
        self._chosen = select(self._layout, options, self._cells, self._notes)
        self.columns: tuple[str, ...] | None = self._chosen.names
        self.width: int = len(self._chosen.values)
        self._options = options
        self._times = TimeReader(options, self._cells, self._notes)

        samples = self._layout.samples
        self._cells.learn(chain.from_iterable(samples[place] for place in self._chosen.values))
        # A tag such as 1.2 is text, and says nothing of the decimal mark.
        texts = {*self._chosen.tags.values(), *self._chosen.time, *self._chosen.kept.values()}
        self._cells.learn(chain.from_iterable(s for at, s in enumerate(samples) if at not in texts))
        cells = self._cut(head, last=source.ended and not self._rest.lines)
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

    def batches(self, rows: int = 50_000) -> Iterator[Batch]:
        """Batches of this many rows; fewer at the end, and whenever a live source pauses."""
        source = self._source
        with _naming(self._name):
            parts = [self._head, self._parse(self._rest, last=source.ended)]
            while parts:
                held = sum(map(len, parts))
                deadline = time.monotonic() + _BATCH_WAIT_S
                while held < rows and not source.ended and (not held or source.ready(deadline)):
                    if part := self._parse(source.read(), last=source.ended):
                        parts.append(part)
                        held += len(part)
                whole = _joined(parts)
                due = held if source.ended or held < rows else held - held % rows
                for start in range(0, due, rows):
                    yield whole[start : start + rows]
                parts = [] if source.ended else [whole[due:]]

    def _parse(self, run: Run, *, last: bool) -> Batch:
        return self._batch(self._cut(run, last=last))

    def _cut(self, run: Run, *, last: bool) -> Cells:
        return self._layout.cut(run, self._chosen.places, last=last)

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
            return reader.numbers(columns[place], lines, shown(title(self._layout, place)))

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


def open_table(source: BinaryIO, options: ReadOptions, *, name: str, live: bool = False) -> Table:
    """Read the head of a table. The source stays the caller's to close, and need not seek.

    With `live`, neither this nor `Table.batches` waits for more than the rows that have come.
    """
    lines = LineSource(source, options, live=live)
    seen: list[str] = []
    with _naming(name):
        while True:
            # Each pass waits for one read, and then takes what follows at once.
            seen += lines.read().lines
            deadline = time.monotonic() + _HEAD_WAIT_S
            while not (lines.ended or _head_size(seen)) and lines.ready(deadline):
                seen += lines.read().lines
            try:
                return Table(lines, Run(options.skip_rows + 1, seen), options, name)
            except TooEarlyError as error:
                if size := _head_size(seen):
                    raise InputError(
                        f"{error} (only the first {size:,} lines were looked at; "
                        "--skip-rows starts further down)"
                    ) from None
                if lines.ended:
                    raise


def read_table(path: Path, options: ReadOptions) -> tuple[Table, Batch]:
    """The whole of a file."""
    try:
        with path.open("rb") as source:
            table = open_table(source, options, name=str(path))
            return table, _joined(list(table.batches()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _head_size(lines: list[str]) -> int | None:
    """How many of the lines make a full head, however they were cut into reads; None if too few."""
    for count, size in enumerate(accumulate(map(len, lines)), 1):
        if count == limits.HEAD_LINES or (size > limits.HEAD_CHARS and count > 2):
            return count
    return None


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
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        kind = InputError if isinstance(error, TooEarlyError) else type(error)
        raise kind(f"{name}: {error}") from None
