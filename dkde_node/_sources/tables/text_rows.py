"""The rows of a table that comes as lines. The first lines, the head, settle how all are cut."""

import time
from collections.abc import Iterator, Sequence
from itertools import accumulate

from dkde_node import _limits as limits
from dkde_node._sources.tables.cells import CellReader
from dkde_node._sources.tables.delimited import DelimitedLayout
from dkde_node._sources.tables.layout import Cells
from dkde_node._sources.tables.lines import LineSource, Run
from dkde_node._sources.tables.ndjson import JsonLayout, json_format
from dkde_node._sources.tables.notes import Notes
from dkde_node._sources.tables.options import ReadOptions

# How long live input may wait for company, so that a quick pipe is read as a file is.
_HEAD_WAIT_S = 0.3


class TextRows:
    def __init__(
        self, source: LineSource, seen: Run, options: ReadOptions, cells: CellReader, notes: Notes
    ) -> None:
        self._source = source
        size = head_size(seen.lines) or len(seen.lines)
        head = Run(seen.first, seen.lines[:size])
        self._held = [head, Run(seen.first + size, seen.lines[size:])]
        format = json_format(head, options)
        # Each message of a pipe stands alone, whereas a fault in CSV may spoil all that follows.
        is_open = format is not None and source.is_live and not source.ended
        self._forgives = is_open or format == "mqtt"
        self._check_lines()
        self._layout: JsonLayout | DelimitedLayout
        if format is None:
            self._layout = DelimitedLayout(head, options, cells, notes)
        else:
            self._layout = JsonLayout(head, options, notes, format, is_open=is_open)
        if self._forgives:
            cells.forgive()
        self.names, self.samples = self._layout.names, self._layout.samples
        self.nested = self._layout.nested

    @property
    def ended(self) -> bool:
        return self._source.ended and not self._held

    @property
    def share_read(self) -> float | None:
        return None

    def ready(self, deadline: float) -> bool:
        return bool(self._held) or self._source.ready(deadline)

    def stop(self) -> None:
        self._source.stop()

    def take(self, picks: Sequence[int]) -> Cells:
        run = self._held.pop(0) if self._held else self._source.read()
        self._check_lines()
        last = self._source.ended and not any(held.lines for held in self._held)
        return self._layout.cut(run, picks, last=last)

    def _check_lines(self) -> None:
        if self._source.fault and not self._forgives:
            raise self._source.fault


def growing_heads(source: LineSource, first: int) -> Iterator[Run]:
    """All the lines so far, each time that a live source pauses."""
    seen: list[str] = []
    while not source.ended:
        seen += source.read().lines
        deadline = time.monotonic() + _HEAD_WAIT_S
        while not (source.ended or head_size(seen)) and source.ready(deadline):
            seen += source.read().lines
        yield Run(first, seen)


def head_size(lines: list[str]) -> int | None:
    """How many of the lines make a full head, however they were cut into reads; None if too few."""
    for count, size in enumerate(accumulate(map(len, lines)), 1):
        if count == limits.HEAD_LINES or (size > limits.HEAD_CHARS and count > 2):
            return count
    return None
