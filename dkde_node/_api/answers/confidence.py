"""`interval`: the `lower` and `upper` of an answer, always from the rows' own kernels."""

import math
from collections.abc import Sequence

import numpy as np

from dkde_node._api.answers.subject import Subject
from dkde_node._api.shapes.queries import MaybeNumbers
from dkde_node._density.queries import intervals
from dkde_node._density.queries.kde import Kde

Sides = tuple[MaybeNumbers, MaybeNumbers]


def of_quantiles(
    kde: Kde, index: int, q: Sequence[float], values: Sequence[float], confidence: float
) -> Sides:
    ends = intervals.quantile_interval(kde.unreduced, index, np.array(q), confidence)
    return _sides(intervals.holding(ends, values))


def of_cdf(
    kde: Kde, index: int, at: Sequence[float], shares: MaybeNumbers, confidence: float
) -> Sides:
    ends = intervals.cdf_interval(kde.unreduced, index, np.array(at), confidence)
    return _sides(intervals.holding(ends, np.array(shares, dtype=float)))


def with_open_sides_noted(
    subject: Subject, q: Sequence[float], sides: Sides, confidence: float
) -> Subject:
    open_ = [level for level, *ends in zip(q, *sides, strict=True) if None in ends]
    if not (inner := [level for level in open_ if 0 < level < 1]):
        return subject
    level = max(inner, key=lambda level: abs(level - 0.5))
    rows = intervals.rows_to_bound(np.array(max(level, 1 - level)), confidence)
    caveat = (
        f"the rows are too few to bound the quantile {level:.12g} on both sides, so its interval "
        f"is open; that takes {np.ceil(rows):,.0f} rows"
    )
    return subject._replace(caveats=(*subject.caveats, caveat))


def _sides(ends: intervals.Ends) -> Sides:
    lower, upper = ([end if math.isfinite(end) else None for end in own.tolist()] for own in ends)
    return lower, upper
