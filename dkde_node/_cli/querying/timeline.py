"""Quantiles over time, in characters or on a figure."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from dkde_node._api.shapes.queries import QuantilesAnswer
from dkde_node._cli.printing import figure, moment, period, plain
from dkde_node._cli.querying.pictures import round_values
from dkde_node._client.breakdown import Breakdown
from dkde_node._density.kernels.sets import Floats
from dkde_node._errors import InputError
from dkde_node._model.definition import Column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKS = "●○■□▲△+x"  # one for each line that is drawn
_LINES = 15
_LOG_RATIO = 20  # of the highest value to the lowest, from which the scale is logarithmic
_TICK_GAP = 12
_TICK_STEPS_S = (1, 5, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 10_800, 21_600, 43_200)
_DAY_S = 86_400
_LONGEST_NAME = 48


class _Line(NamedTuple):
    name: str
    values: Floats  # for each step; NaN where it has no rows


@dataclass(frozen=True)
class Timeline:
    title: str
    column: str
    edges: Floats  # of the steps, in Unix seconds
    counts: Floats
    lines: list[_Line]  # the highest peak first
    left_out: int
    low: float
    high: float
    is_log: bool

    @classmethod
    def of(
        cls,
        title: str,
        answer: QuantilesAnswer,
        column: Column,
        lower: float | None,
        upper: float | None,
    ) -> Self:
        steps = answer.steps or []
        every = [line for line in _lines(answer) if not np.isnan(line.values).all()]
        lines = sorted(every, key=lambda line: -np.nanmax(line.values))[: len(_MARKS)]
        values = np.array([line.values for line in lines])
        low = float(np.nanmin(values)) if lower is None else lower
        high = float(np.nanmax(values)) if upper is None else upper
        is_log = low > 0 and high >= _LOG_RATIO * low
        margin = 0.05 * (high - low) or 0.05 * abs(low) or 1.0
        if lower is None:
            low = low / 1.2 if is_log else low - margin
        if upper is None:
            high = high * 1.2 if is_log else high + margin
        if low >= high:
            raise InputError("--lower and --upper leave nothing to draw; widen them")
        edges = np.array([*(step.start for step in steps), steps[-1].end])
        counts = np.array([step.count for step in steps])
        name = plain(column.name) + (" (log scale)" if is_log else "")
        return cls(title, name, edges, counts, lines, len(every) - len(lines), low, high, is_log)

    def as_text(self, width: int) -> str:
        sides = [""] * _LINES
        for value in self._round_values():
            sides[self._height(value)] = figure(value)
        margin = max(map(len, sides))
        cells = width - margin - 4
        grid = np.full((_LINES, cells), " ")
        # A cell shows the highest of its steps, so that no spike falls between two.
        places = (self.edges - self.edges[0]) / np.ptp(self.edges) * cells
        for line, mark in reversed(list(zip(self.lines, _MARKS, strict=False))):
            peaks = np.full(cells, np.nan)
            for start, end, value in zip(places, places[1:], line.values, strict=False):
                first = min(round(start), cells - 1)
                run = slice(first, max(round(end), first + 1))
                peaks[run] = np.fmax(peaks[run], value)
            for cell in np.flatnonzero(~np.isnan(peaks)):
                grid[self._height(peaks[cell]), cell] = mark
        rows = (
            f"{side:>{margin}}{'┤' if side else '│'}{''.join(row)}"
            for side, row in zip(sides[::-1], grid[::-1], strict=True)
        )
        legend = (f"{mark} {line.name}" for line, mark in zip(self.lines, _MARKS, strict=False))
        lines = [self.title, self.column, *rows, *self._time_axis(margin, cells), *legend]
        return "\n".join(line.rstrip() for line in lines)

    def _round_values(self) -> list[float]:
        if not self.is_log:
            return list(round_values(self.low, self.high, _LINES // 2, log=False))
        powers = 10.0 ** np.arange(np.floor(np.log10(self.low)), np.ceil(np.log10(self.high)))
        values = np.outer(powers, [1, 3] if len(powers) < 5 else [1]).ravel()
        return [value for value in values if self.low <= value <= self.high]

    def _height(self, value: float) -> int:
        points = np.array([self.low, min(max(value, self.low), self.high), self.high])
        low, own, high = np.log(points) if self.is_log else points
        return round(float((own - low) / (high - low)) * (_LINES - 1))

    def _time_axis(self, margin: int, cells: int) -> list[str]:
        start, end = self.edges[0], self.edges[-1]
        least_s = (end - start) * _TICK_GAP / cells
        days = _DAY_S * int(np.ceil(least_s / _DAY_S))
        step_s = next((step for step in _TICK_STEPS_S if step >= least_s), days)
        offset_s = datetime.fromtimestamp(end).astimezone().utcoffset().total_seconds()  # type: ignore[union-attr]
        ticks, numbers = ["─"] * cells, ""
        for time in np.arange(start + (-start - offset_s) % step_s, end, step_s):
            day, clock, _ = moment(round(time)).split(maxsplit=2)
            text = day[5:] if step_s >= _DAY_S else clock[:5] if step_s >= 60 else clock
            cell = min(round((time - start) / (end - start) * cells), cells - 1)
            ticks[cell] = "┬"
            numbers = numbers.ljust(margin + 1 + cell - len(text) // 2) + text
        indent = " " * margin
        return [f"{indent}└{''.join(ticks)}", numbers, indent + period(start, end).center(cells)]

    def draw(self, canvas: "Figure") -> None:
        from matplotlib import dates

        canvas.set_size_inches(11, 5.5)
        top, bottom = canvas.subplots(2, sharex=True, height_ratios=(4, 1))
        edges = dates.date2num((self.edges * 1000).astype("datetime64[ms]"))  # type: ignore[no-untyped-call]
        drawn = [top.stairs(own.values, edges, baseline=None, linewidth=1.6) for own in self.lines]
        top.set(yscale="log" if self.is_log else "linear", ylim=(self.low, self.high))
        if self.is_log:
            top.set_yticks(ticks := self._round_values(), list(map(figure, ticks)))
        top.grid(alpha=0.3)
        top.set_title(self.title, parse_math=False)
        top.set_ylabel(self.column, parse_math=False)
        # The names are put in afterwards, since one that starts with _ would be left out.
        legend = top.legend(drawn, ["-"] * len(drawn), loc="upper left", bbox_to_anchor=(1, 1))
        for text, line in zip(legend.get_texts(), self.lines, strict=True):
            text.set(text=line.name, parse_math=False)
        bottom.stairs(self.counts / np.diff(self.edges), edges, fill=True, color="0.7")
        bottom.set(ylabel="rows/s", xlabel=period(*self.edges[[0, -1]]), xlim=edges[[0, -1]])
        locator = dates.AutoDateLocator(self._zone)  # type: ignore[no-untyped-call]
        bottom.xaxis.set_major_locator(locator)
        bottom.xaxis.set_major_formatter(
            dates.ConciseDateFormatter(locator, self._zone, show_offset=False)  # type: ignore[no-untyped-call]
        )

    @property
    def _zone(self) -> tzinfo | None:
        return datetime.fromtimestamp(self.edges[-1]).astimezone().tzinfo


def _lines(answer: QuantilesAnswer) -> Iterator[_Line]:
    table, steps = Breakdown.of(answer), len(answer.steps or ())
    for at, tags in enumerate([group.tags for group in answer.groups or ()] or [{}]):
        group = ", ".join(f"{tag}={value}" if value else f"no {tag}" for tag, value in tags.items())
        group = plain(group if len(group) <= _LONGEST_NAME else f"{group[:_LONGEST_NAME]}…")
        for level in table.figures:
            name = f"{level} of {group}" if group else level
            yield _Line(name, table[level][at * steps : (at + 1) * steps])
