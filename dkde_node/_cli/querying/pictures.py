"""A density on a grid, as a curve or a heat map, in characters or on a figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from dkde_node._api.shapes.queries import GridAnswer
from dkde_node._cli.printing import plain
from dkde_node._density.kernels.sets import Floats
from dkde_node._model.definition import Column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BARS = np.array(list(" ▁▂▃▄▅▆▇█"))
_SHADES = np.array(list(" ·░▒▓█"))
_SHADE_STARTS = (0.003, 0.03, 0.15, 0.35, 0.65)  # as shares of the peak
_CURVE_LINES, _MAP_LINES = 12, 21
_TICK_GAP = 8


@dataclass(frozen=True)
class Picture:
    title: str
    names: list[str]
    logs: list[bool]
    axes: list[Floats]
    heights: Floats

    @classmethod
    def of(cls, title: str, grid: GridAnswer, columns: Sequence[Column]) -> Self:
        """Along a log axis the height is per unit of logarithm, so that area stays probability."""
        axes, heights = [np.array(axis) for axis in grid.axes], np.array(grid.pdf)
        logs = [column.scale == "log" for column in columns]
        for values, log in zip(np.ix_(*axes), logs, strict=True):
            heights = heights * (values if log else 1)
        names = [
            plain(column.name) + (" (log scale)" if log else "")
            for column, log in zip(columns, logs, strict=True)
        ]
        return cls(title, names, logs, axes, heights)

    def as_text(self, width: int) -> str:
        flat = len(self.axes) == 1
        sides = [""] * _CURVE_LINES if flat else self._ticks(1, _MAP_LINES, 3)[::-1]
        margin = max(map(len, sides))
        cells = width - margin - _TICK_GAP
        shares = _shrunk(self.heights, cells)
        shares = shares if flat else _shrunk(shares.T, _MAP_LINES)
        shares /= shares.max() or 1
        if flat:
            eighths = shares * 8 * _CURVE_LINES - 8 * np.arange(_CURVE_LINES)[:, None]
            rows = _BARS[eighths.round().clip(0, 8).astype(int)]
        else:
            rows = _SHADES[np.digitize(shares, _SHADE_STARTS)]
        ticks = self._ticks(0, cells, _TICK_GAP)
        indent, numbers = " " * (margin + 1), ""
        for at, tick in enumerate(ticks):
            start = max(margin + 1 + at - len(tick) // 2, 0)
            if tick and (not numbers or start > len(numbers)):
                numbers = numbers.ljust(start) + tick
        lines = [
            self.title,
            *self.names[1:],
            *(
                f"{side:>{margin}}{'┤' if side else '│'}{''.join(row)}"
                for side, row in zip(sides, rows[::-1], strict=True)
            ),
            f"{' ' * margin}└{''.join('┬' if tick else '─' for tick in ticks)}",
            numbers,
            indent + self.names[0].center(cells),
        ]
        return "\n".join(line.rstrip() for line in lines)

    def _ticks(self, which: int, cells: int, gap: int) -> list[str]:
        """For each cell along an axis, the round value in it, if any."""
        axis, ticks = self.axes[which], [""] * cells
        if axis[0] < axis[-1]:
            for value in round_values(axis[0], axis[-1], cells // gap, self.logs[which]):
                place = np.interp(value, axis, np.linspace(0, cells, len(axis)))
                ticks[min(int(place), cells - 1)] = f"{value:.13g}"
        return ticks

    def draw(self, figure: "Figure") -> None:
        panel = figure.subplots()
        density = "density per unit of logarithm" if any(self.logs) else "density"
        if len(self.axes) == 1:
            panel.plot(self.axes[0], self.heights)
            panel.fill_between(self.axes[0], self.heights, alpha=0.2)
            panel.margins(x=0)
            panel.set_ylim(bottom=0)
        else:
            from matplotlib.colors import PowerNorm

            figure.set_size_inches(7.5, 5.5)
            mesh = panel.pcolormesh(
                *self.axes, self.heights.T, norm=PowerNorm(0.5), shading="gouraud", rasterized=True
            )
            figure.colorbar(mesh, label=density)
            panel.set_yscale("log" if self.logs[1] else "linear")
        panel.set_xscale("log" if self.logs[0] else "linear")
        panel.set_title(self.title, parse_math=False)
        panel.set_xlabel(self.names[0], parse_math=False)
        panel.set_ylabel([*self.names, density][1], parse_math=False)


def _shrunk(heights: Floats, cells: int) -> Floats:
    """The means of equal runs along the first axis."""
    runs = np.split(heights, np.arange(1, cells) * len(heights) // cells)
    return np.array([run.mean(axis=0) for run in runs])


def round_values(low: float, high: float, most: int, log: bool) -> Floats:
    if log and high >= 100 * low:
        powers = np.arange(np.ceil(np.log10(low)), np.floor(np.log10(high)) + 1)
        return 10 ** powers[:: -(-len(powers) // most)]
    least = (high - low) / most
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[steps >= least][0]
    values: Floats = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
    return values + 0.0  # never -0
