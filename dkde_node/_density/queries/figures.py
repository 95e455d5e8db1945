"""Quantiles and drift of many series at once, as each one's `QuantileTable` gives them.

The tables are dropped as soon as they are read, since those of 5,000 series would fill a gigabyte.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dkde_node._density.kernels.backend import BACKEND
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.queries.distances import kolmogorov_smirnov
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.quantile_table import normal_table
from dkde_node._model.definition import Column
from dkde_node._model.names import Label

if BACKEND == "native":
    import dkde_node._density.kernels._native as _native


class Side(NamedTuple):
    summaries: Summaries
    labels: list[Label]  # the series to read
    quantiles: Floats  # (columns, labels, levels)


class Figures(NamedTuple):
    """The labels that both sides have come first, and in the same order."""

    first: Side
    second: Side
    distances: Floats  # (columns, labels on both sides): Kolmogorov-Smirnov's


def figures_of(
    first: Summaries, second: Summaries, columns: Sequence[Column], levels: Sequence[float]
) -> Figures:
    shared = [label for label in first.labels if label in second.places]

    def side(own: Summaries, other: Summaries) -> Side:
        labels = shared + [label for label in own.labels if label not in other.places]
        return Side(own, labels, np.empty((len(columns), len(labels), len(levels))))

    distances = np.empty((len(columns), len(shared)))
    figures = Figures(side(first, second), side(second, first), distances)
    for at, column in enumerate(columns):
        if first.margins or second.margins:
            _read_margins(figures, column, at, levels)
            continue
        # Only the tables follow a kernel across a seam.
        has_arcs = column.period and any(
            summary.is_open(at, column) for own in (first, second) for summary in own.values()
        )
        read = _read_at_once if BACKEND == "native" and not has_arcs else _read_one_by_one
        read(figures, columns, at, np.array(levels, dtype=np.float64))
    return figures


def _read_margins(figures: Figures, column: Column, at: int, levels: Sequence[float]) -> None:
    """NaN for a series that has no value in the column."""
    sides = figures.first, figures.second
    found = figures_of(
        sides[0].summaries.marginal(at), sides[1].summaries.marginal(at), [column], levels
    )
    for side, own in zip(sides, (found.first, found.second), strict=True):
        places = {label: place for place, label in enumerate(side.labels)}
        side.quantiles[at] = np.nan
        side.quantiles[at, [places[label] for label in own.labels]] = own.quantiles[0]
    distances = dict(zip(found.first.labels, found.distances[0].tolist(), strict=False))
    shared = sides[0].labels[: figures.distances.shape[1]]
    figures.distances[at] = [distances.get(label, np.nan) for label in shared]


def _read_one_by_one(figures: Figures, columns: Sequence[Column], at: int, levels: Floats) -> None:
    sides = figures.first, figures.second
    for place in range(max(len(side.labels) for side in sides)):
        tables = []
        for summaries, labels, quantiles in sides:
            if place < len(labels):
                tables.append(Kde(summaries[labels[place]], columns, "auto").table(at))
                quantiles[at, place] = tables[-1].quantile(levels)
        if place < figures.distances.shape[1]:
            figures.distances[at, place] = kolmogorov_smirnov(*tables)


def _read_at_once(figures: Figures, columns: Sequence[Column], at: int, levels: Floats) -> None:
    first, second = _arrays(figures.first, at), _arrays(figures.second, at)
    is_log = columns[at].scale == "log"
    _native.read_tables(first, second, levels, normal_table()[1], is_log, figures.distances[at])


def _arrays(side: Side, at: int) -> tuple[np.ndarray, ...]:
    summaries, kernels, out = side.summaries, side.summaries.kernels, side.quantiles[at]
    if not side.labels:
        return *np.empty((3, 0)), np.empty((0, 2), np.int64), np.empty((0, 3)), out
    order = np.array([summaries.places[label] for label in side.labels])
    sizes = np.maximum(summaries.counts * (summaries.counts / summaries.squared_weights), 1)
    facts = np.column_stack([summaries.minimum[:, at], summaries.maximum[:, at], sizes])
    column = kernels.weights, kernels.means[:, at], kernels.covariances[:, at, at]
    return (
        *(np.require(values, np.float64, ["C", "A"]) for values in column),
        summaries.offsets[order[:, None] + (0, 1)],
        facts[order],
        out,
    )
