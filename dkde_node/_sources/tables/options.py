"""What a user can say about a table. Whatever is left unsaid is worked out from its first lines.

The command line imports this before it knows that there is a file to read, so it stays light.
"""

import csv
from dataclasses import dataclass
from typing import Any, Self

from dkde_node._errors import InputError
from dkde_node._sources.tables.time_options import time_pattern, zone_named

WHITESPACE = " "  # as a delimiter: any run of spaces and tabs
FORMATS = ("csv", "ndjson", "json", "mqtt", "parquet", "xlsx")
MARKS = (".", ",")
ON_MISSING_LABELS = (
    "missing_label is a row whose label is empty or NA; to keep such rows, make that column one of "
    "the stream's tags, and read it with --tags in place of --label"
)

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": WHITESPACE}


def split_columns(text: str) -> tuple[str, ...]:
    """`a,b` or `2,3`. A name that holds a comma stands in double quotes."""
    names = next(csv.reader(text.splitlines(keepends=True), skipinitialspace=True), [])
    if not names or not all(name.strip() for name in names):
        raise InputError(f"{text[:100]!r} is not a list of columns such as a,b or 2,3")
    return tuple(names)


def split_tag(text: str) -> tuple[str, str]:
    """`name=value`. Only the value may hold `=` itself."""
    name, sign, value = text.partition("=")
    if not (name.strip() and sign):
        raise InputError(f"{text[:100]!r} is not a tag and its value, such as route=/cart")
    return name.strip(), value


@dataclass(frozen=True)
class ReadOptions:
    """A column is a name or, failing that, a number from 1."""

    columns: tuple[str, ...] = ()  # empty: every numeric column
    label: str | None = None
    weight: str | None = None
    missing: tuple[str, ...] = ()  # beside the usual spellings; a number matches by value
    format: str | None = None  # one of FORMATS
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    skip_rows: int = 0  # lines, empty ones included
    encoding: str = "utf-8"  # of a file with no byte-order mark
    keep_totals: bool = False
    literal_labels: bool = False
    tags: tuple[str, ...] = ()  # columns
    tag: tuple[tuple[str, str], ...] = ()  # names, each with the value of all rows
    time: tuple[str, ...] = ()  # a column, or those that hold the parts of a time
    time_format: str | None = None
    timezone: str | None = None
    count: str | None = None
    keep: tuple[str, ...] = ()  # columns that are also read as text
    names: tuple[str, ...] = ()  # of the columns of a table with no header
    sheet: str | None = None
    expected: tuple[str, ...] = ()  # not the user's: the columns that the stream already has

    @classmethod
    def as_written(cls, **given: Any) -> Self:
        """From a flag, a variable, a settings file or a query string. None leaves a default."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() & {"columns", "tags", "time", "tag", "keep", "names"}:
            try:
                text = given[name]
                given[name] = tuple(map(split_tag, text)) if name == "tag" else split_columns(text)
            except InputError as error:
                raise InputError(f"--{name}: {error}") from None
        if delimiter := given.get("delimiter"):
            given["delimiter"] = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        given["missing"] = tuple(given.get("missing", ()))
        return cls(**given)

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"--format is one of {', '.join(FORMATS)}, not {self.format!r}")
        if self.names and self.header:
            raise InputError("--names takes the place of a header; pass over one with --skip-rows")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n\0'):
            raise InputError(f"--delimiter is one character, tab or space, not {self.delimiter!r}")
        for option, mark in (("--decimal", self.decimal), ("--thousands", self.thousands)):
            if mark not in (None, *MARKS):
                raise InputError(f"{option} is '.' or ',', not {mark!r}")
        if self.decimal is not None and self.decimal == self.thousands:
            raise InputError(f"--decimal and --thousands cannot both be {self.decimal!r}")
        if self.skip_rows < 0:
            raise InputError(f"--skip-rows is 0 or more, not {self.skip_rows}")
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is unknown; usual ones are utf-8, cp1252 and utf-16"
            ) from None
        if not self.time and (self.time_format, self.timezone) != (None, None):
            raise InputError("--time-format and --timezone need a column: add --time COLUMN")
        if self.time_format is not None:
            time_pattern(self.time_format)
        if self.timezone is not None:
            zone_named(self.timezone)

    @property
    def references(self) -> tuple[str, ...]:
        """Every column that the user asked for."""
        roles = (r for r in (self.label, self.weight, self.count) if r is not None)
        return (*self.columns, *roles, *self.tags, *self.time, *self.keep)
