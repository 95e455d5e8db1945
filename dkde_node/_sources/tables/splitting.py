"""Lines to rows of cells, by the csv module, and the choice of the delimiter that parts them."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.cells import CellReader
from dkde_node._sources.tables.layout import check_width
from dkde_node._sources.tables.lines import Run
from dkde_node._sources.tables.options import WHITESPACE, ReadOptions

ONE_COLUMN = "\x1f"  # a delimiter that text does not hold

_CANDIDATES = ("\t", ";", "|", ",", WHITESPACE)
_SCORED_LINES = 2 * limits.MAX_TITLE_ROWS + 50  # so that rows outnumber titles


class SplitLines(NamedTuple):
    cells: list[list[str]]
    lines: Sequence[int]  # on which each row starts
    unfinished: Run  # the lines of a last row whose quote is still open


def split(run: Run, delimiter: str) -> SplitLines:
    if delimiter == WHITESPACE:
        lines = [line.replace("\t", " ").strip() for line in run.lines]
    else:
        padding = " " if delimiter == "\t" else " \t"
        lines = [line.rstrip(padding) for line in run.lines]
    # One more line comes back as an empty row unless an open quote swallows it.
    reader = csv.reader(
        [*(line + "\n" for line in lines), "\n"], delimiter=delimiter, skipinitialspace=True
    )
    rows, starts = [], [run.first]
    try:
        for row in reader:
            check_width(len(row), starts[-1])
            rows.append(row)
            starts.append(run.first + reader.line_num)
    except csv.Error:
        raise LimitError(
            f"line {starts[-1]} has a cell of over {csv.field_size_limit():,} characters; "
            "close its quote, or check --delimiter"
        ) from None
    return SplitLines(rows[:-1], starts[:-2], Run(starts[-2], run.lines[starts[-2] - run.first :]))


def is_remark(row: list[str]) -> bool:
    """Whether the row is a comment beyond doubt: `#N/A` and `#12` may be cells."""
    return bool(row) and (row[0] == "#" or row[0].startswith(("# ", "##")))


def choose_delimiter(head: Run, options: ReadOptions, cells: CellReader) -> str:
    """The delimiter under which most rows are alike and, among equals, most text is numbers.

    csv.Sniffer counts characters, so title rows and decimal commas mislead it.
    """
    if options.delimiter:
        return options.delimiter
    sample = Run(head.first, head.lines[:_SCORED_LINES])
    text = "".join(sample.lines)
    candidates = [delimiter for delimiter in _CANDIDATES if delimiter in text]
    if len(options.references) < 2 and options.references != ("2",):
        candidates.append(ONE_COLUMN)
    scores = {}
    for delimiter in candidates:
        with suppress(InputError):
            scores[delimiter] = _score(split(sample, delimiter).cells, delimiter, cells)
    best = max(scores, key=scores.__getitem__, default=ONE_COLUMN)
    if any(scores.get(best, ())):
        return best
    # With no number in sight, the names that were asked for may still be found.
    return max((ONE_COLUMN, *_CANDIDATES[:-1]), key=text.count)


def _score(rows: list[list[str]], delimiter: str, cells: CellReader) -> tuple[int, int]:
    rows = [row for row in rows if any(row) and not is_remark(row)]
    digits = [sum(_digits(cell, delimiter, cells) for cell in row) for row in rows]
    numeric = [
        place
        for place, row in enumerate(rows)
        if digits[place] and (len(row) > 1 or delimiter == ONE_COLUMN)
    ]
    if not numeric:
        return 0, 0
    width, alike = Counter(len(rows[place]) for place in numeric).most_common(1)[0]
    first = next(place for place in numeric if len(rows[place]) == width)
    above = rows[first - 1] if first else []
    has_header = len(above) == width and not (delimiter == ONE_COLUMN and _may_be_names(above[0]))
    lone = alike == 1 and not has_header
    if delimiter == WHITESPACE and lone and 2 * digits[first] < len("".join(rows[first])):
        return 0, 0  # a sentence with a number in it
    return alike + has_header, sum(digits)


def _digits(cell: str, delimiter: str, cells: CellReader) -> int:
    """On a line of its own, `20 m` may as well be a number and a label."""
    kind = cells.kind(cell)
    if kind == "quantity" and delimiter == ONE_COLUMN and "," not in cell:
        return len(cell.split()[0])
    return len(cell) if kind in ("number", "quantity") else 0


def _may_be_names(line: str) -> bool:
    return any(delimiter in line for delimiter in _CANDIDATES)
