"""CSV and its kin: which rows are data, and which cell of a row belongs to which column."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import mode

from dkde_node import _limits as limits
from dkde_node._errors import InputError
from dkde_node._sources.tables.cells import Cell, CellReader
from dkde_node._sources.tables.heading import Row, filled, find_heading
from dkde_node._sources.tables.layout import Cells, TooEarlyError
from dkde_node._sources.tables.lines import Run
from dkde_node._sources.tables.notes import Notes, shown
from dkde_node._sources.tables.options import WHITESPACE, ReadOptions
from dkde_node._sources.tables.splitting import ONE_COLUMN, choose_delimiter, is_remark, split

_TOTAL_WORDS = ("total", "sum", "summe", "gesamt", "average", "mean")
_TOTAL = re.compile(rf"\s*(grand |sub-?)?({'|'.join(_TOTAL_WORDS)})s?:?\s*", re.IGNORECASE)
_SIGNS = ("#", *_TOTAL_WORDS)  # text with none of these has no comment and no total


class DelimitedLayout:
    def __init__(self, head: Run, options: ReadOptions, cells: CellReader, notes: Notes) -> None:
        self._cells = cells
        self._notes = notes
        self._delimiter = choose_delimiter(head, options, cells)
        self._unfinished = Run(head.first, [])
        rows = self._head_rows(head)
        header, start = find_heading(rows, options, cells)
        data = [row for row in rows if row.line >= start and not is_remark(row.cells)]
        if not data:
            raise TooEarlyError(f"it holds no rows below {header or rows[-1]}")
        # A header in quotes may take several lines.
        self._start = next(row.line for row in rows if row.line >= start)
        self._span = mode(len(row.cells) for row in data)
        self._width = self._span if header is None else self._width_under(header, data)
        self.names = header and [name.strip() for name in header.cells[: self._width]]
        self.samples: list[list[Cell]] = [[] for _ in range(self._width)]
        for row in data:
            for sample, cell in zip(self.samples, row.cells, strict=False):
                sample.append(cell)

        # A word that the first row or many rows have is a class, not the mark of a total.
        words = Counter(cell for row in data for cell in row.cells if _TOTAL.fullmatch(cell))
        self._classes = {w for w, n in words.items() if n > 1 or w in data[0].cells}
        self._keep_totals = options.keep_totals
        if self._delimiter == ";":
            cells.doubt_points()
        elif self._delimiter == ONE_COLUMN and not (options.decimal or options.thousands):
            self._doubt_one_column(head, header, data)
        for row in rows:
            if row.line < (header.line if header else self._start):
                notes.count("rows above the table, skipped", row.line, self._text(row.cells))
        if header is None and options.header is None and "text" in map(cells.kind, data[0].cells):
            notes.add(f"{data[0]} is read as data; pass --header if it holds names")

    def _head_rows(self, head: Run) -> list[Row]:
        cells, lines, unfinished = split(head, self._delimiter)
        rows = [Row(line, row) for line, row in zip(lines, cells, strict=True) if filled(row)]
        if unfinished.lines and len(rows) < 2:
            raise TooEarlyError(_open_quote(unfinished))
        for place, (line, row) in enumerate(rows):
            if self._delimiter == WHITESPACE and row[0] == "#" and len(row) > 1:
                rows[place] = Row(line, [f"# {row[1]}", *row[2:]])
        return rows

    def _width_under(self, header: Row, data: list[Row]) -> int:
        widths = [filled(row.cells) for row in data]
        usual = mode(widths)
        named = filled(header.cells)
        if usual > len(header.cells) or (self._delimiter == WHITESPACE and usual < named):
            raise InputError(
                f"{header} names {named} columns, but {data[widths.index(usual)]} has {usual} "
                f"cells; check --delimiter, or pass over a title with --skip-rows {header.line}"
            )
        return max(named, min(len(header.cells), max(widths)))

    def _doubt_one_column(self, head: Run, header: Row | None, data: list[Row]) -> None:
        """`1,5` and `1 500` are also what two columns of whole numbers look like."""
        texts = {row.line: head.lines[row.line - head.first].strip() for row in data}
        bare = [row for row in data if '"' not in texts[row.line]]
        numbers = [row for row in bare if self._cells.kind(row.cells[0]) == "number"]
        if header is not None and re.search(r"(^|\s)[-+]?\d", header.cells[0]):
            self._notes.add(f"{header} is read as a name; pass --no-header if it is a row")
        if header is not None and "," not in header.cells[0]:
            if row := next((row for row in numbers if "," in row.cells[0]), None):
                self._notes.add(f"{row} is read as one number; --delimiter ',' would make it two")
        elif len(bare) == len(data):
            self._cells.doubt_commas()
        if header is None and (row := next((r for r in numbers if " " in texts[r.line]), None)):
            raise InputError(
                f"{row} may be one number or several; say which with --decimal or --delimiter space"
            )

    def cut(self, run: Run, picks: Sequence[int], *, last: bool) -> Cells:
        if self._unfinished.lines:
            run = Run(self._unfinished.first, self._unfinished.lines + run.lines)
        if run.first < self._start:
            run = Run(self._start, run.lines[self._start - run.first :])
        rows, lines, self._unfinished = split(run, self._delimiter)
        held = self._unfinished.lines
        if held and (last or len("\n".join(held)) > limits.MAX_LINE_BYTES):
            raise InputError(_open_quote(self._unfinished))
        if len(rows) + len(held) < len(run.lines):
            self._note_joined(rows, lines)

        text = "".join(run.lines).lower()
        wary = any(sign in text for sign in _SIGNS)
        span, width = max(self._span, self._width), self._width
        kept, numbers = [], []
        for row, line in zip(rows, lines, strict=True):
            usual = len(row) == span and row[0].strip() and (span == width or not any(row[width:]))
            cells = row if usual and not wary else self._vetted(row, line)
            if cells is not None:
                kept.append(cells)
                numbers.append(line)
        return Cells([[row[i] if i < len(row) else "" for row in kept] for i in picks], numbers)

    def _vetted(self, row: list[str], line: int) -> list[str] | None:
        """The row's cells; none if it is to be rejected; None if it is no row."""
        size = filled(row)
        if not size:
            return None
        if is_remark(row):
            self._notes.count("comment lines skipped", line, self._text(row))
            return None
        if size > self._width or (size < self._width and self._delimiter == WHITESPACE):
            kind = f"rows that do not have {self._width} cells, rejected"
        elif not self._keep_totals and any(
            _TOTAL.fullmatch(cell) and cell not in self._classes for cell in row
        ):
            kind = "rows of totals, rejected (--keep-totals reads them)"
        else:
            if len(row) < self._width:
                self._notes.count("short rows, their last cells missing", line, self._text(row))
            return row
        self._notes.count(kind, line, self._text(row))
        return []

    def _note_joined(self, rows: list[list[str]], lines: Sequence[int]) -> None:
        """Two stray quotes make one row of all the lines between them."""
        for row, line in zip(rows, lines, strict=True):
            if any("\n" in cell for cell in row):
                self._notes.count("rows whose quotes span several lines", line, self._text(row))

    def _text(self, row: list[str]) -> str:
        return self._delimiter.join(row)


def _open_quote(run: Run) -> str:
    return f"line {run.first}: {shown(run.lines[0])} opens a quote that is never closed; close it"
