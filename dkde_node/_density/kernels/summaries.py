"""All the series of one stream in flat arrays, so that one call can work on all of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels import series_merging as merging
from dkde_node._density.kernels.sets import SMALLEST_WEIGHT, Counts, Floats, Kernels, MergeCost
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column
from dkde_node._model.names import Label

Limits = int | Sequence[int] | NDArray[np.integer[Any]]  # 1 or more: for all, or for each series


class Summaries(Mapping[Label, Summary]):
    """A `Summary` for each label. The arrays are trusted, shared and never written to.

    Series i has the kernels from `offsets[i]` up to `offsets[i + 1]`, which are one or more.
    """

    __slots__ = (
        "_count",
        "_counts",
        "_distinct",
        "_places",
        "kernels",
        "labels",
        "margins",
        "maximum",
        "minimum",
        "offsets",
        "squared_weights",
    )

    def __init__(
        self,
        labels: tuple[Label, ...],
        offsets: Counts,
        kernels: Kernels,
        minimum: Floats,
        maximum: Floats,
        squared_weights: Floats,
        margins: tuple[Summaries, ...] = (),
    ) -> None:
        self.labels = labels  # n, all different
        self.offsets = offsets  # (n + 1,)
        self.kernels = kernels
        self.minimum = minimum  # (n, d)
        self.maximum = maximum
        self.squared_weights = squared_weights  # (n,)
        self.margins = margins  # as a `Summary` has them; each holds some or all of the labels
        self._count: float | None = None
        self._counts: Floats | None = None
        self._places: dict[Label, int] | None = None
        self._distinct = False  # True once it is known that no series holds two copies of a kernel

    @staticmethod
    def of(mapping: Mapping[Label, Summary]) -> Summaries:
        if type(mapping) is Summaries:
            return mapping
        if not mapping:
            return NO_SUMMARIES
        if with_margins := next((one for one in mapping.values() if one.margins), None):
            bare = Summaries.of({key: replace(one, margins=()) for key, one in mapping.items()})
            return bare.with_margins(
                Summaries.of({key: own for key, one in mapping.items() if (own := one.margin(at))})
                for at in range(len(with_margins.margins))
            )
        if len(mapping) == 1:
            ((label, only),) = mapping.items()
            extremes = np.array([[only.minimum], [only.maximum]], dtype=np.float64)
            squared, offsets = np.array([float(only.squared_weight)]), _alone(len(only.kernels))
            return Summaries((label,), offsets, only.kernels, extremes[0], extremes[1], squared)
        parts = list(mapping.values())
        return Summaries(
            tuple(mapping),
            offsets_of([len(part.kernels) for part in parts]),
            Kernels.union([part.kernels for part in parts]),
            np.array([part.minimum for part in parts], dtype=np.float64),
            np.array([part.maximum for part in parts], dtype=np.float64),
            np.array([part.squared_weight for part in parts], dtype=np.float64),
        )

    @staticmethod
    def union(parts: Sequence[Summaries]) -> Summaries:
        """Each label's kernels from all the parts. Labels come in the order of first appearance."""
        parts = [part for part in parts if part.labels]
        if len(parts) < 2:
            return parts[0] if parts else NO_SUMMARIES
        if width := max(len(part.margins) for part in parts):
            return Summaries.union([part.bare for part in parts]).with_margins(
                Summaries.union([part.marginal(at) for part in parts]) for at in range(width)
            )
        whole, kernels = parts[0], Kernels.union([part.kernels for part in parts])
        if len(whole.labels) > 1 or any(part.labels != whole.labels for part in parts):
            return _by_label(parts, kernels)
        minimum, maximum, squared = whole.minimum, whole.maximum, whole.squared_weights
        for part in parts[1:]:  # one series, as in most of gossip
            minimum, maximum = np.minimum(minimum, part.minimum), np.maximum(maximum, part.maximum)
            squared = squared + part.squared_weights
        return Summaries(whole.labels, _alone(len(kernels)), kernels, minimum, maximum, squared)

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Label]:
        return iter(self.labels)

    def __contains__(self, label: object) -> bool:
        return label in self.places

    def __getitem__(self, label: Label) -> Summary:
        at, whole = self.places[label], self.kernels
        if len(self.labels) > 1:
            own = slice(*self.offsets[at : at + 2].tolist())
            whole = Kernels(whole.weights[own], whole.means[own], whole.covariances[own])
        margins = tuple(margin.get(label) for margin in self.margins) if self.margins else ()
        squared = self.squared_weights.item(at)
        return Summary(whole, self.minimum[at], self.maximum[at], squared, margins)

    @property
    def places(self) -> Mapping[Label, int]:
        """Where each label is in `labels`."""
        if self._places is None:
            self._places = dict(zip(self.labels, range(len(self.labels)), strict=True))
        return self._places

    @property
    def sizes(self) -> Counts:
        """How many kernels each series has."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def largest(self) -> int:
        """The most kernels that a series has, jointly or in a margin."""
        joint = int(self.sizes.max()) if len(self.labels) > 1 else len(self.kernels)
        return max(joint, *(margin.largest for margin in self.margins)) if self.margins else joint

    @property
    def bulks(self) -> Counts:
        """Likewise for each series."""
        bulks = self.sizes
        for margin in self.margins:
            at = self.places_of(margin)
            bulks[at] = np.maximum(bulks[at], margin.sizes)
        return bulks

    @property
    def bulk(self) -> int:
        return int(self.bulks.sum()) if self.margins else len(self.kernels)

    @property
    def bare(self) -> Summaries:
        """Without the margins, and so without the rows that have gaps."""
        return self.with_margins(()) if self.margins else self

    def with_margins(self, margins: Iterable[Summaries]) -> Summaries:
        own = self.offsets, self.kernels, self.minimum, self.maximum, self.squared_weights
        result = Summaries(self.labels, *own, tuple(margins))
        result._places = self._places
        return result

    def complete(self) -> Summaries:
        """The complete rows, for a format that has no margins."""
        if not (self.margins and self.margins[-1]):
            return self.bare
        return Summaries.of({key: one.joint for key, one in self.items() if not one.is_blank})

    def places_of(self, margin: Summaries) -> list[int]:
        return [self.places[label] for label in margin.labels]

    @property
    def counts(self) -> Floats:
        """Each series' total sample weight."""
        if self._counts is None:
            counts = np.add.reduceat(self.kernels.weights, self.offsets[:-1])
            if self.margins and (tally := self.margins[-1]):
                counts[self.places_of(tally)] += tally.counts
            self._counts = counts
        return self._counts

    @property
    def count(self) -> float:
        if self._count is None:
            self._count = self.kernels.weight + (self.margins[-1].count if self.margins else 0)
        return self._count

    def taken(self, places: Sequence[int] | Counts) -> Summaries:
        """The series at these places, in this order."""
        at = np.asarray(places, dtype=np.int64)
        kernels, offsets = _series_at(self.kernels, self.offsets, at)
        labels = tuple(map(self.labels.__getitem__, at.tolist()))
        extremes = self.minimum[at], self.maximum[at]
        margins = tuple(
            own.taken(found)
            if (found := [own.places[k] for k in labels if k in own])
            else NO_SUMMARIES
            for own in self.margins
        )
        return Summaries(labels, offsets, kernels, *extremes, self.squared_weights[at], margins)

    def regrouped(self, labels: Sequence[Label]) -> Summaries:
        """Each series under a new label. Those that get the same one become one."""
        if self.margins:
            return self.bare.regrouped(labels).with_margins(
                own.regrouped([labels[at] for at in self.places_of(own)]) for own in self.margins
            )
        own = self.offsets, self.kernels, self.minimum, self.maximum, self.squared_weights
        renamed = Summaries(tuple(labels), *own)
        return renamed if len({*labels}) == len(labels) else _by_label([renamed], self.kernels)

    def with_squared_weights(self, squared: Floats) -> Summaries:
        """Of rows without gaps."""
        extremes = self.minimum, self.maximum
        margins = tuple(
            own and own.with_squared_weights(squared[self.places_of(own)]) for own in self.margins
        )
        return Summaries(self.labels, self.offsets, self.kernels, *extremes, squared, margins)

    def marginal(self, index: int) -> Summaries:
        """Of one column, or after the last of the rows with gaps. A series may lack either."""
        if self.margins:
            return self.margins[index]
        if not self.labels or index == self.kernels.columns:
            return NO_SUMMARIES
        if self.kernels.columns == 1:
            return self
        extremes = self.minimum[:, [index]], self.maximum[:, [index]]
        kernels = self.kernels.marginal([index])
        return Summaries(self.labels, self.offsets, kernels, *extremes, self.squared_weights)

    def pooled(self) -> Summary:
        """All the series, of which there must be one or more, as one."""
        extremes = self.minimum.min(axis=0), self.maximum.max(axis=0)
        margins = tuple(own.pooled() if own else None for own in self.margins)
        return Summary(self.kernels, *extremes, float(self.squared_weights.sum()), margins)

    def scaled(self, factor: float) -> Summaries:
        """As if each row stood `factor` times."""
        squared = self.squared_weights * factor
        if len(squared) != 1 or squared[0] < SMALLEST_WEIGHT:
            squared = np.maximum(squared, SMALLEST_WEIGHT)
        kernels = self.kernels.scaled(factor)
        result = Summaries(self.labels, self.offsets, kernels, self.minimum, self.maximum, squared)
        result._distinct, result._places = self._distinct, self._places
        if self.margins:
            result.margins = tuple(own and own.scaled(factor) for own in self.margins)
        return result

    def reduced(
        self, limits: Limits, cost: MergeCost = "balanced", columns: Sequence[Column] = ()
    ) -> Summaries:
        """Each series as `Summary.reduced` gives it. The very same value if no kernel goes."""
        if not self.labels or (self._distinct and self._is_within(limits)):
            return self
        each = np.empty(len(self.labels), np.int64)
        each[:] = limits
        result = merging.merged_jointly(self, each, cost, columns)
        if self.kernels.columns > 1:
            most = int(each.max())
            result = merging.with_margins_beside(
                self, result, most, cost, columns, lambda m, c: m.reduced(most, cost, c)
            )
        result._distinct = True
        return result

    def trimmed(
        self, limit: int, cost: MergeCost, columns: Sequence[Column], slack: int = 0
    ) -> Summaries:
        """Reduce only the series that are more than `slack` kernels past the limit."""
        if self.largest <= limit + slack:
            return self
        joint = merging.merged_jointly(self, merging.limits_past(self, limit, slack), cost, columns)
        return merging.with_margins_beside(
            self, joint, limit, cost, columns, lambda m, c: m.trimmed(limit, cost, c, slack)
        )

    def followed_by(
        self, later: Summaries, limit: int, cost: MergeCost, columns: Sequence[Column]
    ) -> Summaries:
        """Both, each series as `Summary.followed_by` gives it."""
        both = Summaries.union([self, later])
        if both.largest <= limit:
            return both
        if not merging.suits_one_call(both, columns):
            pairs, ours, theirs = (k for k in self.labels if k in later), self.bare, later.bare
            joined = {k: ours[k].followed_by(theirs[k], limit, cost, columns) for k in pairs}
            joint = Summaries.of({**both.bare, **joined}).trimmed(limit, cost, columns).bare
        else:
            joint = merging.merged_jointly(
                both,
                merging.limits_past(both, limit),
                cost,
                columns,
                merging.emphasis_for(self, later, both),
            )
        return merging.with_margins_beside(
            both, joint, limit, cost, columns, lambda m, c: m.trimmed(limit, cost, c)
        )

    def _is_within(self, limits: Limits) -> bool:
        if isinstance(limits, int):
            return self.largest <= limits
        return bool((self.bulks <= limits).all())


