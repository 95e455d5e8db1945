"""Points from arguments, a file or a pipe, and each one's answer as CSV or JSON."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dkde_node._cli import parsing
from dkde_node._cli.piping import Pipe
from dkde_node._cli.printing import Cell, counted, csv_text, print_json, remark
from dkde_node._cli.querying.asking import Asker
from dkde_node._cli.sources import opened, places_of
from dkde_node._errors import InputError, NoDataError, UnknownStreamError
from dkde_node._sources.tables.options import ReadOptions

if TYPE_CHECKING:
    from dkde_node._density.kernels.sets import Floats
    from dkde_node._model.batch import Batch
    from dkde_node._sources.tables.reading import Table

_POINTS_AT_ONCE = 5_000  # within a query's limits on the costliest stream

Results = dict[str, Sequence[Cell]]  # a value for each point, under each heading


class PointPrinter:
    """One route's answers to a run of points. `keep` chooses rows of CSV by their results."""

    def __init__(
        self,
        asker: Asker,
        route: str,
        results: Callable[[Any], Results],
        keep: Callable[[dict[str, Cell]], bool] = lambda _: True,
        **fields: object,
    ) -> None:
        self._asker, self._route, self._fields = asker, route, fields
        self._results, self._keep = results, keep
        self._names: list[str] = []
        self._order: list[int] = []  # where the table has them
        self._headings: list[str] = []
        self._document: dict[str, Any] = {}
        self._rows = self._incomplete = self._unanswered = 0

    def run(self, texts: Sequence[str], reading: ReadOptions) -> None:
        if not texts and sys.stdin.isatty():
            raise click.UsageError("give points such as 1.5,2, or a file, or pipe them in")
        if len(texts) > 1 or (texts and _is_point(texts[0])):
            if reading.keep:
                raise click.UsageError(
                    "--keep copies columns of a file or a pipe, not of arguments"
                )
            self._answer(self._typed([parsing.numbers(text) for text in texts]), {})
        else:
            self._read(texts[0] if texts else "-", reading)
        self._flush()
        if self._incomplete:
            remark(f"Note: no answer for {counted(self._incomplete, 'row')} with a missing value.")
        if self._unanswered:
            raise NoDataError(f"{counted(self._unanswered, 'row')} came before there was any data")

    def _typed(self, points: list[list[float]]) -> "Floats":
        import numpy as np

        self._names = [column.name for column in self._asker.columns()]
        width = len(self._names)
        if all(len(point) == width for point in points):
            return np.array(points)
        values = [value for point in points for value in point]
        if width == 1 or len(values) == len(points) == width:  # `1,2,3`, or `1.5 2`
            return np.reshape(values, (-1, width))
        raise click.UsageError(
            f"a point has one value for each of the columns {self._names}, with commas between"
        )

    def _read(self, file: str, reading: ReadOptions) -> None:
        from dkde_node._sources.tables.reading import open_table

        with opened(file) as (source, name):
            live = not source.seekable()
            if not reading.columns:
                with suppress(NoDataError, UnknownStreamError):
                    reading = replace(
                        reading, expected=tuple(c.name for c in self._asker.columns())
                    )
            table = open_table(source, reading, name=name, live=live)
            pipe = Pipe(table, self._asker.retry_s) if live else None
            with pipe.finishing_its_rows() if pipe else nullcontext():
                for batch in table.batches(_POINTS_AT_ONCE):
                    answer = partial(self._answer_batch, batch, table, name, reading)
                    if pipe:
                        self._answer_live(pipe, answer, len(batch))
                    else:
                        answer()
                        self._asker.grow_patient()
        for note in table.notes:
            remark(note)

    def _answer_batch(
        self, batch: "Batch", table: "Table", name: str, reading: ReadOptions
    ) -> None:
        self._order = self._order or self._places(table, name, reading)
        self._answer(batch.values[:, self._order], batch.kept)

    def _answer_live(self, pipe: Pipe, answer: Callable[[], None], rows: int) -> None:
        try:
            pipe.patiently(answer)
        except (NoDataError, UnknownStreamError) as error:
            # The pipe may be what feeds the stream, so it must go on flowing.
            if not self._unanswered:
                remark(f"Note: rows get no answer for now, since {error}.")
            self._unanswered += rows
            self._rows += rows
        self._flush()
        pipe.tell_news()

    def _places(self, table: "Table", name: str, reading: ReadOptions) -> list[int]:
        self._names = [column.name for column in self._asker.columns()]
        if places := places_of(self._names, table):
            return places
        if table.width == len(self._names) and (reading.columns or not table.columns):
            return list(range(table.width))
        raise InputError(
            f"the stream has the columns {self._names}, but {name} has "
            f"{list(table.columns or ()) or table.width}; choose them with --columns, in that order"
        )

    def _answer(self, rows: "Floats", kept: Mapping[str, list[str]]) -> None:
        import msgspec

        answer = self._asker.ask(self._route, points=rows, **self._fields)
        points = [[x if math.isfinite(x) else None for x in row] for row in rows.tolist()]
        figures = answer.pdf if self._route == "pdf" else answer.tail
        self._incomplete += figures.count(None)
        if self._asker.as_json:
            self._gather(
                msgspec.to_builtins(answer) | {"points": points} | ({"kept": kept} if kept else {})
            )
        else:
            click.echo(csv_text(self._lines(points, self._results(answer), kept)), nl=False)
        self._rows += len(points)

    def _lines(
        self, points: list[list[float | None]], results: Results, kept: Mapping[str, list[str]]
    ) -> Iterator[Iterable[Cell]]:
        copied: dict[str, list[str]] = {}
        for name, texts in kept.items():
            if name not in self._names:  # those are printed anyway
                heading = name
                while heading in ("row", *self._names, *results, *copied):
                    heading = f"input_{heading}"
                copied[heading] = texts
        if self._headings != (headings := ["row", *copied, *self._names, *results]):
            self._headings = headings  # they change if a class comes or goes
            yield headings
        for number, (point, *cells) in enumerate(zip(points, *results.values(), strict=True), 1):
            if self._keep(dict(zip(results, cells, strict=True))):
                rounded = (float(f"{x:.6g}") if isinstance(x, float) else x for x in cells)
                beside = (texts[number - 1] for texts in copied.values())
                yield [self._rows + number, *beside, *point, *rounded]

    def _gather(self, part: dict[str, Any]) -> None:
        if part.get("classes") != self._document.get("classes"):
            self._flush()
        for key, value in part.items():
            if isinstance(value, list) and key not in ("classes", "warnings"):
                self._document.setdefault(key, []).extend(value)
            elif key in ("by_column", "kept"):
                for name, own in value.items():
                    self._document.setdefault(key, {}).setdefault(name, []).extend(own)
            else:
                self._document[key] = value

    def _flush(self) -> None:
        if self._document:
            print_json(self._document)
        self._document = {}


def _is_point(text: str) -> bool:
    """A file may be named like a number, and a mistyped option is no file."""
    looks_so = text.startswith("-") or not text.strip("0123456789+-.,eE ")
    return looks_so and text != "-" and not Path(text[:60]).exists()
