"""Merge the kernels of many series, in one compiled call wherever that can be."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import is_
from typing import TYPE_CHECKING

import numpy as np

from dkde_node._density.kernels.backend import loops
from dkde_node._density.kernels.numpy_loops import AS_IT_IS
from dkde_node._density.kernels.reduction import measure_of, reduce_kernels
from dkde_node._density.kernels.sets import Counts, Floats, Kernels, MergeCost
from dkde_node._density.kernels.strata import strata_of
from dkde_node._density.kernels.summary import Summary, emphasis_of, needs_margins
from dkde_node._model.definition import Column
from dkde_node._model.names import Label

if TYPE_CHECKING:
    from dkde_node._density.kernels.summaries import Summaries

_FLOAT = np.dtype(np.float64)
_MOST_AT_ONCE = 3072  # kernels of one series; `reduce_kernels` thins more than that in groups


def with_margins_beside(
    series: Summaries,
    joint: Summaries,
    limit: int,
    cost: MergeCost,
    columns: Sequence[Column],
    fewer: Callable[[Summaries, Sequence[Column]], Summaries],
) -> Summaries:
    """The reduced joint kernels, with margins from before they lost anything."""
    if not series.margins:
        merged = np.flatnonzero(series.sizes > limit).tolist() if joint.kernels.columns > 1 else []
        if not any(needs_margins(joint[series.labels[at]].kernels, limit, cost) for at in merged):
            return joint
    width = series.kernels.columns
    margins = [fewer(series.marginal(at), columns[at : at + 1]) for at in range(width + 1)]
    is_same = joint is series and series.margins and all(map(is_, margins, series.margins))
    return series if is_same else joint.with_margins(margins)


def emphasis_for(series: Summaries, later: Summaries, both: Summaries) -> Floats:
    if series.labels == later.labels:
        return emphasis_of((series.minimum, series.maximum), (later.minimum, later.maximum))
    emphasis = np.ones_like(both.minimum)
    if ours := [at for at, label in enumerate(series.labels) if label in later]:
        theirs = [later.places[series.labels[at]] for at in ours]
        emphasis[ours] = emphasis_of(
            (series.minimum[ours], series.maximum[ours]),
            (later.minimum[theirs], later.maximum[theirs]),
        )
    return emphasis


def limits_past(series: Summaries, limit: int, slack: int = 0) -> Counts:
    """Given that the largest series is past it."""
    if len(series.labels) == 1 and not series.margins:
        return np.array([limit])
    return np.where(series.sizes > limit + slack, limit, AS_IT_IS)


def suits_one_call(series: Summaries, columns: Sequence[Column]) -> bool:
    is_small = len(series.kernels) <= _MOST_AT_ONCE or series.sizes.max() <= _MOST_AT_ONCE
    return is_small and not _has_seams(columns)


def merged_jointly(
    series: Summaries,
    limits: Counts,
    cost: MergeCost,
    columns: Sequence[Column],
    emphasis: Floats | None = None,
) -> Summaries:
    """The joint kernels. The very same value if none goes, and else one with no margins."""
    old = series.kernels
    if not suits_one_call(series, columns):
        pairs = zip(series.bare.items(), limits.tolist(), strict=True)
        result = series.of(
            {
                k: s if most == AS_IT_IS else s.joint_reduced(most, cost, columns)
                for (k, s), most in pairs
            }
        )
        return series if len(result.kernels) == len(old) else result
    room, d = old.means.shape
    if d > 1 and cost == "balanced" and (apart := _in_strata(series, limits, columns, emphasis)):
        rest = [at for at, label in enumerate(series.labels) if label not in apart]
        parts = [series.of(apart)]
        if rest:
            own = None if emphasis is None else emphasis[rest]
            parts.append(merged_jointly(series.bare.taken(rest), limits[rest], cost, columns, own))
        whole = series.union(parts)
        return whole.taken(whole.places_of(series))
    out = np.empty(room), np.empty((room, d)), np.empty((room, d, d))
    arrays = _plain(old.weights), _plain(old.means), _plain(old.covariances)
    offsets = np.empty(len(series.offsets), np.int64)
    made = loops.reduce_series(
        arrays, series.offsets, limits, emphasis, measure_of(cost, columns), out, offsets
    )
    if made == room:
        return series
    # Copies, so that a result that is kept does not hold on to the larger arrays.
    kernels = Kernels(out[0][:made].copy(), out[1][:made].copy(), out[2][:made].copy())
    return type(series)(
        series.labels, offsets, kernels, series.minimum, series.maximum, series.squared_weights
    )


def _in_strata(
    series: Summaries, limits: Counts, columns: Sequence[Column], emphasis: Floats | None
) -> dict[Label, Summary]:
    """The series that have repeated values, reduced. The compiled loop knows none."""
    found, bare = {}, series.bare
    for at in np.flatnonzero((series.sizes > limits) & (limits != AS_IT_IS)).tolist():
        one, limit = bare[series.labels[at]], int(limits[at])
        if strata_of(one.kernels, limit) is not None:
            own = None if emphasis is None else emphasis[at]
            kernels = reduce_kernels(one.kernels, limit, "balanced", columns, own)
            found[series.labels[at]] = replace(one, kernels=kernels)
    return found


def _has_seams(columns: Sequence[Column]) -> bool:
    return any(column.period for column in columns)


def _plain(array: Floats) -> Floats:
    """As the compiled loops take it. Nearly every array is so already."""
    if array.flags.carray and array.dtype is _FLOAT:
        return array
    return np.array(array, dtype=np.float64, order="C")
