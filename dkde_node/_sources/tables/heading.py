"""Where, below its titles, a delimited table starts, and which row names its columns.

Names that the user asked for decide. Without them, the rows show which columns are numeric, and
the header is the row of words that stands over those.
"""

from collections import Counter
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.cells import CellReader, Kind
from dkde_node._sources.tables.layout import TooEarlyError, unmarked
from dkde_node._sources.tables.notes import listed
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.splitting import is_remark

_SURVEYED_ROWS = 2 * limits.MAX_TITLE_ROWS + 50


class Row(NamedTuple):
    line: int
    cells: list[str]

    def __str__(self) -> str:
        return f"line {self.line} ({listed(self.cells[:4])})"


class Heading(NamedTuple):
    header: Row | None
    start: int  # the first line that may hold data


def filled(cells: list[str]) -> int:
    """The number of cells, less the empty ones at the end."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def find_heading(rows: list[Row], options: ReadOptions, cells: CellReader) -> Heading:
    """None of the rows is empty."""
    if not rows:
        raise TooEarlyError("it holds no rows")
    if options.header is False or options.names:
        return Heading(None, rows[0].line)
    header = _row_with_names(rows, options, cells)
    if header is None and options.header:
        header = _uncommented(_first_header(rows, cells))
    if header is not None:
        return Heading(header, header.line + 1)
    return _Survey(rows[:_SURVEYED_ROWS], cells).heading()


def _first_header(rows: list[Row], cells: CellReader) -> Row:
    """The first row, unless that looks like data and stands under a comment of its own width."""
    first = next((row for row in rows if not is_remark(row.cells)), rows[0])
    remarks = _remarks_over(first, rows, filled(first.cells))
    kinds = set(map(cells.kind, first.cells))
    if not remarks or "number" not in kinds:
        return first
    is_prose = any(" " in cell.strip() for cell in _uncommented(remarks[0]).cells)
    is_one_word = filled(first.cells) == 1 and not is_prose
    fits = is_one_word or (filled(first.cells) > 1 and not (is_prose and "text" in kinds))
    return remarks[0] if fits else first


def _remarks_over(first: Row, rows: list[Row], width: int) -> list[Row]:
    """The comment lines of that many cells that stand right above a row."""
    found: list[Row] = []
    for row in reversed(rows[: rows.index(first)]):
        below = found[0] if found else first
        if row.line + 1 < below.line or not is_remark(row.cells) or filled(row.cells) != width:
            break
        found.insert(0, row)
    return found


def _row_with_names(rows: list[Row], options: ReadOptions, cells: CellReader) -> Row | None:
    wanted = {unmarked(name) for name in options.references if not name.strip().isdecimal()}
    if not wanted:
        return None
    found = [
        row for row in rows[: limits.MAX_TITLE_ROWS + 1] if wanted <= set(map(unmarked, row.cells))
    ]
    for row in found[:-1]:  # the first of several files, of which a later one may be wider
        below = rows[rows.index(row) + 1]
        fits = not is_remark(row.cells) and filled(below.cells) == filled(row.cells) > 1
        under = zip(map(unmarked, row.cells), map(cells.kind, below.cells), strict=False)
        if fits and below not in found and any(n in wanted and k == "number" for n, k in under):
            return row
    # A title or a line of export details may hold a name too, but it is narrower.
    best = max(found, key=lambda row: (not is_remark(row.cells), filled(row.cells)), default=None)
    return best and _uncommented(best)


def _uncommented(row: Row) -> Row:
    """A header as numpy and gnuplot write it, without its `#`. But `# of users` is a name."""
    if not row.cells[0].startswith("# ") or row.cells[0].lower().startswith("# of "):
        return row
    return Row(row.line, [row.cells[0][2:], *row.cells[1:]])


def _kinds_by_line(rows: list[Row], cells: CellReader) -> dict[int, list[Kind]]:
    """`50%` is a number among its like, and a name above plain numbers."""
    kinds = {row.line: list(map(cells.kind, row.cells)) for row in rows}
    tally = Counter(pair for own in kinds.values() for pair in enumerate(own))
    return {
        line: [
            kind if kind != "quantity"
            else "number" if tally[at, kind] > tally[at, "number"] else "text"
            for at, kind in enumerate(own)
        ]
        for line, own in kinds.items()
    }  # fmt: skip


class _Survey:
    def __init__(self, rows: list[Row], cells: CellReader) -> None:
        self._all = rows
        self._rows = [row for row in rows if not is_remark(row.cells)]
        self._kinds = _kinds_by_line(self._rows, cells)
        with_numbers = [kinds for kinds in self._kinds.values() if "number" in kinds]
        if not with_numbers:
            raise TooEarlyError(
                f"no row of numbers was found at or below {rows[0]}; if there are any, "
                "check --delimiter, --decimal and --encoding"
            )
        # Reversed, so that of two widths that are equally common the lower row's wins.
        self._span = mode(map(len, reversed(with_numbers)))
        alike = [kinds for kinds in with_numbers if len(kinds) == self._span]
        tallies = [Counter(column) for column in zip(*alike, strict=True)]
        self._numeric = [
            place for place, n in enumerate(tallies) if n["number"] >= max(n["text"], 1)
        ] or [place for place, n in enumerate(tallies) if n["number"]]
        self._width = max(p for p, n in enumerate(tallies) if n["number"] or n["text"]) + 1

    def heading(self) -> Heading:
        clean = next((row for row in self._rows if self._is_clean(row)), None)
        clean = clean or next(row for row in self._rows if "number" in self._over_numbers(row))
        above = [row for row in self._rows if row.line < clean.line]
        below = self._rows[len(above) :]
        self._refuse_second_table(below)
        header = self._header_among(above)
        heading = Heading(header, header.line + 1) if header else self._headless(above, below)
        if sum(row.line < heading.start for row in self._rows) > limits.MAX_TITLE_ROWS + 1:
            raise LimitError(
                f"over {limits.MAX_TITLE_ROWS} rows stand above the table; "
                "pass over them with --skip-rows"
            )
        return heading

    def _over_numbers(self, row: Row) -> set[Kind]:
        kinds = self._kinds[row.line]
        return {kinds[place] for place in self._numeric if place < len(kinds)}

    def _is_clean(self, row: Row) -> bool:
        kinds = self._over_numbers(row)
        return len(row.cells) >= self._width and "number" in kinds and "text" not in kinds

    def _is_words(self, row: Row) -> bool:
        kinds = self._over_numbers(row)
        return "text" in kinds and "number" not in kinds and not self._is_title(row)

    def _is_title(self, row: Row) -> bool:
        return filled(row.cells) == 1 < self._width

    def _header_among(self, above: list[Row]) -> Row | None:
        words = [row for row in above if self._is_words(row)]
        if not words or self._width == 1:
            return words[-1] if words else None
        # Group names, names and units stand on adjacent lines; the names are the most varied.
        stack = [words.pop()]
        while words and words[-1].line == stack[0].line - 1:
            stack.insert(0, words.pop())
        stack = [row for row in stack if len(row.cells) >= self._width] or stack[-1:]
        variety = [len({cell.strip() for cell in row.cells} - {""}) for row in stack]
        best = [row for row, n in zip(stack, variety, strict=True) if n == max(variety)]
        if len(best) > 1:
            raise InputError(
                f"either {best[-2]} or {best[-1]} may be the header; name columns with "
                f"--columns, or pass --header with --skip-rows {best[-2].line - 1} "
                f"or {best[-1].line - 1}"
            )
        return best[0]

    def _headless(self, above: list[Row], below: list[Row]) -> Heading:
        data = [row for row in above if self._may_be_data(row)] + below
        first = data[0]
        if "text" in self._over_numbers(first) or self._counts_columns(data):
            skip = f" --skip-rows {first.line - 1}" if first is not self._all[0] else ""
            raise InputError(
                f"{first} may be a header or a row of data; "
                f"say which with --header{skip} or --no-header{skip}"
            )
        if self._width > 1 and (remarks := _remarks_over(first, self._all, self._width)):
            if len(remarks) > 1 and len(set(remarks[-1].cells)) < self._width:
                raise InputError(
                    f"either {remarks[0]} or {remarks[-1]} may be the header; take the first "
                    "with --header, or name columns with --columns"
                )
            return Heading(_uncommented(remarks[-1]), first.line)
        return Heading(None, first.line)

    def _may_be_data(self, row: Row) -> bool:
        kinds = self._over_numbers(row)
        if len(row.cells) < self._width or self._is_title(row):
            return "text" not in self._kinds[row.line]
        return bool(kinds)

    def _counts_columns(self, data: list[Row]) -> bool:
        """Whether the first row alone is a run such as 0, 1, 2 or 2019, 2020: likely names."""
        return len(data) > 2 and self._is_run(data[0]) and not any(map(self._is_whole, data[1:]))

    def _numbers_of(self, row: Row) -> list[str]:
        cells = zip(row.cells, self._kinds[row.line], strict=True)
        return [cell.strip() for cell, kind in cells if kind == "number"]

    def _is_whole(self, row: Row) -> bool:
        return all(cell.isdecimal() and len(cell) < 5 for cell in self._numbers_of(row))

    def _is_run(self, row: Row) -> bool:
        numbers = self._numbers_of(row)
        steps = (int(b) - int(a) for a, b in pairwise(numbers))
        return self._is_whole(row) and set(steps) == {1}

    def _refuse_second_table(self, below: list[Row]) -> None:
        for before, row in pairwise(below[: limits.MAX_TITLE_ROWS]):
            apart = row.line > before.line + 1 and row is not below[-1]
            if apart and self._is_words(row) and filled(row.cells) >= self._width > 1:
                raise InputError(
                    f"{row} looks like a header, but there are numbers above it; start there "
                    f"with --skip-rows {row.line - 1}, or at the top with --header or --no-header"
                )
