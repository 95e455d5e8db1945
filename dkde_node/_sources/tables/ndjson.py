"""One JSON value a line: objects, whose paths name the columns, or arrays, or bare numbers.

A line may have an MQTT topic in front, as `mosquitto_sub -v` writes it.
"""

import re
from collections.abc import Iterator, Sequence
from statistics import mode

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.cells import Cell
from dkde_node._sources.tables.json_values import BROKEN, at, inner_cells, is_too_deep, parsed
from dkde_node._sources.tables.layout import Cells, TooEarlyError, check_width, folded
from dkde_node._sources.tables.lines import Run
from dkde_node._sources.tables.notes import Notes, listed, shown
from dkde_node._sources.tables.options import ReadOptions

_OPENING = re.compile(r'\{\s*("|\}|$)|\[\s*([]["{]|$|(null|NaN|[-+.\deE]+)\s*(,|\]$))')
_TOPIC_AND_OBJECT = re.compile(r'([^\s{}",;]++|(?=[^\s/]*/[^\s\d])[^{}",;\t]+?) \{\s*"')
_TOPIC_AND_MORE = re.compile(r'[^\s{}",;/]*+/[^\s{}",;]*+ ')
_PAYLOAD = re.compile(r' [{["]')
_TOPIC, _BARE = "topic", "value"  # the columns of a topic, and of a payload that is no object


def json_format(head: Run, options: ReadOptions) -> str | None:
    """Two lines are looked at, since a pipe that was joined late starts in mid-line."""
    if options.format is not None:
        return options.format if options.format in ("ndjson", "json", "mqtt") else None
    lines = [line for line in map(str.strip, head.lines) if line and not line.startswith("#")]
    if any(_OPENING.match(line) for line in lines[:2]):
        return "ndjson"
    objects = [bool(_TOPIC_AND_OBJECT.match(line)) for line in lines]
    alike = [
        own or bool(_TOPIC_AND_MORE.match(line)) for own, line in zip(objects, lines, strict=True)
    ]
    wants_topic = any(_is_of_topic(name) for name in options.references)
    if 2 * sum(alike) > len(lines) and (any(objects) or (wants_topic and alike[0])):
        return "mqtt"
    return None


