"""Where a node's rows differ from the other nodes', beyond chance and by enough to matter.

A node is odd where it has an *excess*: a range of values that holds a far larger share of its rows
than of the others'. One host's timeouts also leave every other host short of timeouts, so a test of
any difference would name them all. The ranges lie between quantiles of the pooled rows, more of
them in the tails, and the test is the likelihood ratio of two shares, as in Berk and Jones (1979).
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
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
_ALIKE = 0.15  # the widest gap between the cdfs of series that look alike

_Group = tuple[str | None, tuple[str, str] | None]  # a label, or a tag and its value


class _Side(NamedTuple):
    inside: Floats  # the weight of each series in each range
    squared_blur: Floats  # of the weight that merging may have put across the range's ends


class _Others(NamedTuple):
    whole: Summaries
    inside: Summaries  # the node's own rows of those series
    rests: Floats  # the weight of each series without them
    factors: Floats  # that give the others the node's own mix of series


def oddities(
    own: Summaries, whole: Summaries, columns: Sequence[Column], min_rows: int = 0
) -> list[Oddity]:
    """The oddest first. `whole` holds the node's rows too. No range holds under `min_rows`."""
    if not (own.margins or whole.margins):
        return _oddities(own, whole, columns, len(columns), min_rows)
    sides = ((own.marginal(at), whole.marginal(at), [column]) for at, column in enumerate(columns))
    found = [oddity for side in sides for oddity in _oddities(*side, len(columns), min_rows)]
    return sorted(found, key=lambda oddity: -oddity.distance)


def _oddities(
    own: Summaries, whole: Summaries, columns: Sequence[Column], tested: int, min_rows: int
) -> list[Oddity]:
    matches = _matches(own, whole, len(columns))
    groups = _groups(matches)
    least = _LEAST_EVIDENCE + math.log(len(_LOWS) * tested * max(len(groups), 1))
    found = []
    for group, keys in groups.items():
        every = list(dict.fromkeys(key for one in keys for key in matches[one]))
        places = {key: at for at, key in enumerate(every)}
        pooled = whole.taken([whole.places[key] for key in every])
        inside = own.taken([own.places[key] for key in every if key in own.places])
        rests = pooled.counts.copy()
        rests[[places[key] for key in inside]] -= inside.counts
        # Series by series, so that a host is not odd for serving more of a slow endpoint.
        ours, factors = own.taken([own.places[key] for key in keys]), np.zeros(len(every))
        for key, count in zip(keys, ours.counts.tolist(), strict=True):
            at = [places[match] for match in matches[key]]
            factors[at] += count / rests[at].sum()
        for index, column in enumerate(columns):
            others = _Others(pooled, inside, rests, factors)
            found += _excess(ours, others, column, index, group, least, min_rows)
    return sorted(found, key=lambda oddity: -oddity.distance)


def distance_of(share: Floats | float, others_share: Floats | float) -> Floats:
    """Cohen's h over π. It weighs the tails: 1% against 0 is as far as 60% against 50%."""
    return np.asarray(2 / math.pi * (np.arcsin(np.sqrt(share)) - np.arcsin(np.sqrt(others_share))))


def _matches(own: Summaries, whole: Summaries, width: int) -> dict[SeriesKey, list[SeriesKey]]:
    """The series whose rows on other nodes each of this node's is compared with.

    That is itself, if the others have enough of it. Otherwise, as with a new version, it is those
    that differ from it in one tag, provided that they look alike: routes do not, and hosts do.
    """
    counts = dict(zip(own, own.counts.tolist(), strict=True))
    totals = zip(whole, whole.counts.tolist(), strict=True)
    shared = {key for key, total in totals if total > (1 + _LEAST_REST) * counts.get(key, 0.0)}
    found = {key: [key] for key in own if key in shared}
    lonely = [key for key in own if key in whole and key not in shared]
    if not (lonely and shared):
        return found
    families: defaultdict[object, list[SeriesKey]] = defaultdict(list)
    for key in whole:
        for family in _families(key):
            families[family].append(key)
    shapes = np.hstack([_below(whole, index, _cuts(whole, index))[0] for index in range(width)])
    shapes /= whole.counts[:, None]
    noise = 1.5 * np.sqrt(whole.squared_weights) / whole.counts
    for key in lonely:
        for family in _families(key):
            others = [other for other in families[family] if other != key]
            if matches := [other for other in others if other in shared]:
                at = [whole.places[other] for other in others]
                highest = (shapes[at] - noise[at, None]).max(axis=0)
                if (highest - (shapes[at] + noise[at, None]).min(axis=0)).max() < _ALIKE:
                    found[key] = [*found.get(key, ()), *matches]
    return found


