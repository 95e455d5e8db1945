"""Quantiles and drift of many series at once, as each one's `QuantileTable` gives them.

The tables are dropped as soon as they are read, since those of 5,000 series would fill a gigabyte.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.queries.distances import kolmogorov_smirnov
from dkde_node._density.queries.kde import Kde
from dkde_node._model.definition import Column
from dkde_node._model.names import Label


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
    for at in range(len(columns)):
        _read_one_by_one(figures, columns, at, np.array(levels, dtype=np.float64))
    return figures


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
