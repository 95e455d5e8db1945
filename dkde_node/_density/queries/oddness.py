"""Where a node's rows differ from the other nodes', beyond chance and by enough to matter.

A node is odd where it has an *excess*: a range of values that holds a far larger share of its rows
than of the others'. One host's timeouts also leave every other host short of timeouts, so a test of
any difference would name them all. The ranges lie between quantiles of the pooled rows, more of
them in the tails, and the test is the likelihood ratio of two shares, as in Berk and Jones (1979).
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dkde_node._density.density import to_own_units
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.queries.shares import kernel_levels
from dkde_node._model.definition import Column
from dkde_node._model.oddity import Oddity
from dkde_node._model.series import SeriesKey, label_of, tags_of

LEAST_RATIO = 1.5  # of the two shares

_LEVELS = np.array([0.003, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98, 0.99, 0.997, 0.999])
_LOWS, _HIGHS = np.triu_indices(len(_LEVELS) + 2, 1)  # every range, by its two ends
_LEAST_DISTANCE = 0.03
_LEAST_EVIDENCE = 10.0  # as a log of odds, and that of the number of tests on top
_FEWEST_ROWS = 10
# The cluster's rows reach a little farther in time than the node's, so less may be all its own.
_LEAST_REST = 0.15

_Group = tuple[str | None, tuple[str, str] | None]  # a label, or a tag and its value


class _Side(NamedTuple):
    inside: Floats  # the weight of each series in each range
    blur: Floats  # of all, the weight that merging may have put across a range's ends
    rows: float  # the effective number for each unit of weight


def oddities(own: Summaries, whole: Summaries, columns: Sequence[Column]) -> list[Oddity]:
    """The oddest first. `whole` holds the node's rows too."""
    own_groups, groups = _groups(own), _groups(whole)
    least = _LEAST_EVIDENCE + math.log(len(_LOWS) * len(columns) * max(len(own_groups), 1))
    found = []
    for group, keys in own_groups.items():
        if shared := [key for key in keys if key in whole.places]:
            every = dict.fromkeys([*shared, *groups[group]])
            ours = own.taken([own.places[key] for key in shared])
            pooled = whole.taken([whole.places[key] for key in every])
            if pooled.count - ours.count >= _LEAST_REST * ours.count:
                for index in range(len(columns)):
                    found += _excess(ours, pooled, columns[index], index, group, least)
    return sorted(found, key=lambda oddity: -oddity.distance)


def distance_of(share: Floats | float, others_share: Floats | float) -> Floats:
    """Cohen's h over π. It weighs the tails: 1% against 0 is as far as 60% against 50%."""
    return np.asarray(2 / math.pi * (np.arcsin(np.sqrt(share)) - np.arcsin(np.sqrt(others_share))))


def _groups(summaries: Summaries) -> dict[_Group, list[SeriesKey]]:
    found: defaultdict[_Group, list[SeriesKey]] = defaultdict(list)
    for key in summaries.labels:
        found[None, None].append(key)
        if label := label_of(key):
            found[label, None].append(key)
        for tag in tags_of(key).items():
            found[None, tag].append(key)
    return found


def _excess(
    own: Summaries, whole: Summaries, column: Column, index: int, group: _Group, least: float
) -> list[Oddity]:
    """The node's series come first in `whole`, and in the same order."""
    cuts, count = _cuts(whole, index), own.count
    ours, pooled = _side(own, index, cuts), _side(whole, index, cuts)
    rests, rest_counts = pooled.inside.copy(), whole.counts.copy()
    rests[: len(own)] -= ours.inside
    rest_counts[: len(own)] -= own.counts
    others_count = whole.count - count
    if min(count * ours.rows, others_count * pooled.rows) < _FEWEST_ROWS:
        return []

    # Series by series, so that a host is not odd for serving more of a slow endpoint.
    is_matched = rest_counts[: len(own)] >= _LEAST_REST * own.counts
    matched = np.flatnonzero(is_matched)
    factors = np.full(len(whole), own.counts[~is_matched].sum() / others_count)
    factors[matched] += own.counts[matched] / rest_counts[matched]
    share, others_share = ours.inside.sum(axis=0) / count, (factors @ rests / count).clip(0, 1)
    others_rows = pooled.rows * count**2 / (factors**2 @ np.maximum(rest_counts, 0))

    surely = (share - ours.blur / count).clip(0, 1)
    at_most = (others_share + (pooled.blur + ours.blur) / others_count).clip(0, 1)
    evidence = _evidence(surely, count * ours.rows, at_most, others_rows)
    is_odd = (surely >= LEAST_RATIO * at_most) & (evidence >= least)
    is_odd &= distance_of(surely, at_most) >= _LEAST_DISTANCE
    if not is_odd.any():
        return []
    distances = distance_of(share.clip(0, 1), others_share)
    best = int(np.where(is_odd, distances, -1).argmax())
    ends = [None, *to_own_units(column, cuts).tolist(), None]
    shares = min(float(share[best]), 1.0), float(others_share[best])
    where = ends[_LOWS[best]], ends[_HIGHS[best]]
    return [
        Oddity(column.name, *group, float(distances[best]), count, others_count, *where, *shares)
    ]


def _cuts(whole: Summaries, index: int) -> Floats:
    """Between two neighbouring centres, so that no cut goes through a repeated value."""
    centres, which = np.unique(whole.kernels.means[:, index], return_inverse=True)
    passed = np.bincount(which, whole.kernels.weights).cumsum()
    at = np.minimum(passed.searchsorted(_LEVELS * passed[-1]), max(len(centres) - 2, 0))
    return np.asarray((centres[at] + centres[np.minimum(at + 1, len(centres) - 1)]) / 2)


def _side(summaries: Summaries, index: int, cuts: Floats) -> _Side:
    levels, weights = kernel_levels(summaries.kernels, index, cuts), summaries.kernels.weights
    below = np.add.reduceat(levels * weights[:, None], summaries.offsets[:-1])
    below = np.column_stack([np.zeros(len(below)), below, summaries.counts])
    # The errors of the kernels that lie across a cut are as likely to cancel as not.
    across = np.minimum(levels, 1 - levels) * weights[:, None]
    blur = np.pad(np.sqrt((across * across).sum(axis=0)), 1)
    rows = summaries.count / float(summaries.squared_weights.sum())
    return _Side(below[:, _HIGHS] - below[:, _LOWS], blur[_LOWS] + blur[_HIGHS], rows)


def _evidence(share: Floats, rows: float, others_share: Floats, others_rows: float) -> Floats:
    """The log of how much likelier the two shares are if they truly differ."""
    common = (share * rows + others_share * others_rows) / (rows + others_rows)

    def divergence(found: Floats) -> Floats:
        pairs = (found, common), (1 - found, 1 - common)
        return np.asarray(sum(p * np.log((p + 1e-300) / (q + 1e-300)) for p, q in pairs))

    return rows * divergence(share) + others_rows * divergence(others_share)
