"""The one way in. Every source's rows are checked here, and a bad one is counted by its fault."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.columns.units import faults
from dkde_node._density.kernels.gaps import summarise_counted
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._errors import InputError
from dkde_node._holdings.delivering import deliverable
from dkde_node._holdings.filing import Filing
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.recording import check_room
from dkde_node._holdings.room import Room
from dkde_node._holdings.site.door import Door
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.sorting import Sorter
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._holdings.timing import Rows, moments, time_faults
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Column, Definition
from dkde_node._model.offered import Offered
from dkde_node._model.series import SeriesKey
from dkde_node._protocol.history.parts import Part


@dataclass(frozen=True, slots=True)
class Intake:
    stream: LocalStream
    accepted: int
    reasons: Counter[str]
    unlabelled: int  # of the accepted rows, those whose label did not fit
    overflowed: int  # and those that count under `other`
    ignored_tags: list[str]  # that the stream does not have
    parts: list[Part]  # the rows, as they go into the history
    pooled: float  # rows that a site has released without their label or their tags


def ingest(
    stream: LocalStream,
    offered: Offered,
    batches: Iterable[Batch],
    holdings: Holdings,
    around: Surroundings,
    *,
    loaded: bool = False,
    unattended: bool = False,
    noting: Callable[[Rows], None] | None = None,  # is told which rows of each batch are taken
) -> Intake:
    """An `unattended` source reads no receipt, so a row whose label does not fit counts without."""
    if holdings.dispatches is not None:
        stream, around = deliverable(stream), replace(around, offset_s=holdings.dispatches.offset_s)
    definition = stream.definition
    places = offered.places_in(definition)
    if places is None:
        raise offered.mismatch(stream.name, definition)
    unknown = [tag for tag in offered.tags if tag not in definition.tags]
    if unknown and not unattended:
        raise _unknown_tags(stream, unknown)
    ignored: list[str] = []
    filing = Filing.of(stream, holdings, around, loaded)
    if recorded := filing.recorded:
        check_room(holdings)
    door = Door(filing, attended=not unattended) if around.sizing.min_rows else None
    columns, room = definition.columns, Room(stream, holdings, around)
    accepted, reasons, parts = 0, Counter[str](), list[Part]()
    sorter = Sorter(definition.tags, room, reasons, unattended)
    for batch in batches:
        ignored = [tag for tag in unknown if tag in ignored or tag in batch.tags]
        values = batch.values[:, places]
        rows = _screen(definition, values, batch, around.time, filing.kept_s, reasons)
        sorting = sorter.of(batch, rows)
        if noting is not None:
            noting(sorting.rows)
        if not len(sorting.rows):
            continue
        accepted += len(sorting.rows)
        if door is not None:
            door.add(values, batch, sorting)
            continue
        sizing = room.sizing()
        for moment in moments(sorting.rows, batch.times, definition, around, recorded):
            order, groups = sorting.grouped(moment.rows)
            summaries = _summarised(columns, values, batch, order, groups, sizing)
            stream, own = filing.plus(stream, summaries, moment, sizing, batch.times is not None)
            parts += own
    pooled = 0.0
    if door is not None and accepted:
        stream, parts, pooled = door.close(holdings)
    if stream.handed_floor:
        stream = replace(stream, handed_floor=0.0)
    shortfalls = sorter.unlabelled, sorter.overflowed, ignored
    return Intake(stream, accepted, reasons, *shortfalls, parts, pooled)


def _summarised(
    columns: tuple[Column, ...],
    values: Floats,
    batch: Batch,
    order: Rows,
    groups: dict[SeriesKey, int],
    sizing: Sizing,
) -> Summaries:
    is_all = len(order) == len(values) and len(groups) == 1 and batch.times is None
    weights, counts = (None if own is None else own[order] for own in (batch.weights, batch.counts))
    rows = values if is_all else values[order]
    return summarise_counted(columns, rows, weights, counts, groups, sizing.kernels, sizing.cost)


def _unknown_tags(stream: LocalStream, tags: list[str]) -> InputError:
    if len(stream.definition.tags) + len(tags) > limits.MAX_TAGS:
        remedy = f"a stream has at most {limits.MAX_TAGS}, so leave some out"
    else:
        remedy = "define it again with these among its `tags`, which keeps its data"
    return InputError(
        f"stream {stream.name!r} has the tags {list(stream.definition.tags)}, but the rows have "
        f"{tags}; {remedy}"
    )


def _screen(
    definition: Definition,
    values: Floats,
    batch: Batch,
    now: float,
    kept_s: float,
    reasons: Counter[str],
) -> Rows:
    """The rows with sound values, weights and times."""
    columns, weights = definition.columns, batch.weights
    found = {} if _are_plainly_sound(columns, values) else faults(columns, values)
    if found and definition.missing == "keep":
        found["missing"] = np.asarray(np.isnan(values).all(axis=1))
    if weights is not None:
        found["bad_weight"] = ~((weights >= limits.MIN_WEIGHT) & (weights <= limits.MAX_WEIGHT))
    if (counts := batch.counts) is not None:
        total = counts if weights is None else counts * weights
        found["bad_count"] = ~((counts >= limits.MIN_WEIGHT) & (total <= limits.MAX_WEIGHT))
    if batch.times is not None:
        found |= time_faults(batch.times, now, kept_s)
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