class JsonLayout:
    def __init__(
        self, head: Run, options: ReadOptions, notes: Notes, format: str, *, is_open: bool
    ) -> None:
        """While a pipe `is_open`, an odd line costs only itself, and columns may be yet to come."""
        self._notes, self._is_open = notes, is_open
        self._has_topics = format == "mqtt"
        self._levels = [name for name in options.references if name.startswith(f"{_TOPIC}.")]
        self._wants_every_key = not options.columns
        self.names: list[str] | None = None
        self.samples: list[list[Cell]] = []
        self.nested: frozenset[str] = frozenset()
        if options.names:
            raise InputError("--names is for CSV and Excel; in JSON, --columns chooses by key")
        records = list(self._records(head))
        sound = [(line, value) for line, _, value in records if value is not BROKEN]
        if not records:
            raise TooEarlyError("it holds no rows")
        tolerates = is_open or self._has_topics
        if not sound or records[0][1] in ("[", "{") or (
            2 * len(sound) < len(records) and not tolerates
        ):  # fmt: skip
            line, text, _ = next(record for record in records if record[2] is BROKEN)
            raise (TooEarlyError if len(records) == 1 or is_open else InputError)(
                f"line {line}: {shown(text)} is not a whole JSON value; put one row on each line, "
                "as jq -c . does, or give --format json for one array"
            )
        if 2 * sum(isinstance(value, dict) for _, value in sound) >= len(sound):
            rows = [(line, value) for line, value in sound if isinstance(value, dict)]
            self._survey_objects(rows, options)
        elif is_open and any(not name.strip().isdecimal() for name in options.references):
            self._survey_objects([(n, row) for n, row in sound if isinstance(row, dict)], options)
        else:
            self._survey_arrays(sound, options, is_item=format == "json")

    def _survey_objects(self, rows: list[tuple[int, Cell]], options: ReadOptions) -> None:
        columns: dict[str, list[Cell]] = {}
        for line, row in rows:
            for key, cell in row.items():
                columns.setdefault(key, []).append(cell)
            check_width(len(columns), line)
        self._keys = frozenset(columns)
        for _, row in rows:
            for path, cell in inner_cells(row):
                if path in columns or len(columns) < limits.MAX_FILE_COLUMNS:
                    columns.setdefault(path, []).append(cell)
        self.nested = frozenset(columns.keys() - self._keys)
        bare = [row.keys() - self._levels == {_TOPIC, _BARE} for _, row in rows]
        if self._has_topics and any(bare) and not all(bare):
            self.nested |= {_BARE}

        known, awaited = set(map(folded, columns)), []
        for name in dict.fromkeys(map(str.strip, (*options.references, *options.expected))):
            if folded(name) not in known and not name.isdecimal():
                found = [cell for _, row in rows if (cell := at(row, name)) is not None]
                if found or self._is_open:
                    columns[name] = found
                    awaited += [] if found else [name]
        if awaited:
            self._notes.add(
                f"no line so far has {listed(awaited)}, but only {listed(sorted(self._keys))}; "
                "a row that lacks a column is rejected"
            )
        self.names, self.samples = list(columns), list(columns.values())

    def _survey_arrays(
        self, records: list[tuple[int, Cell]], options: ReadOptions, *, is_item: bool
    ) -> None:
        rows = [_as_row(value) for _, value in records]
        width, line = mode(map(len, rows)), records[0][0]
        if len(rows) == 1 and width > 1 and not (is_item or options.format):
            other = f"--format json reads it as {width:,} rows"
            if width > limits.MAX_FILE_COLUMNS or (
                width > limits.MAX_COLUMNS and not options.columns
            ):
                raise LimitError(
                    f"line {line} is one row, which may have {limits.MAX_FILE_COLUMNS:,} columns, "
                    f"of which {limits.MAX_COLUMNS} are read; {other}"
                )
            if not self._is_open:
                self._notes.add(f"line {line} is read as one row of {width} columns; {other}")
        check_width(width, line)
        if len(rows) == 1 and not is_item and any(isinstance(c, list | dict) for c in rows[0]):
            raise InputError(f"line {line} holds a whole table as one array; give --format json")
        rows = [row for row in rows if len(row) == width]
        self.samples = [list(column) for column in zip(*rows, strict=True)]

    def cut(self, run: Run, picks: Sequence[int], *, last: bool) -> Cells:
        rows, lines = [], []
        for line, text, value in self._records(run):
            row = self._from_array(value) if self.names is None else self._from_object(value, line)
            if row is None:
                self._notes.count("lines that are not JSON like the rest, rejected", line, text)
            rows.append(row)
            lines.append(line)
        if self.names is None:
            return Cells([[row[i] if row else None for row in rows] for i in picks], lines)
        return Cells([_column(rows, self.names[place]) for place in picks], lines)

    def _from_array(self, value: Cell) -> Cell:
        if value is BROKEN or isinstance(value, dict):
            return None
        row = _as_row(value)
        return row if len(row) == len(self.samples) else None

    def _from_object(self, value: Cell, line: int) -> Cell:
        if not isinstance(value, dict):
            return None
        is_usual = not self._wants_every_key or self._keys.issuperset(value)
        if not is_usual and (late := value.keys() - self._keys - {*(self.names or ())}):
            kind = "rows with a key that the first rows lack (it is left out)"
            self._notes.count(kind, line, min(late))
        return value

    def _records(self, run: Run) -> Iterator[tuple[int, str, Cell]]:
        for line, text in enumerate(map(str.strip, run.lines), run.first):
            if not text:
                continue
            value = self._message(text) if self._has_topics else parsed(text)
            if value is BROKEN and not (self._is_open or self._has_topics) and is_too_deep(text):
                raise LimitError(
                    f"line {line} is nested deeper than {limits.MAX_JSON_DEPTH} levels; "
                    "write each row as a flat object or array"
                )
            yield line, text, value

    def _message(self, text: str) -> Cell:
        """A topic may hold spaces, so it ends where JSON begins, or else before the last word."""
        found = _PAYLOAD.search(text)
        end = found.start() if found else text.rfind(" ")
        value = parsed(text[end + 1 :]) if end > 0 else BROKEN
        if value is BROKEN:
            return BROKEN
        row = value if isinstance(value, dict) else {_BARE: value}
        row[_TOPIC] = topic = text[:end].rstrip()
        for name in self._levels:
            row[name] = at(topic.split("/"), name.partition(".")[2])
        return row


def _is_of_topic(name: str) -> bool:
    return name.partition(".")[0] == _TOPIC


def _column(rows: list[Cell], path: str) -> list[Cell]:
    if "." in path:
        return [at(row, path) for row in rows]
    return [row.get(path) if row else None for row in rows]


def _as_row(value: Cell) -> list[Cell]:
    return value if isinstance(value, list) else [value]
