"""Move the first rows of a stream under the definition that reached the node just after them.

Kernels that are still single rows move exactly. A merged kernel moves to a log scale as a
log-normal of its mean and variance would.
"""

from dataclasses import replace

import numpy as np

from dkde_node._density.columns.units import faults, to_kernel_space, wrapped
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._holdings.site.backlog import Backlog
from dkde_node._holdings.stream import LocalStream
from dkde_node._model.definition import Column, Definition
from dkde_node._model.offered import Offered


def converted(stream: LocalStream, definition: Definition) -> LocalStream | None:
    """For a stream of plain columns. None unless every row that it holds fits the definition."""
    places = Offered.by(stream.definition).places_in(definition)
    held = [summary for part in stream.slices for summary in part.summaries.values()]
    if places is None or not all(_fits(s, places, definition.columns) for s in held):
        return None
    if stream.sizing.min_rows and held:
        return None  # its next replacement could not be compared with the atoms that have left
    backlogs = {way: _reordered(own, places, definition) for way, own in stream.backlogs.items()}
    return replace(stream, definition=definition, backlogs=backlogs).with_slices(
        replace(
            part,
            summaries=Summaries.of(
                {
                    label: _moved(summary, places, definition.columns)
                    for label, summary in part.summaries.items()
                }
            ),
        )
        for part in stream.slices
    )


def _reordered(backlog: Backlog, places: list[int], definition: Definition) -> Backlog:
    """Waiting rows have no say, or a peer could find them by trying bounds."""
    rows = backlog.waiting and replace(backlog.waiting, values=backlog.waiting.values[:, places])
    return replace(backlog, columns=definition.columns, waiting=rows, releases=())


def _fits(summary: Summary, places: list[int], columns: tuple[Column, ...]) -> bool:
    extremes = np.array([summary.minimum[places], summary.maximum[places]])
    in_bounds = not any(rows.any() for rows in faults(columns, extremes).values())
    return in_bounds and np.array_equal(wrapped(columns, extremes), extremes)


def _moved(summary: Summary, places: list[int], columns: tuple[Column, ...]) -> Summary:
    kernels = summary.kernels.marginal(places)
    minimum, maximum = summary.minimum[places], summary.maximum[places]
    plain = kernels.means.clip(minimum, maximum)
    means, stretch = to_kernel_space(columns, plain), np.ones_like(plain)
    for place, column in enumerate(columns):
        if column.scale == "log":
            variance = kernels.covariances[:, place, place]
            log_variance = np.log1p((np.sqrt(variance) / plain[:, place]) ** 2)
            means[:, place] -= log_variance / 2
            stretch[:, place] = np.sqrt(log_variance / np.where(variance > 0, variance, 1))
    covariances = kernels.covariances * stretch[:, :, None] * stretch[:, None, :]
    return Summary(
        Kernels(kernels.weights, means, covariances), minimum, maximum, summary.squared_weight
    )