def _families(key: SeriesKey) -> list[object]:
    """What a series has in common with those that differ from it in its label, or in one tag."""
    tags = frozenset(tags_of(key).items())
    return [tags, *((label_of(key), tag[0], tags - {tag}) for tag in tags)]


def _groups(keys: Iterable[SeriesKey]) -> dict[_Group, list[SeriesKey]]:
    found: defaultdict[_Group, list[SeriesKey]] = defaultdict(list)
    for key in keys:
        found[None, None].append(key)
        if label := label_of(key):
            found[label, None].append(key)
        for tag in tags_of(key).items():
            found[None, tag].append(key)
    return found


def _excess(
    own: Summaries,
    others: _Others,
    column: Column,
    index: int,
    group: _Group,
    least: float,
    min_rows: int,
) -> list[Oddity]:
    whole, inside, rests, factors = others
    count, others_count = own.count, float(rests.sum())
    rows = count**2 / float(own.squared_weights.sum())
    others_rows = whole.count / float(whole.squared_weights.sum())
    others_rows *= count**2 / float(factors**2 @ rests)
    if min(rows, others_rows) < _FEWEST_ROWS:
        return []
    is_same = own.labels == inside.labels
    cuts = _cuts(whole if is_same else Summaries.union([whole, own]), index)
    ours, pooled = _side(own, index, cuts), _side(whole, index, cuts)
    if inside:
        within, at = (
            ours if is_same else _side(inside, index, cuts),
            [whole.places[k] for k in inside],
        )
        pooled.inside[at] -= within.inside
        pooled.squared_blur[at] += within.squared_blur
    share, others_share = ours.inside.sum(axis=0) / count, factors @ pooled.inside / count
    others_share = others_share.clip(0, 1)
    surely = (share - np.sqrt(ours.squared_blur.sum(axis=0)) / count).clip(0, 1)
    at_most = (others_share + np.sqrt(factors**2 @ pooled.squared_blur) / count).clip(0, 1)
    evidence = _evidence(surely, rows, at_most, others_rows)
    is_odd = (surely >= LEAST_RATIO * at_most) & (evidence >= least) & (surely * rows >= min_rows)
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


def _below(summaries: Summaries, index: int, cuts: Floats) -> tuple[Floats, Floats]:
    """Each series' weight below each cut, and its squared blur there."""
    levels, weights = kernel_levels(summaries.kernels, index, cuts), summaries.kernels.weights
    # The errors of the kernels that lie across a cut are as likely to cancel as not.
    across, starts = np.minimum(levels, 1 - levels) * weights[:, None], summaries.offsets[:-1]
    return np.add.reduceat(levels * weights[:, None], starts), np.add.reduceat(across**2, starts)


def _side(summaries: Summaries, index: int, cuts: Floats) -> _Side:
    below, blur = np.zeros((2, len(summaries), len(cuts) + 2))
    below[:, 1:-1], blur[:, 1:-1] = _below(summaries, index, cuts)
    below[:, -1] = summaries.counts
    return _Side(below[:, _HIGHS] - below[:, _LOWS], blur[:, _LOWS] + blur[:, _HIGHS])


def _evidence(share: Floats, rows: float, others_share: Floats, others_rows: float) -> Floats:
    """The log of how much likelier the two shares are if they truly differ."""
    common = (share * rows + others_share * others_rows) / (rows + others_rows)

    def divergence(found: Floats) -> Floats:
        pairs = (found, common), (1 - found, 1 - common)
        return np.asarray(sum(p * np.log((p + 1e-300) / (q + 1e-300)) for p, q in pairs))

    return rows * divergence(share) + others_rows * divergence(others_share)
