"""The groups and steps of an answer, as one table."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dkde_node._api.shapes.queries import CdfAnswer, QuantilesAnswer, SummaryAnswer
from dkde_node._errors import InputError

_Answer = QuantilesAnswer | CdfAnswer | SummaryAnswer
_TIMES = ("start", "end")


class Breakdown(dict[str, NDArray[Any]]):
    """Columns by name, with a row for each group, each step, or each step of each group.

    They are the `tags`, then `start` and `end` in Unix seconds if there are steps, `count`, and the
    `figures`, such as `p99`, `cdf(250)` or `mean(ms)`, which are NaN where there are no rows.
    """

    def __init__(self, answer: _Answer, figures: Sequence[str]) -> None:
        """Empty; `of` fills it."""
        self.answer = answer  # all of it, with its provenance and its warnings
        self.figures = tuple(dict.fromkeys(figures))
        self.tags: tuple[str, ...] = ()

    @classmethod
    def of(cls, answer: _Answer, at: Sequence[float] = ()) -> Self:
        """From an answer to `by` or `step`. One of `cdf` needs the values of its `at`."""
        if answer.groups is None and answer.steps is None:
            raise InputError("this answer has no groups or steps; ask with `by` or `step`")
        field, figures = _figures(answer, at)
        cells = list(_cells(answer))
        fixed = [*(_TIMES if answer.steps is not None else ()), "count"]
        table = cls(answer, figures)
        names = list(cells[0][0]) if cells else []
        for name in names:
            heading = name
            while heading in (*fixed, *figures) or (heading != name and heading in names):
                heading = f"tag_{heading}"
            table[heading] = np.array([tags[name] for tags, _ in cells], dtype=object)
        table.tags = tuple(table)
        for name in fixed:
            table[name] = np.array([getattr(cell, name) for _, cell in cells], dtype=float)
        rows = [getattr(cell, field) or [None] * len(figures) for _, cell in cells]
        table.update(zip(figures, np.array(rows, float).reshape(-1, len(figures)).T, strict=True))
        return table

    def to_frame(self) -> Any:
        """A pandas data frame, in which `start` and `end` are times in UTC."""
        pandas = import_module("pandas")
        frame = pandas.DataFrame(dict(self))
        for name in _TIMES if self.answer.steps is not None else ():
            frame[name] = pandas.to_datetime((self[name] * 1000).round(), unit="ms", utc=True)
        return frame


def _figures(answer: _Answer, at: Sequence[float]) -> tuple[str, list[str]]:
    """The field of a group or a step that holds them, and their headings."""
    if isinstance(answer, QuantilesAnswer):
        return "values", [f"p{100 * level:.12g}" for level in answer.q]
    if isinstance(answer, SummaryAnswer):
        return "mean", [f"mean({column.name})" for column in answer.columns]
    if len(at) != len(answer.cdf):
        raise InputError(f"`at` must be the {len(answer.cdf)} value(s) that `cdf` was asked for")
    return "cdf", [f"cdf({value:.15g})" for value in at]


def _cells(answer: _Answer) -> Iterator[tuple[dict[str, str | None], Any]]:
    if answer.groups is None:
        yield from (({}, step) for step in answer.steps or ())
    for group in answer.groups or ():
        yield from ((group.tags, cell) for cell in group.steps or [group])
