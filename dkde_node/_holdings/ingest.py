"""The one way in. Every source's rows are checked here, and a bad one is counted by its fault."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.columns.units import faults
from dkde_node._density.kernels.sets import Floats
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
        groups: dict[Label, list[NDArray[np.intp]]] = {}
        for label, rows in _by_label(batch, _screen(columns, values, weights, reasons)):
            fault = _label_fault(label, batch.labels is not None, room)
            if fault and not (unattended and label):
                reasons[fault] += len(rows)
                continue
            if fault:
                room.admits(None)
                unlabelled += len(rows)
            groups.setdefault(None if fault else label, []).append(rows)
            accepted += len(rows)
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
                for label, parts in groups.items()
                for rows in [np.concatenate(parts)]
            }
            stream = replace(stream, sizing=sizing).plus(summaries, around.now, loaded=loaded)
    if stream.handed_floor:
        stream = replace(stream, handed_floor=0.0)
    return Intake(stream, accepted, reasons, unlabelled)


def _screen(
    columns: tuple[Column, ...], values: Floats, weights: Floats | None, reasons: Counter[str]
) -> NDArray[np.intp]:
    """The rows with sound values and weights."""
    found = faults(columns, values)
    if weights is not None:
        found["bad_weight"] = ~((weights >= limits.MIN_WEIGHT) & (weights <= limits.MAX_WEIGHT))
    good = np.ones(len(values), dtype=bool)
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
