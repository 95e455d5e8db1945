"""The options of every command that reads a table, handed to it as one `ReadOptions`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import click

from dkde_node._errors import InputError
from dkde_node._sources.tables.options import FORMATS, ReadOptions

_Result = TypeVar("_Result")

_ROLES = (
    click.option("--label", metavar="COLUMN", help="The column that holds each row's class."),
    click.option("--weight", metavar="COLUMN", help="The column that holds each row's weight."),
)
_KEEP = (click.option("--keep", metavar="A,B", help="Columns to copy to the output, as text."),)
_OF_SAMPLES = (
    click.option(
        "--count", metavar="COLUMN", help="The column that says how many rows each stands for."
    ),
    click.option("--tags", metavar="A,B", help="The columns that hold each row's tags."),
    click.option(
        "--tag", metavar="NAME=VALUE", multiple=True, help="A tag of all the rows. Repeatable."
    ),
    click.option(
        "--time",
        metavar="COLUMN",
        help="The column that holds each row's time, as RFC 3339 or Unix time; or several, such as "
        "date,hour.  [default: now]",
    ),
    click.option(
        "--time-format",
        metavar="PATTERN",
        help="How other times are written, such as '%d.%m.%Y %H:%M'; or s, ms, us, ns or excel.",
    ),
    click.option(
        "--timezone",
        metavar="ZONE",
        help="The zone of times that name none: UTC, local, +01:00 or Europe/Berlin.",
    ),
)
_OPTIONS = (
    click.option(
        "--columns",
        metavar="A,B",
        help="Columns to read, by name, by path (a.b) or by number from 1; put a name with a "
        "comma in double quotes.  [default: every numeric column]",
    ),
    click.option(
        "--missing",
        metavar="VALUE",
        multiple=True,
        help="A further spelling of a missing value, such as -200. Repeatable.",
    ),
    click.option(
        "--format",
        metavar=f"[{'|'.join(FORMATS)}]",
        shell_complete=lambda _, __, start: [name for name in FORMATS if name.startswith(start)],
        help="csv (any delimiter), ndjson, json (one array), mqtt (as mosquitto_sub -v prints), "
        "parquet or xlsx. Any may be gzipped.  [default: from its content]",
    ),
    click.option(
        "--sheet", metavar="NAME", help="A workbook's sheet.  [default: the first with numbers]"
    ),
    click.option("--names", metavar="A,B", help="Names for all the columns, in place of a header."),
    click.option(
        "--delimiter",
        metavar="CHAR",
        help="What parts the cells: a character, tab or space.",
    ),
    click.option("--decimal", metavar="MARK", help="The decimal mark: '.' or ','."),
    click.option("--thousands", metavar="MARK", help="The mark between thousands: ',' or '.'."),
    click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns."
    ),
    click.option(
        "--skip-rows", metavar="N", type=int, default=0, help="Lines to pass over at the top."
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        default=ReadOptions.encoding,
        help="The encoding of a file with no byte-order mark, such as cp1252.  [default: utf-8]",
    ),
    click.option("--keep-totals", is_flag=True, help="Read a row marked Total or Mean as data."),
    click.option(
        "--literal-labels", is_flag=True, help="Take labels such as NA and 1.0 as written."
    ),
)


def reading_options(command: Callable[..., _Result]) -> Callable[..., _Result]:
    """Add the options to a command, which takes them as its argument `reading`."""
    return _with_reading(command, _ROLES)


def sample_reading_options(command: Callable[..., _Result]) -> Callable[..., _Result]:
    """Likewise for rows that go into a stream, which may have counts, tags and times too."""
    return _with_reading(command, _ROLES + _OF_SAMPLES)


def point_reading_options(command: Callable[..., _Result]) -> Callable[..., _Result]:
    """Likewise for points, which have no label or weight."""
    return _with_reading(command, _KEEP, "label")  # a query has a --label of its own


def _with_reading(
    command: Callable[..., _Result], roles: tuple[Callable[[Any], Any], ...], *but: str
) -> Callable[..., _Result]:
    names = {field.name for field in dataclasses.fields(ReadOptions)} - set(but)

    @functools.wraps(command)
    def with_reading(*args: Any, **given: Any) -> _Result:
        chosen = {name: given.pop(name) for name in names & given.keys()}
        try:
            reading = ReadOptions.as_written(**chosen)
        except InputError as error:
            raise click.UsageError(str(error)) from None
        return command(*args, reading=reading, **given)

    for option in reversed((_OPTIONS[0], *roles, *_OPTIONS[1:])):
        with_reading = option(with_reading)
    return with_reading
