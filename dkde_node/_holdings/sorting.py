"""Which series each row goes to. Past a limit, a label is refused, and tags become `other`."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dkde_node import _limits as limits
from dkde_node._holdings.room import Room
from dkde_node._holdings.timing import Rows
from dkde_node._model.batch import Batch
from dkde_node._model.names import Label, as_it_looks
from dkde_node._model.series import OTHER, SeriesKey, key_of, overflow_of

_Kind = tuple[str | None, ...]  # a label, and the value of each tag


class Sorting(NamedTuple):
    rows: Rows  # that are taken
    keys: list[SeriesKey]
    owners: Rows | None  # for each row of the batch, its place in `keys`, unless all have the same

    def grouped(self, rows: Rows) -> tuple[Rows, dict[SeriesKey, int]]:
        """Some of the rows, series by series, and how many each series has."""
        if self.owners is None:
            return rows, {self.keys[0]: len(rows)}
        owners = self.owners[rows]
        sizes = zip(self.keys, np.bincount(owners).tolist(), strict=False)
        return rows[owners.argsort(kind="stable")], {key: size for key, size in sizes if size}


class Sorter:
    def __init__(
        self, tags: Sequence[str], room: Room, reasons: Counter[str], unattended: bool
    ) -> None:
        self.unlabelled = self.overflowed = 0
        self._tags, self._room, self._reasons, self._unattended = tags, room, reasons, unattended

    def of(self, batch: Batch, rows: Rows) -> Sorting:
        names = [name for name in self._tags if name in batch.tags]
        kinds, owners = _kinds(batch, names, rows)
        sizes = [len(rows)] * len(kinds) if owners is None else np.bincount(owners).tolist()
        # Of labels it is the latecomers that a limit rejects, and of tags the lightest.
        turns = sorted(range(len(kinds)), key=lambda at: -sizes[at] if names else at)
        places: dict[SeriesKey, int] = {}
        fates = np.full(len(kinds), -1, dtype=np.int32)
        for at in turns:
            found = self._key(kinds[at], names, sizes[at], batch.labels is not None)
            for key in found:
                fates[at] = places.setdefault(key, len(places))
        if owners is None:
            return Sorting(rows if places else rows[:0], list(places), None)
        by_row = np.empty(len(batch), dtype=np.intp)
        by_row[rows] = own = fates[owners]
        return Sorting(rows[own >= 0], list(places), by_row)

    def _key(
        self, kind: _Kind, names: Sequence[str], rows: int, expects_label: bool
    ) -> list[SeriesKey]:
        """None at all if the rows are rejected."""
        label, *rest = (text and as_it_looks(text) for text in kind)
        values = tuple(rest)
        fault = _label_fault(label, expects_label)
        if not fault and (found := self._placed(label, names, values, rows)):
            return found
        if not (self._unattended and label):
            self._reasons[fault or "too_many_labels"] += rows
            return []
        self.unlabelled += rows
        return self._placed(None, names, values, rows)

    def _placed(
        self, label: Label, names: Sequence[str], values: _Kind, rows: int
    ) -> list[SeriesKey]:
        room = self._room
        if not any(values):
            return [label] if room.admits(label) else []
        short = tuple(OTHER if len(v or "") > limits.MAX_NAME_CHARS else v for v in values)
        key = key_of(label, zip(names, short, strict=True))
        if room.admits(key) or room.admits_heavy(key, rows):
            self.overflowed += rows * (short != values)
            return [key]
        if not room.admits_overflow(key := overflow_of(key, self._tags)):
            return []
        self.overflowed += rows
        return [key]


def _kinds(batch: Batch, names: Sequence[str], rows: Rows) -> tuple[list[_Kind], Rows | None]:
    """In the order of first appearance, and each row's place among them, unless all are alike."""
    if batch.labels is None and not names:
        return [(None,)] if len(rows) else [], None
    labels = batch.labels or [None] * len(batch)
    given: Sequence[_Kind | Label] = labels
    if names:
        given = list(zip(labels, *(batch.tags[name] for name in names), strict=True))
    if len(rows) < len(given):
        given = list(map(given.__getitem__, rows.tolist()))
    places = {kind: at for at, kind in enumerate(dict.fromkeys(given))}
    kinds = [kind if isinstance(kind, tuple) else (kind,) for kind in places]
    if len(places) < 2:
        return kinds, None
    return kinds, np.fromiter(map(places.__getitem__, given), np.intp, len(given))


def _label_fault(label: Label, expected: bool) -> str | None:
    if expected and not label:
        return "missing_label"
    return "label_too_long" if label and len(label) > limits.MAX_NAME_CHARS else None
