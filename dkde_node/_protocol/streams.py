"""Every stream that a node holds or relays, as one value that halves and adds.

A stream is keyed by its name and its columns, so two definitions of one name never mix. A mixture
that one side lacks is simply empty there.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import MergeCost
from dkde_node._density.kernels.summaries import Limits, Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._model.names import Label
from dkde_node._model.series import is_tagged, label_of

StreamKey = tuple[str, tuple[Column, ...]]

USUAL_KERNELS = 128
COARSE = " (coarse)"  # after a stream's name, in `left_out`

_OTHERS = "(and others)"  # in `left_out`, for the streams that it has no room to name
_OTHER_LABELS = "(and labels of others)"  # likewise, for those that lost only labels
_OTHERS_COARSE = "(and others) (coarse)"  # and for those that lost only detail
_OVERFLOWS = _OTHERS, _OTHER_LABELS, _OTHERS_COARSE  # the gravest first
_SAFE_RATIO = 100
_ENOUGH_FOR_QUANTILES = 96  # of one column: p50 and p99 stay within 1%


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False, init=False)
class SharedStream:
    name: str
    definition: Definition
    revision: int  # of the definition's other fields; the highest one spreads
    summaries: Summaries

    def __init__(
        self, name: str, definition: Definition, revision: int, summaries: Mapping[Label, Summary]
    ) -> None:
        fill = object.__setattr__
        fill(self, "name", name)
        fill(self, "definition", definition)
        fill(self, "revision", revision)
        fill(self, "summaries", Summaries.of(summaries))

    @staticmethod
    def union(parts: Sequence[SharedStream]) -> SharedStream:
        """The kernels of all these streams of one key, under the newest definition."""
        newest = parts[0]
        if len(parts) == 1:
            return newest
        for other in parts[1:]:
            if (other.revision, other.definition) != (newest.revision, newest.definition):
                newest = max(newest, other, key=SharedStream.precedence)
        whole = Summaries.union([part.summaries for part in parts])
        return SharedStream(
            newest.name, marked_for(newest.definition, parts), newest.revision, whole
        )

    def seniority(self) -> tuple[int, bool, int]:
        """Release 0.1.0 passes a definition on without its tags and history, so those count."""
        own = self.definition.marked(None)
        return self.revision, own.history_s is not None, len(own.tags) + (own.plain() is not own)

    def precedence(self) -> tuple[int, bool, int, float, str]:
        """By seniority, with ties broken alike on every node."""
        own = self.definition.marked(None)
        return *self.seniority(), own.coarse_until or 0.0, repr(own)

    @property
    def key(self) -> StreamKey:
        return self.name, self.definition.columns

    @property
    def count(self) -> float:
        return self.summaries.count

    @property
    def enough_kernels(self) -> int:
        """With fewer in a mixture, it is coarse."""
        return _ENOUGH_FOR_QUANTILES if len(self.definition.columns) == 1 else USUAL_KERNELS

    def is_merged_below(self, kernels: int) -> bool:
        own = self.summaries
        return own.largest < kernels and bool(own.kernels.covariances.any())

    def joined(self, other: SharedStream) -> SharedStream:
        return SharedStream.union([self, other])

    def scaled(self, factor: float) -> SharedStream:
        return self.holding(self.summaries.scaled(factor))

    def reduced(self, kernels: Limits, cost: MergeCost) -> SharedStream:
        """The very same value if no kernel has to go."""
        fewer = self.summaries.reduced(kernels, cost, self.definition.columns)
        return self if fewer is self.summaries else self.holding(fewer)

    def unlabelled(self, labels: Collection[str]) -> SharedStream:
        """The rows of these labels join those that have none."""
        if not labels:
            return self
        own = self.summaries
        places = dict(own.places)
        gone = own.taken([places.pop(label) for label in (None, *labels) if label in places])
        pooled = Summaries.of({None: gone.pooled()})
        return self.holding(Summaries.union([pooled, own.taken(list(places.values()))]))

    def plain(self) -> SharedStream:
        """As release 0.1.0 knows it: the complete rows, in a series for each label."""
        own = self.summaries.complete()
        if any(map(is_tagged, own.labels)):
            kernels, columns = max(own.largest, USUAL_KERNELS), self.definition.columns
            own = own.regrouped(list(map(label_of, own))).reduced(kernels, columns=columns).bare
        return self if own is self.summaries else self.holding(own)

    @property
    def margins(self) -> int:
        """How many it has, or will have once it is reduced."""
        width = len(self.definition.columns)
        return width + 1 if width > 2 or self.summaries.margins else 0

    def holding(self, summaries: Mapping[Label, Summary]) -> SharedStream:
        return SharedStream(self.name, self.definition, self.revision, summaries)


class SharedStreams:
    """An immutable set of streams, and the names of some of what did not fit the limits."""

    __slots__ = ("_by_name", "by_key", "left_out")

    def __init__(
        self, streams: Iterable[SharedStream] = (), left_out: Collection[str] = ()
    ) -> None:
        self.by_key = {stream.key: stream for stream in streams}
        self.left_out = _a_few(left_out) if left_out else ()
        self._by_name: dict[str, list[SharedStream]] | None = None

    @staticmethod
    def union(parts: Sequence[SharedStreams]) -> SharedStreams:
        """The result may be past the limits; see `fitting`."""
        found: dict[StreamKey, list[SharedStream]] = {}
        for part in parts:
            for key, stream in part.by_key.items():
                found.setdefault(key, []).append(stream)
        left_out = [mark for part in parts for mark in part.left_out]
        return SharedStreams(map(SharedStream.union, found.values()), left_out)

    @property
    def all(self) -> Collection[SharedStream]:
        return self.by_key.values()

    def named(self, name: str) -> list[SharedStream]:
        """The variants of one name, the heaviest first."""
        if self._by_name is None:
            by_name: dict[str, list[SharedStream]] = {}
            for stream in self.all:
                by_name.setdefault(stream.name, []).append(stream)
            self._by_name = by_name
        variants = self._by_name.get(name, [])
        return sorted(variants, key=lambda stream: -stream.count) if variants[1:] else variants[:]

    def lost_rows_of(self, name: str) -> bool:
        """Whether some node may have had to leave out rows of that stream."""
        if not self.left_out:
            return False
        # Release 0.1.0 drops a label's rows with the label, and marks that in this way.
        if any(mark == name or mark.startswith(f"{name} (label ") for mark in self.left_out):
            return True
        # What a node leaves out is lighter than all that it keeps, so a heavy stream is safe.
        doubted_below = _SAFE_RATIO * min((stream.count for stream in self.all), default=0.0)
        return _OTHERS in self.left_out and any(s.count < doubted_below for s in self.named(name))

    def lost_labels_of(self, name: str) -> bool:
        if any(mark.startswith(f"{name} (unlabelled ") for mark in self.left_out):
            return True
        variants = self.named(name) if _OTHER_LABELS in self.left_out else ()
        return any(None in s.summaries and len(s.summaries) > 1 for s in variants)

    def lost_detail_of(self, name: str) -> bool:
        """Whether some node had room for too few of its kernels."""
        doubted = self.named(name) if _OTHERS_COARSE in self.left_out else ()
        has_few = any(stream.is_merged_below(stream.enough_kernels) for stream in doubted)
        return has_few or name + COARSE in self.left_out

    def scaled(self, factor: float) -> SharedStreams:
        return SharedStreams((stream.scaled(factor) for stream in self.all), self.left_out)

    def joined(self, other: SharedStreams) -> SharedStreams:
        return SharedStreams.union([self, other])


def marked_for(definition: Definition, streams: Iterable[SharedStream]) -> Definition:
    """With the highest `--min-rows` of any of these."""
    return definition.marked(max((s.definition.site_min_rows or 0 for s in streams), default=0))


def label_mark(stream: str, label: str) -> str:
    """How `left_out` names a label whose rows stay without it."""
    return f"{stream} (unlabelled {label})"  # no stream's own name holds a space


def _harm_of(mark: str) -> int:
    """Its place in `_OVERFLOWS`."""
    return 1 if " (unlabelled " in mark else 2 if mark.partition(" ")[2] == COARSE[1:] else 0


def _a_few(marks: Collection[str]) -> tuple[str, ...]:
    """Each stream gets a turn, so that a flood in one does not hide the losses of another."""
    overflows = {*_OVERFLOWS}.intersection(marks)
    by_stream = groupby(sorted({*marks} - overflows), key=lambda mark: mark.partition(" ")[0])
    turns = (turn for _, own in by_stream for turn in enumerate(own))
    in_turn = sorted((_harm_of(mark), turn, mark) for turn, mark in turns)
    room = limits.MAX_LEFT_OUT_NAMES - len(_OVERFLOWS)
    overflows.update(_OVERFLOWS[harm] for harm, turn, _ in in_turn[room:] if harm != 1 or not turn)
    return *(mark for _, _, mark in in_turn[:room]), *sorted(overflows)
