"""The one way in. Every source's rows are checked here, and a bad one is counted by its fault."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.columns.units import faults
from dkde_node._density.kernels.grouping import summarise_groups
from dkde_node._density.kernels.sets import Floats
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.room import Room
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Column
from dkde_node._model.names import Label
from dkde_node._model.offered import Offered

_REJECTED = object()


@dataclass(frozen=True, slots=True)
class Intake:
    stream: LocalStream
    accepted: int
    reasons: Counter[str]
    unlabelled: int  # of the accepted rows, those whose label did not fit


def ingest(
    stream: LocalStream,
    offered: Offered,
    batches: Iterable[Batch],
    holdings: Holdings,
    around: Surroundings,
    *,
    loaded: bool = False,
    unattended: bool = False,
) -> Intake:
    """An `unattended` source reads no receipt, so a row whose label does not fit counts without."""
    places = offered.places_in(stream.definition)
    if places is None:
        raise offered.mismatch(stream.name, stream.definition)
    columns, room = stream.definition.columns, Room(stream, holdings, around)
    accepted, unlabelled, reasons = 0, 0, Counter[str]()
    for batch in batches:
        values, weights = batch.values[:, places], batch.weights
        rows = _screen(columns, values, weights, reasons)
        labels, owners = _by_label(batch, rows)
        groups: dict[Label, int] = {}  # how many rows each label takes
        fates: list[object] = []
        sizes = [len(rows)] * len(labels) if owners is None else np.bincount(owners).tolist()
        for label, size in zip(labels, sizes, strict=True):
            fault = _label_fault(label, batch.labels is not None, room)
            if fault and not (unattended and label):
                reasons[fault] += size
                fates.append(_REJECTED)
                continue
            if fault:
                room.admits(None)
                unlabelled += size
            kept = None if fault else label
            groups[kept] = groups.get(kept, 0) + size
            fates.append(kept)
        if not groups:
            continue
        taken = sum(groups.values())
        if owners is not None:
            ranks: dict[object, int] = {fate: at for at, fate in enumerate([*groups, _REJECTED])}
            by_row = np.array([ranks[fate] for fate in fates], dtype=np.int32)[owners]
            rows = rows[by_row.argsort(kind="stable")[:taken]]
        if owners is not None or taken < len(values):
            values, weights = values[rows], None if weights is None else weights[rows]
        elif weights is not None:
            weights = weights.copy()  # kernels may keep them
        sizing = room.sizing()
        summaries = summarise_groups(columns, values, weights, groups, sizing.kernels, sizing.cost)
        stream = stream.plus(summaries, sizing, around.now, loaded=loaded)
        accepted += taken
    if stream.handed_floor:
        stream = replace(stream, handed_floor=0.0)
    return Intake(stream, accepted, reasons, unlabelled)


def _screen(
    columns: tuple[Column, ...], values: Floats, weights: Floats | None, reasons: Counter[str]
) -> NDArray[np.intp]:
    """The rows with sound values and weights."""
    found = {} if _are_plainly_sound(columns, values) else faults(columns, values)
    if weights is not None:
        found["bad_weight"] = ~((weights >= limits.MIN_WEIGHT) & (weights <= limits.MAX_WEIGHT))
    if not found:
        return np.arange(len(values))
    good = np.ones(len(values), dtype=bool)
    for reason, bad in found.items():
        if count := int(np.count_nonzero(bad & good)):
            reasons[reason] += count
            good &= ~bad
    return np.flatnonzero(good)


def _are_plainly_sound(columns: tuple[Column, ...], values: Floats) -> bool:
    """A quick test for the usual case. NaN fails it."""
    is_plain = all(c.scale == "linear" and c.lower is None and c.upper is None for c in columns)
    return is_plain and bool(np.abs(values).max(initial=0) <= limits.MAX_MAGNITUDE)


def _by_label(batch: Batch, rows: NDArray[np.intp]) -> tuple[list[Label], NDArray[np.intp] | None]:
    """The labels of these rows, and each row's place among them, unless all have the same.

    They come in the order of first appearance, so that it is the latecomers that a limit rejects.
    """
    given = batch.labels
    if given is None:
        return [None] if len(rows) else [], None
    if len(rows) < len(given):
        given = list(map(given.__getitem__, rows.tolist()))
    places = {label: at for at, label in enumerate(dict.fromkeys(given))}
    if len(places) < 2:
        return list(places), None
    return list(places), np.fromiter(map(places.__getitem__, given), np.intp, len(given))


def _label_fault(label: Label, expected: bool, room: Room) -> str | None:
    if expected and not label:
        return "missing_label"
    if label and len(label) > limits.MAX_NAME_CHARS:
        return "label_too_long"
    return None if room.admits(label) else "too_many_labels"
