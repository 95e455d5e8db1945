"""The sparse experiments' figures: estimates at left, errors beside the slides' at right."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._experiments.report import Cell
from dkde_node._experiments.sparse_data import Labelled
from dkde_node._experiments.sparse_methods import EM, PARZEN, SPARSE
from dkde_node._experiments.sparse_truths import Truth

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_Table = Sequence[Mapping[str, Cell]]
_Surface = Callable[[Floats], Floats]

_COLOURS = {PARZEN: "tab:green", EM: "tab:purple", SPARSE: "tab:red"}


def draw_densities(
    title: str, truth: Truth, models: Mapping[str, Kernels], table: _Table, figure: Figure
) -> None:
    axes = _beside_errors(figure, title, table, "l1", "mean L1 error")
    rows, sparse = models[PARZEN].means, models[SPARSE]
    if sparse.columns == 1:
        points = np.linspace(rows.min() - 1, rows.max() + 2, 400)[:, None]
        axes.plot(points, np.exp(truth.logpdf(points)), "k", label="truth")
        for name, colour in _COLOURS.items():
            axes.plot(points, np.exp(Evaluator(models[name]).logpdf(points)), colour, label=name)
        axes.set(xlabel="x", ylabel="density", title="The first run")
        _centres(axes, np.column_stack([sparse.means, np.zeros(len(sparse))]))
    else:
        assert truth.kernels is not None  # only the one-column truth is no Gaussian mixture
        axes.scatter(rows[:, 0], rows[:, 1], s=5, color="0.7", label="rows")
        exact, fitted = (Evaluator(k.marginal([0, 1])) for k in (truth.kernels, sparse))
        levels = exact.logpdf(rows[:, :2]).max() + np.log([0.1, 0.4, 0.8])
        _contours(axes, rows, exact.logpdf, levels, "k", "truth")
        _contours(axes, rows, fitted.logpdf, levels, _COLOURS[SPARSE], SPARSE)
        axes.set(xlabel="column 1", ylabel="column 2", title="The first run")
        _centres(axes, sparse.means)
    axes.legend(fontsize="small")


def draw_boundaries(
    title: str,
    training: Labelled,
    log_odds: Mapping[str, _Surface],
    centres: Floats,
    table: _Table,
    figure: Figure,
) -> None:
    axes = _beside_errors(figure, title, table, "error_percent", "% of test rows wrong")
    for label, rows in enumerate(training.by_class()):
        axes.scatter(
            rows[:, 0], rows[:, 1], s=14, marker="ox"[label], alpha=0.6, label=f"class {label}"
        )
    for name, surface in log_odds.items():
        _contours(axes, training.rows, surface, np.zeros(1), _COLOURS[name], name)
    _centres(axes, centres)
    axes.set(xlabel="column 1", ylabel="column 2", title="Training rows and decision boundaries")
    axes.legend(fontsize="small", ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.15))


def draw_splits(
    title: str, errors: Mapping[str, Sequence[float]], table: _Table, figure: Figure
) -> None:
    axes = _beside_errors(figure, title, table, "error_percent", "mean % of test rows wrong")
    for name, each in errors.items():
        axes.ecdf(each, label=name)
    axes.set(xlabel="% of test rows wrong", ylabel="share of splits at or under", title="By split")
    axes.legend(fontsize="small", loc="lower right")


def _beside_errors(figure: Figure, title: str, table: _Table, key: str, label: str) -> Axes:
    """Draw the right half, and return the left."""
    figure.suptitle(title)
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    for shift, column, source, colour in (
        (-0.2, key, "measured", "tab:blue"),
        (0.2, f"slides_{key}", "slides", "0.7"),
    ):
        values = np.array([row[column] for row in table], dtype=float)
        known = np.flatnonzero(np.isfinite(values))
        bars = right.barh(known + shift, values[known], 0.4, label=source, color=colour)
        right.bar_label(bars, fmt="%.4g", padding=2, fontsize="small")
    right.set_yticks(range(len(table)), [str(row["method"]).replace(", ", ",\n") for row in table])
    right.invert_yaxis()
    right.margins(x=0.22)
    right.locator_params(axis="x", nbins=5)
    right.set_xlabel(label)
    right.legend(fontsize="small", ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return left


def _contours(
    axes: Axes, rows: Floats, surface: _Surface, levels: Floats, colour: str, label: str
) -> None:
    xs, ys = np.meshgrid(*np.linspace(rows.min(axis=0), rows.max(axis=0), 150).T[:2])
    heights = surface(np.column_stack([xs.ravel(), ys.ravel()])).reshape(xs.shape)
    axes.contour(xs, ys, heights, levels, colors=colour, linestyles="solid", linewidths=1.2)
    axes.plot([], [], color=colour, label=label)  # a legend takes no contours


def _centres(axes: Axes, centres: Floats) -> None:
    axes.scatter(
        centres[:, 0],
        centres[:, 1],
        50,
        label="kernel centres",
        color=_COLOURS[SPARSE],
        edgecolors="k",
        zorder=3,
    )
