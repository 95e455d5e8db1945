"""Rows into a stream. Each bad row is rejected and counted under its first fault."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.columns.units import faults
from dkde_node._density.kernels.summary import Summary
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.room import Room
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Column
from dkde_node._model.names import Label
from dkde_node._model.offered import Offered


@dataclass(frozen=True, slots=True)
class Intake:
    stream: LocalStream
    accepted: int
    reasons: Counter[str]


def ingest(
    stream: LocalStream,
    offered: Offered,
    batches: Iterable[Batch],
    holdings: Holdings,
    around: Surroundings,
    *,
    loaded: bool = False,
) -> Intake:
    places = offered.places_in(stream.definition)
    if places is None:
        raise offered.mismatch(stream.name, stream.definition)
    columns, room = stream.definition.columns, Room(stream, holdings, around)
    accepted, reasons = 0, Counter[str]()
    for batch in batches:
        values, weights = batch.values[:, places], batch.weights
        good = _screen(columns, replace(batch, values=values), reasons)
        groups = {}
        for label, rows in _by_label(batch, good):
            fault = _label_fault(label, batch.labels is not None, room)
            if fault is None:
                groups[label] = rows
                accepted += len(rows)
            else:
                reasons[fault] += len(rows)
        if groups:
            sizing = room.sizing()
            summaries = {
                label: Summary.of_rows(
                    columns,
                    values[rows],
                    None if weights is None else weights[rows],
                    sizing.kernels,
                    sizing.cost,
                )
                for label, rows in groups.items()
            }
            stream = replace(stream, sizing=sizing).plus(summaries, around.now, loaded=loaded)
    return Intake(stream, accepted, reasons)


def _screen(columns: tuple[Column, ...], batch: Batch, reasons: Counter[str]) -> NDArray[np.intp]:
    """The rows with sound values and weights."""
    found = faults(columns, batch.values)
    if batch.weights is not None:
        sound = (batch.weights >= limits.MIN_WEIGHT) & (batch.weights <= limits.MAX_WEIGHT)
        found["bad_weight"] = ~sound
    good = np.ones(len(batch), dtype=bool)
    for reason, bad in found.items():
        if count := int(np.count_nonzero(bad & good)):
            reasons[reason] += count
            good &= ~bad
    return np.flatnonzero(good)


def _by_label(batch: Batch, rows: NDArray[np.intp]) -> Iterator[tuple[Label, NDArray[np.intp]]]:
    """In the order of first appearance, so that it is the latecomers that a limit rejects."""
    if batch.labels is None:
        if len(rows):
            yield None, rows
        return
    groups: dict[Label, list[int]] = {}
    for row in rows.tolist():
        groups.setdefault(batch.labels[row], []).append(row)
    for label, members in groups.items():
        yield label, np.array(members)


def _label_fault(label: Label, expected: bool, room: Room) -> str | None:
    if expected and not label:
        return "missing_label"
    if label and len(label) > limits.MAX_NAME_CHARS:
        return "label_too_long"
    return None if room.admits(label) else "too_many_labels"