def _by_label(parts: Sequence[Summaries], kernels: Kernels) -> Summaries:
    """The union of the parts, given all their kernels end to end."""
    given = list(chain.from_iterable(part.labels for part in parts))
    places = {label: at for at, label in enumerate(dict.fromkeys(given))}
    owners = np.fromiter(map(places.__getitem__, given), np.int64, len(given))
    order, ends = owners.argsort(kind="stable"), offsets_of(np.bincount(owners))
    stacked = offsets_of(np.concatenate([part.sizes for part in parts]))
    kernels, offsets = _series_at(kernels, stacked, order)

    def pooled(how: np.ufunc, arrays: list[Floats]) -> Floats:
        result: Floats = how.reduceat(np.concatenate(arrays)[order], ends[:-1])
        return result

    return Summaries(
        tuple(places),
        offsets[ends],
        kernels,
        pooled(np.minimum, [part.minimum for part in parts]),
        pooled(np.maximum, [part.maximum for part in parts]),
        pooled(np.add, [part.squared_weights for part in parts]),
    )


@lru_cache(4096)
def _alone(size: int) -> Counts:
    """The offsets of a lone series."""
    return np.array([0, size])


def _series_at(kernels: Kernels, offsets: Counts, places: Counts) -> tuple[Kernels, Counts]:
    """The kernels of these series end to end, and their offsets."""
    starts = offsets[places]
    sizes = offsets[places + 1] - starts
    ends = offsets_of(sizes)
    return kernels.taken((starts - ends[:-1]).repeat(sizes) + np.arange(ends[-1])), ends


def offsets_of(sizes: Sequence[int] | Counts) -> Counts:
    offsets = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


_NO_ROWS = np.empty((0, 1))  # of one column, whatever the stream has
NO_SUMMARIES = Summaries(
    (), offsets_of([]), Kernels.at_rows(_NO_ROWS), _NO_ROWS, _NO_ROWS, np.empty(0)
)
