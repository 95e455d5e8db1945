"""CSV and its kin: which rows are data, and which cell of a row belongs to which column."""

import re
from collections.abc import Sequence
from statistics import mode

from dkde_node import _limits as limits
from dkde_node._errors import InputError
from dkde_node._sources.tables import totals
from dkde_node._sources.tables.cells import Cell, CellReader
from dkde_node._sources.tables.heading import Row, filled, find_heading
from dkde_node._sources.tables.joined import LaterHeaders
from dkde_node._sources.tables.layout import Cells, TooEarlyError, folded
from dkde_node._sources.tables.lines import Run
from dkde_node._sources.tables.notes import Notes, shown
from dkde_node._sources.tables.options import WHITESPACE, ReadOptions
from dkde_node._sources.tables.splitting import ONE_COLUMN, choose_delimiter, is_remark, split

_SIGNS = ("#", *totals.WORDS)  # text with none of these has no comment and no total


class DelimitedLayout:
    nested: frozenset[str] = frozenset()

    def __init__(self, head: Run, options: ReadOptions, cells: CellReader, notes: Notes) -> None:
        self._cells = cells
        self._notes = notes
        self._delimiter = choose_delimiter(head, options, cells)
        self._unfinished = Run(head.first, [])
        rows = self._head_rows(head, options)
        header, start = find_heading(rows, options, cells)
        data = [row for row in rows if row.line >= start and not is_remark(row.cells)]
        if not data:
            raise TooEarlyError(f"it holds no rows below {header or rows[-1]}")
        # A header in quotes may take several lines.
        self._start = next(row.line for row in rows if row.line >= start)
        if header is not None:
            later = LaterHeaders(header.cells, cells)
            kept, lines = later.followed([r.cells for r in data], [r.line for r in data], _unnoted)
            data = list(map(Row, lines, kept)) or data
            if self._lacks_first_name(head, header, data):
                header = Row(header.line, ["", *header.cells])
        self._span = mode(len(row.cells) for row in data)
        self._width = self._span if header is None else self._width_under(header, data)
        self.names = header and [name.strip() for name in header.cells[: self._width]]
        if options.names:
            self.names, self._width = self._given_names(options, data), len(options.names)
        self._later = header and LaterHeaders(header.cells[: self._width], cells)
        self.samples: list[list[Cell]] = [[] for _ in range(self._width)]
        for row in data:
            for sample, cell in zip(self.samples, row.cells, strict=False):
                sample.append(cell)

        self._totals = (
            None if options.keep_totals else totals.Totals([r.cells for r in data], cells)
        )
        self._above: list[str] = []
        if self._delimiter == ";":
            cells.doubt_points()
        elif self._delimiter == ONE_COLUMN and not (options.decimal or options.thousands):
            self._doubt_one_column(head, header, data)
        for row in rows:
            if row.line < (header.line if header else self._start):
                notes.count("rows above the table, skipped", row.line, self._text(row.cells))
        if not self.names and options.header is None:
            self._note_no_header(rows[: rows.index(data[0])], data[0])

    def _note_no_header(self, above: list[Row], first: Row) -> None:
        last = above[-1] if above and above[-1].line == first.line - 1 else None
        if last and self._delimiter == WHITESPACE and len(last.cells) > 1:
            self._notes.add(
                f"{last} is taken for a title, since the rows have {self._width} cells; if it is "
                "the header and a cell holds a space, as a date with its time does, name them all "
                f"with --skip-rows {last.line} --names A,B,..."
            )
        elif "text" in map(self._cells.kind, first.cells):
            self._notes.add(f"{first} is read as data; pass --header if it holds names")

    def _head_rows(self, head: Run, options: ReadOptions) -> list[Row]:
        cells, lines, unfinished = split(head, self._delimiter)
        rows = [Row(line, row) for line, row in zip(lines, cells, strict=True) if filled(row)]
        if unfinished.lines and len(rows) < 2:
            raise TooEarlyError(_open_quote(unfinished))
        for place, (line, row) in enumerate(rows):
            is_marked = self._delimiter == WHITESPACE and row[0] == "#" and len(row) > 1
            if is_marked and not _names_an_index(row, rows[place + 1 : place + 4], options):
                rows[place] = Row(line, [f"# {row[1]}", *row[2:]])
        return rows

    def _lacks_first_name(self, head: Run, header: Row, data: list[Row]) -> bool:
        """As R writes a table: each row starts with a name of its own, over which none stands."""
        if any(len(row.cells) != len(header.cells) + 1 for row in data):
            return False
        firsts = [row.cells[0] for row in data]
        if len(set(firsts)) < len(firsts):
            return False
        quoted = all(head.lines[row.line - head.first].startswith('"') for row in (header, *data))
        counted = firsts == [str(n) for n in range(1, len(data) + 1)]
        return quoted or (counted and len(data) > 2 and self._delimiter in (WHITESPACE, "\t"))

    def _given_names(self, options: ReadOptions, data: list[Row]) -> list[str]:
        usual = mode(filled(row.cells) for row in data)
        if not usual <= len(options.names) <= self._span:
            row = next(row for row in data if filled(row.cells) == usual)
            raise InputError(f"--names has {len(options.names)} names, but {row} has {usual} cells")
        return [name.strip() for name in options.names]

    def _width_under(self, header: Row, data: list[Row]) -> int:
        widths = [filled(row.cells) for row in data]
        usual = mode(widths)
        named = filled(header.cells)
        if usual > len(header.cells) or (self._delimiter == WHITESPACE and usual < named):
            cause = "check --delimiter, or"
            if self._delimiter == WHITESPACE:
                cause = f"if a {'name' if usual < named else 'cell'} holds a space,"
            raise InputError(
                f"{header} names {named} columns, but {data[widths.index(usual)]} has {usual} "
                f"cells; {cause} name all {usual} "
                f"with --skip-rows {header.line} --names A,B,...; or pass over a title with "
                f"--skip-rows {header.line}"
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

        if self._later:
            rows, lines = self._later.followed(rows, lines, self._note_header)

        text = "".join(run.lines).lower()
        wary = any(sign in text for sign in _SIGNS)
        span, width = max(self._span, self._width), self._width
        kept: list[list[str]] = []
        numbers = []
        for row, line in zip(rows, lines, strict=True):
            usual = len(row) == span and row[0].strip() and (span == width or not any(row[width:]))
            if usual and not wary:
                cells: list[str] | None = row
            else:
                cells = self._vetted(row, line, kept[-1] if kept else self._above)
            if cells is not None:
                kept.append(cells)
                numbers.append(line)
        self._above = kept[-1] if kept else self._above
        return Cells([[row[i] if i < len(row) else "" for row in kept] for i in picks], numbers)

    def _vetted(self, row: list[str], line: int, above: list[str]) -> list[str] | None:
        """The row's cells; none if it is to be rejected; None if it is no row."""
        size = filled(row)
        if not size:
            return None
        if is_remark(row):
            self._notes.count("comment lines skipped", line, self._text(row))
            return None
        if size > self._width or (size < self._width and self._delimiter == WHITESPACE):
            kind = f"rows that do not have {self._width} cells, rejected"
        elif self._totals and self._totals.has(row, above):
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

    def _note_header(self, line: int, row: list[str]) -> None:
        self._notes.count("further headers, whose order is followed", line, self._text(row))

    def _text(self, row: list[str]) -> str:
        return self._delimiter.join(row)


def _names_an_index(row: list[str], below: list[Row], options: ReadOptions) -> bool:
    """Whether the `#` of `# temp humidity` is the name of a column of its own."""
    if not below or any(len(own.cells) != len(row) or is_remark(own.cells) for own in below):
        return False
    firsts = [own.cells[0] for own in below]
    counts = len(firsts) > 1 and firsts in [
        [str(n + s) for n in range(len(firsts))] for s in (0, 1)
    ]
    is_named = not {folded(name) for name in options.references}.isdisjoint(map(folded, row))
    has_numbers = any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in below[0].cells)
    return has_numbers and (counts or is_named or bool(options.header))


def _unnoted(line: int, row: list[str]) -> None:
    """The head is read again, and noted then."""


def _open_quote(run: Run) -> str:
    return f"line {run.first}: {shown(run.lines[0])} opens a quote that is never closed; close it"
