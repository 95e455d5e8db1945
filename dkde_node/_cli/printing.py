"""Results on stdout and remarks on stderr. Whatever a user named stays text."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime

import click

Cell = str | float | None

_FORMULA = re.compile(r"\s*(?![+-]?[\d.]+$)[=+@-]")


def plain(text: str) -> str:
    """With an escape sequence for each character that a terminal would act on."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def remark(text: str) -> None:
    click.echo(plain(text), err=True)


def counted(count: float, noun: str) -> str:
    return f"{amount(count)} {noun}{'' if amount(count) == '1' else 's'}"


def amount(count: float) -> str:
    """A sample weight, which gossip leaves a little off the whole number."""
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def moment(time: float, timespec: str = "seconds") -> str:
    """On this machine's clock, with its zone."""
    local = datetime.fromtimestamp(time).astimezone()
    return f"{local.replace(tzinfo=None).isoformat(' ', timespec)} {local.tzname()}"


def period(start: float, end: float) -> str:
    """The second time has no date if it is of the same day."""
    first, last = moment(start), moment(end)
    return f"{first} to {last.removeprefix(first[: first.index(' ') + 1])}"


def figure(value: Cell) -> str:
    """Six digits, or all those before the point: a timestamp must not turn into 1.7e+12."""
    if value is None or isinstance(value, str):
        return "-" if value is None else plain(value)
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e16 else f"{value:.6g}"


def print_json(document: object) -> None:
    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(document)))


def print_table(rows: Iterable[Sequence[Cell]]) -> None:
    texts = [[figure(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        cells = (cell + " " * (size - _width(cell)) for cell, size in zip(row, widths, strict=True))
        click.echo("  ".join(cells).rstrip())


def csv_text(rows: Iterable[Iterable[Cell]]) -> str:
    """Numbers in full. Text that a spreadsheet would run as a formula gets a quote before it."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def _csv_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return plain(f"'{cell}" if _FORMULA.match(cell) else cell)
    return "" if cell is None else str(cell).removesuffix(".0")


def _width(text: str) -> int:
    return sum(
        (unicodedata.east_asian_width(char) in "WF") + (not unicodedata.combining(char))
        for char in text
    )
