"""Rows that lack some values. They count in the margins of the columns that they have."""

from collections.abc import Iterable, Sequence

import numpy as np

from dkde_node._density.columns.units import to_kernel_space
from dkde_node._density.kernels.grouping import summarise_groups
from dkde_node._density.kernels.sets import SMALLEST_WEIGHT, Floats, Kernels, MergeCost
from dkde_node._density.kernels.summaries import NO_SUMMARIES, Summaries
from dkde_node._density.kernels.summary import TALLY, Summary
from dkde_node._model.definition import Column
from dkde_node._model.names import Label


def summarise_counted(
    columns: Sequence[Column],
    rows: Floats,
    weights: Floats | None,
    counts: Floats | None,
    groups: dict[Label, int],
    limit: int,
    cost: MergeCost,
) -> Summaries:
    """As `summarise_groups`, of rows that may stand for several, and may have NaN for a gap."""
    present = ~np.isnan(rows)
    has_gaps = not present.all()
    if counts is None and not has_gaps:
        return summarise_groups(columns, rows, weights, groups, limit, cost)
    if counts is not None:
        weights = counts if weights is None else counts * weights
    labels, owners = list(groups), np.arange(len(groups)).repeat(list(groups.values()))

    def summarised(own: Sequence[Column], values: Floats, kept: np.ndarray) -> Summaries:
        sizes = np.bincount(owners[kept], minlength=len(labels))
        if not sizes.any():
            return NO_SUMMARIES
        held = {label: size for label, size in zip(labels, sizes.tolist(), strict=True) if size}
        masses = None if weights is None else weights[kept]
        found = summarise_groups(own, values[kept], masses, held, limit, cost)
        if counts is None or masses is None:
            return found
        squared = np.bincount(owners[kept], masses * masses / counts[kept], len(labels))
        return found.with_squared_weights(squared[sizes > 0].astype(float))

    complete = np.asarray(present.all(axis=1))
    joint = summarised(columns, rows, complete)
    if not has_gaps:
        return joint
    margins = [summarised([c], rows[:, [at]], present[:, at]) for at, c in enumerate(columns)]
    tally = summarised([TALLY], np.zeros((len(rows), 1)), ~complete)
    return with_gaps(joint, [*margins, tally], labels, columns)


def with_gaps(
    joint: Summaries,
    margins: Sequence[Summaries],
    labels: Iterable[Label],
    columns: Sequence[Column],
) -> Summaries:
    """The complete rows, with a margin for each column and then the tally."""
    blanks = dict.fromkeys((label for label in labels if label not in joint), blank(columns))
    return Summaries.union([joint.bare, Summaries.of(blanks)]).with_margins(margins)


def blank(columns: Sequence[Column]) -> Summary:
    """For a series with no complete row: one kernel of no weight to speak of."""
    row = np.array([[_within(column) for column in columns]])
    kernels = Kernels.at_rows(to_kernel_space(columns, row), np.array([SMALLEST_WEIGHT]))
    return Summary(kernels, row[0], row[0], SMALLEST_WEIGHT)


def _within(column: Column) -> float:
    if column.period:
        return 0.0
    return column.upper if column.upper is not None else column.lower or 1.0
