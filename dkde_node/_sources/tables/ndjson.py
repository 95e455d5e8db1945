"""One JSON value a line: objects, whose keys name the columns, or arrays, or bare numbers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from statistics import mode

import msgspec

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.cells import Cell
from dkde_node._sources.tables.layout import Cells, TooEarlyError, check_width
from dkde_node._sources.tables.lines import Run
from dkde_node._sources.tables.notes import Notes, shown
from dkde_node._sources.tables.options import ReadOptions

_STRING = r'"(?:[^"\\]|\\.)*+"?'
_NOT_BRACKET = re.compile(rf'{_STRING}|[^][{{}}"]+')
_NON_FINITE = re.compile(rf"({_STRING})|NaN|-?Infinity")
_OPENING = re.compile(r'\{\s*("|\}|$)|\[\s*([]["{]|$|(null|NaN|[-+.\deE]+)\s*(,|\]$))')
_BROKEN = object()
_decode = msgspec.json.Decoder().decode


def looks_like_json(head: Run) -> bool:
    """Two lines are looked at, since a pipe that was joined late starts in mid-line."""
    lines = [line for line in map(str.strip, head.lines) if line and not line.startswith("#")]
    return any(_OPENING.match(line) for line in lines[:2])


class JsonLayout:
    def __init__(self, head: Run, options: ReadOptions, notes: Notes) -> None:
        self._notes = notes
        self._wants_every_key = not options.columns
        records = list(_records(head))
        sound = [(line, value) for line, _, value in records if value is not _BROKEN]
        if not records:
            raise TooEarlyError("it holds no rows")
        if records[0][1] in ("[", "{") or 2 * len(sound) < len(records):
            line, text, _ = next(record for record in records if record[2] is _BROKEN)
            raise (TooEarlyError if len(records) == 1 else InputError)(
                f"line {line}: {shown(text)} is not a whole JSON value; "
                "put one row on each line, as jq -c '.[]' does"
            )
        self.names: list[str] | None = None
        self.samples: list[list[Cell]] = []
        if 2 * sum(isinstance(value, dict) for _, value in sound) >= len(sound):
            self._survey_objects(sound)
        else:
            self._survey_arrays(sound)

    def _survey_objects(self, records: list[tuple[int, Cell]]) -> None:
        columns: dict[str, list[Cell]] = {}
        for line, value in records:
            for key, cell in value.items() if isinstance(value, dict) else ():
                columns.setdefault(key, []).append(cell)
            check_width(len(columns), line)
        self.names, self.samples = list(columns), list(columns.values())
        self._keys = frozenset(columns)

    def _survey_arrays(self, records: list[tuple[int, Cell]]) -> None:
        rows = [_as_row(value) for _, value in records]
        width = mode(map(len, rows))
        check_width(width, records[0][0])
        if len(rows) == 1 and any(isinstance(cell, list | dict) for cell in rows[0]):
            raise InputError(
                f"line {records[0][0]} holds a whole table as one JSON array; "
                "put one row on each line, as jq -c '.[]' does"
            )
        rows = [row for row in rows if len(row) == width]
        self.samples = [list(column) for column in zip(*rows, strict=True)]

    def cut(self, run: Run, picks: Sequence[int], *, last: bool) -> Cells:
        rows, lines = [], []
        for line, text, value in _records(run):
            row = self._from_array(value) if self.names is None else self._from_object(value, line)
            if row is None:
                self._notes.count("lines that are not JSON like the rest, rejected", line, text)
            rows.append(row)
            lines.append(line)
        if self.names is None:
            return Cells([[row[i] if row else None for row in rows] for i in picks], lines)
        keys = [self.names[place] for place in picks]
        return Cells([[row.get(key) if row else None for row in rows] for key in keys], lines)

    def _from_array(self, value: Cell) -> Cell:
        if value is _BROKEN or isinstance(value, dict):
            return None
        row = _as_row(value)
        return row if len(row) == len(self.samples) else None

    def _from_object(self, value: Cell, line: int) -> Cell:
        if not isinstance(value, dict):
            return None
        if self._wants_every_key and not self._keys.issuperset(value):
            key = min(value.keys() - self._keys)
            self._notes.count(
                "rows with a key that the first rows lack (it is left out)", line, key
            )
        return value


def _as_row(value: Cell) -> list[Cell]:
    return value if isinstance(value, list) else [value]


def _records(run: Run) -> Iterator[tuple[int, str, Cell]]:
    for line, text in enumerate(map(str.strip, run.lines), run.first):
        if text:
            _check_depth(text, line)
            yield line, text, _parsed(text)


def _parsed(text: str) -> Cell:
    with suppress(msgspec.DecodeError, UnicodeError):
        return _decode(text)
    # Python writes NaN and Infinity bare, which JSON forbids. In quotes they are read as usual.
    with suppress(msgspec.DecodeError, UnicodeError):
        return _decode(_NON_FINITE.sub(lambda match: match[1] or f'"{match[0]}"', text))
    return _BROKEN


def _check_depth(text: str, line: int) -> None:
    if text.count("[") + text.count("{") <= limits.MAX_JSON_DEPTH:
        return
    steps = (1 if bracket in "[{" else -1 for bracket in _NOT_BRACKET.sub("", text))
    if any(depth > limits.MAX_JSON_DEPTH for depth in accumulate(steps)):
        raise LimitError(
            f"line {line} is nested deeper than {limits.MAX_JSON_DEPTH} levels; "
            "write each row as a flat object or array"
        )
