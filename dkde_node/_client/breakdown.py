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
_SIDES = ("lower", "upper")


class Breakdown(dict[str, NDArray[Any]]):
    """Columns by name, with a row for each group, each step, or each step of each group.

    They are the `tags`, then `start` and `end` in Unix seconds if there are steps, `count`, and the
    `figures`, such as `p99`, `cdf(250)` or `mean(ms)`, which are NaN where there are no rows.
    `interval` adds the likes of `lower(p99)` and `upper(p99)`, and `given` adds `support`.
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
        sides = _SIDES if getattr(answer, "lower", None) is not None else ()
        fields = {name: (field, at) for at, name in enumerate(figures)}
        fields |= {f"{side}({n})": (side, at) for at, n in enumerate(figures) for side in sides}
        fixed += ["support"] if answer.support is not None else []
        table = cls(answer, list(fields))
        names = list(cells[0][0]) if cells else []
        for name in names:
            heading = name
            while heading in (*fixed, *fields) or (heading != name and heading in names):
                heading = f"tag_{heading}"
            table[heading] = np.array([tags[name] for tags, _ in cells], dtype=object)
        table.tags = tuple(table)
        for name in fixed:
            table[name] = np.array([getattr(cell, name) for _, cell in cells], dtype=float)
        for name, (source, place) in fields.items():
            rows = (getattr(cell, source) for _, cell in cells)
            table[name] = np.array([row and row[place] for row in rows], dtype=float)
            if source in sides and field == "values":  # null is an open side, if there are rows
                is_open = np.isnan(table[name]) & (table["count"] > 0)
                table[name][is_open] = -np.inf if source == "lower" else np.inf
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
