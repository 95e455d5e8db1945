"""Summarise the rows of many labels at once."""

from collections.abc import Sequence

import numpy as np

from dkde_node._density.columns.units import to_kernel_space
from dkde_node._density.kernels.sets import Counts, Floats, Kernels, MergeCost
from dkde_node._density.kernels.summaries import Summaries, offsets_of
from dkde_node._density.kernels.summarising import cells_for
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column
from dkde_node._model.names import Label


def summarise_groups(
    columns: Sequence[Column],
    rows: Floats,
    weights: Floats | None,
    groups: dict[Label, int],
    limit: int,
    cost: MergeCost = "balanced",
) -> Summaries:
    """Each label's rows as `Summary.of_rows` gives them. They lie together, in the order of
    `groups`, which says how many each has."""
    labels = tuple(groups)
    if len(labels) == 1 and len(rows) > cells_for(limit):
        return Summaries.of({labels[0]: Summary.of_rows(columns, rows, weights, limit, cost)})
    offsets = offsets_of(list(groups.values()))
    # Cutting rows into cells takes long enough to be worth a call for each label.
    most = 0 if any(column.period for column in columns) else cells_for(limit)
    apart = {
        label: Summary.of_rows(
            columns, rows[own], None if weights is None else weights[own], limit, cost
        )
        for at, (label, size) in enumerate(groups.items())
        if size > most
        for own in [slice(offsets[at], offsets[at + 1])]
    }
    if len(apart) == len(labels):
        return Summaries.of(apart)
    exact = _exact(columns, rows, weights, labels, offsets)
    if not apart:
        return exact.reduced(limit, cost)
    few = exact.taken(np.flatnonzero(exact.sizes <= most)).reduced(limit, cost)
    whole = Summaries.union([few, Summaries.of(apart)])
    return whole.taken([whole.places[label] for label in labels])


def _exact(
    columns: Sequence[Column],
    rows: Floats,
    weights: Floats | None,
    labels: tuple[Label, ...],
    offsets: Counts,
) -> Summaries:
    """With a kernel for each row."""
    kernels, starts = Kernels.at_rows(to_kernel_space(columns, rows), weights), offsets[:-1]
    return Summaries(
        labels,
        offsets,
        kernels,
        np.minimum.reduceat(rows, starts),
        np.maximum.reduceat(rows, starts),
        np.add.reduceat(kernels.weights**2, starts),
    )
