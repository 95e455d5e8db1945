"""`--by` and `--step`, and the groups and steps that they ask for, as a table or as CSV."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from dkde_node._cli import parsing
from dkde_node._cli.connecting import Command, with_options
from dkde_node._cli.printing import Cell, amount, csv_text, moment, print_table, remark

if TYPE_CHECKING:
    from dkde_node._client.breakdown import Breakdown

BY = click.option(
    "--by",
    metavar="TAG,TAG",
    multiple=True,
    callback=parsing.tag_names,
    help="Answer for each value of these tags, or of `label`.",
)
STEP = click.option(
    "--step",
    metavar="TIME",
    callback=parsing.length,
    help="Answer for each such step of time, such as 10s, 1m or 1h.",
)
_DAY_S = 86_400
_CSV = click.option("--csv", "as_csv", is_flag=True, help="Print the groups and steps as CSV.")


@dataclass(frozen=True)
class Split:
    by: list[str]
    step: float | None
    as_csv: bool

    def __bool__(self) -> bool:
        return bool(self.by or self.step)

    @property
    def fields(self) -> dict[str, Any]:
        return {"by": self.by, "step": self.step}

    def print(self, answers: Mapping[str, Any], at: Sequence[float] = ()) -> None:
        """The answers of several columns stand under each other."""
        from dkde_node._client.breakdown import Breakdown

        rows: list[list[Cell]] = []
        for column, answer in answers.items():
            table = Breakdown.of(answer, at)
            heading, cell = (["column"], [column]) if len(answers) > 1 else ([], [])
            rows = rows or [[*heading, *table]]
            rows += ([*cell, *row] for row in self._rows(table))
        if self.as_csv:
            click.echo(csv_text(rows), nl=False)
        else:
            print_table(rows)
        self._note_long_steps(next(iter(answers.values())).steps or ())

    def _rows(self, table: "Breakdown") -> Iterator[tuple[Cell, ...]]:
        columns = {name: values.tolist() for name, values in table.items()}
        for name in (*table.figures, *(["support"] if table.answer.support is not None else [])):
            columns[name] = [None if math.isnan(value) else value for value in columns[name]]
        if self.step:
            spans = zip(columns["start"], columns["end"], strict=True)
            are_days = any(end - start >= _DAY_S for start, end in spans)
            columns["start"] = [self._time(time, with_date=True) for time in columns["start"]]
            columns["end"] = [self._time(time, with_date=are_days) for time in columns["end"]]
        if not self.as_csv:
            columns["count"] = list(map(amount, columns["count"]))
        return zip(*columns.values(), strict=True)

    def _time(self, time: float, *, with_date: bool) -> str:
        if self.as_csv:
            return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
        text = moment(time, "milliseconds" if (self.step or 0) % 1 else "seconds")
        return text if with_date else text.split()[1]

    def _note_long_steps(self, steps: Sequence[Any]) -> None:
        if any(step.end - step.start > 1.5 * (self.step or 0) for step in steps):
            remark(
                "Note: some steps are longer than asked, since their rows are kept in wider slices."
            )


def split_options(command: Command) -> Command:
    """Add the options to a command, which takes them as its argument `split`."""

    @functools.wraps(command)
    def with_split(by: list[str], step: float | None, as_csv: bool, **given: Any) -> None:
        split = Split(by, step, as_csv)
        if as_csv and (given["as_json"] or not split):
            raise click.UsageError("--csv needs --by or --step, and does not go with --json")
        command(split=split, **given)

    return with_options(with_split, (BY, STEP, _CSV))
