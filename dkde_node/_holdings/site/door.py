"""A site's way in. Rows wait until they make atoms, and only atoms reach the slices and history.

So all that a node does with those, whatever its peers define, is a function of whole atoms.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.columns.units import faults
from dkde_node._density.kernels.atoms import Atoms
from dkde_node._density.kernels.sets import Floats
from dkde_node._errors import ConflictError, LimitError
from dkde_node._holdings.filing import Filing
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.room import Room
from dkde_node._holdings.site.backlog import Backlog, Members, Release, Waiting
from dkde_node._holdings.site.batching import Cell, atoms_of, batched, rows_in, sizes_of
from dkde_node._holdings.site.replacing import compared
from dkde_node._holdings.sorting import Sorting
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._protocol.history.parts import Part

_PATIENCE = 0.25  # of a window, for which a row waits for others of its own series


class Entry(NamedTuple):
    stream: LocalStream
    parts: list[Part]
    pooled: float  # rows that have just gone without their label or their tags


class Door:
    """For one request, file or flush."""

    def __init__(self, filing: Filing, *, attended: bool) -> None:
        self._filing, self._attended = filing, attended or filing.loaded
        self._stream, self._now = filing.stream, filing.around.time
        self._columns = self._stream.definition.columns
        self._least = filing.around.sizing.min_rows
        self._new: list[Waiting] = []
        self._room_left = limits.MAX_SITE_ROWS

    def add(self, values: Floats, batch: Batch, sorting: Sorting) -> None:
        rows, count = sorting.rows, len(sorting.rows)
        self._room_left -= count
        if self._room_left < 0:
            raise LimitError(
                f"under --min-rows a file holds at most {limits.MAX_SITE_ROWS:,} rows; give a "
                "larger one to `dkde push`"
            )
        owners = np.zeros(count, np.intp) if sorting.owners is None else sorting.owners[rows]
        given = (batch.weights, 1.0), (batch.counts, 1.0), (batch.times, self._now)
        weights, counts, times = (np.full(count, x) if a is None else a[rows] for a, x in given)
        patience_s = min(_PATIENCE * self._stream.window_s, limits.MAX_LABEL_WAIT_S)
        terms = self._now + patience_s, self._filing.kept_s, self._stream.new_floor, self._least
        self._new.append(
            Waiting(
                np.array(sorting.keys, object)[owners],
                values[rows],
                weights,
                counts,
                times.clip(max=self._now),
                *(np.full(count, float(term)) for term in terms),
            )
        )

    def close(self, holdings: Holdings) -> Entry:
        backlog, rows = self._backlog(), self._rows()
        cells: list[Cell] = []
        made: list[Release] = []
        if rows and backlog.is_replaced:
            backlog, rows, made = self._replacing(backlog, rows)
        backlog, rows = self._with_waiting(backlog, rows)
        pooled, stream = 0.0, self._stream
        if rows and (cells := self._cells(rows)):
            gone = rows[rows_in(cells)]
            made.append(self._release(cells, rows))
            pooled = float(
                gone.counts[made[-1].atoms.keys.repeat(made[-1].sizes) != gone.keys].sum()
            )
            rows = rows[np.setdiff1d(np.arange(len(rows)), rows_in(cells), assume_unique=True)]
            self._filing = self._filing.under(gone.keep_s.max(), gone.floors.max())
        if rows and len(rows) > limits.MAX_WAITING_ROWS:
            raise LimitError(
                f"{len(rows):,} rows of stream {stream.name!r} would wait under --min-rows, and "
                f"the limit is {limits.MAX_WAITING_ROWS:,}; send rows with fewer kinds of gaps, or "
                "with weights that are more alike"
            )
        release = made[0].plus(*made[1:]) if made else None
        stream, parts = self._filed(release.atoms, holdings) if release else (stream, [])
        is_replaceable = self._attended and (self._filing.loaded or not stream.definition.history_s)
        if release and is_replaceable and not backlog.has_forgotten:
            left_by = self._now - (1 + 2 / limits.WINDOW_SLICES) * stream.window_s
            backlog = backlog.remembering(release, left_by)
        backlog = replace(
            backlog, waiting=rows or None, pooled=backlog.pooled + pooled, checked_at=self._now
        )
        backlogs = {**stream.backlogs, self._filing.loaded: backlog}
        return Entry(replace(stream, backlogs=backlogs), parts, pooled)

    def _backlog(self) -> Backlog:
        """Atoms of other columns, or of fewer rows than are now asked for, cannot be kept."""
        held = self._stream.backlogs.get(self._filing.loaded)
        if held is None or held.columns != self._columns:
            return Backlog(self._columns, self._least)
        releases = held.releases if held.min_rows >= self._least else ()
        return replace(held, min_rows=self._least, releases=releases)

    def _rows(self) -> Waiting | None:
        if not self._new:
            return None
        rows = self._new[0].plus(*self._new[1:])
        is_bulk = self._filing.loaded or (self._attended and rows.counts.sum() >= self._least)
        return replace(rows, ripe_at=np.full(len(rows), self._now)) if is_bulk else rows

    def _replacing(self, backlog: Backlog, rows: Waiting) -> tuple[Backlog, Waiting, list[Release]]:
        if backlog.has_forgotten:
            raise ConflictError(
                f"stream {self._stream.name!r} has released over {limits.MAX_SITE_ROWS:,} rows, "
                "too many to tell under --min-rows whether a replacement gives a few away; delete "
                "the stream, and send the rows again"
            )
        earlier = backlog.releases
        backlog = replace(backlog, releases=(), is_replaced=False)
        if not earlier:
            return backlog, rows, []
        found = compared(earlier[0].plus(*earlier[1:]), rows, self._least)
        made = [self._release(found.cells, rows)] if found.cells else []
        if atoms := found.kept.atoms:  # most of their rows have just come again
            times = atoms.times.clip(min=self._now if rows.times.min() == self._now else -math.inf)
            made.append(replace(found.kept, atoms=replace(atoms, times=times)))
        backlog = replace(backlog, lingering=found.lingering, has_met_its_own=True)
        return backlog, rows[found.is_new], made

    def _with_waiting(
        self, backlog: Backlog, new: Waiting | None
    ) -> tuple[Backlog, Waiting | None]:
        if not (rows := backlog.waiting):
            return backlog, new
        is_over = rows.times + rows.keep_s.clip(min=self._filing.kept_s) <= self._now
        backlog = replace(backlog, expired=backlog.expired + float(rows.counts[is_over].sum()))
        rows = replace(rows, leasts=rows.leasts.clip(min=self._least))[~is_over]
        return backlog, rows.plus(new) if new else rows

    def _cells(self, rows: Waiting) -> list[Cell]:
        """A peer's shorter window, or its other columns, leave a row waiting."""
        found = faults(self._columns, rows.values)
        is_free = ~found["out_of_bounds"] & (rows.times > self._now - self._filing.kept_s)
        free = np.flatnonzero(is_free)
        if not len(free):
            return []
        own, slices = rows if is_free.all() else rows[free], np.empty(len(free), np.intp)
        for number, moment in enumerate(self._filing.moments(own.times)):
            slices[moment.rows] = number
        how = own, slices, self._columns
        kernels = self._filing.around.sizing.kernels
        cells = batched(*how, self._now, kernels)
        if len(rows) - len(rows_in(cells)) > limits.MAX_WAITING_ROWS:
            cells = batched(*how, math.inf, kernels)
        return [Cell(cell.key, free[cell.rows]) for cell in cells]

    def _release(self, cells: list[Cell], rows: Waiting) -> Release:
        own = rows[rows_in(cells)]
        members = Members(own.digests(), own.weights, own.counts)
        return Release(atoms_of(cells, rows, self._columns), sizes_of(cells), members)

    def _filed(self, atoms: Atoms, holdings: Holdings) -> tuple[LocalStream, list[Part]]:
        """Each by the mean time of its rows. No waiting row has a say in the number of kernels."""
        filing, stream, parts = self._filing, self._stream, []
        room = Room(stream, holdings, filing.around)
        for key in dict.fromkeys(atoms.keys):
            room.admits(key)
        sizing = room.sizing()
        for moment in filing.moments(atoms.times):
            summaries = atoms[moment.rows].summarised(self._columns, sizing.kernels, sizing.cost)
            stream, own = filing.plus(stream, summaries, moment, sizing, is_timed=True)
            parts += own
        return stream, parts


def settled(holdings: Holdings, around: Surroundings) -> Holdings:
    """After the rows that have waited long enough have been pooled, or have expired."""
    for name in holdings.streams:
        for loaded, backlog in holdings.streams[name].backlogs.items():
            stream = holdings.streams[name]
            if backlog.waiting and _is_due(backlog.waiting, backlog.checked_at, around.time):
                filing = Filing.of(stream, holdings, around, loaded)
                entry = Door(filing, attended=True).close(holdings)
                holdings = holdings.with_stream(entry.stream, entry.parts, around.time)
    return holdings


def _is_due(rows: Waiting, checked_at: float, now: float) -> bool:
    changes_at = np.concatenate([rows.ripe_at, rows.times + rows.keep_s])
    return bool(((checked_at < changes_at) & (changes_at <= now)).any())
