"""Storage format 1, to the model. It never changes, and is no longer written."""

import hashlib
import logging
import math
from collections import defaultdict
from dataclasses import replace
from sqlite3 import Connection

import msgspec
from msgspec import structs

from dkde_node._daemon import clock
from dkde_node._daemon.storage.contents import Contents
from dkde_node._daemon.storage.sealing import DamageError, unseal
from dkde_node._daemon.storage.v1_summaries import StoredBaseline, StoredSummary
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._holdings.holdings import Baseline, Holdings
from dkde_node._holdings.slices import Sizing, Slice
from dkde_node._holdings.stream import LocalStream
from dkde_node._model import definition_v1
from dkde_node._model.acknowledgement import Acknowledgement
from dkde_node._protocol.messages import Identity

_log = logging.getLogger(__name__)

_LONGEST_NAME = 200


class _Stream(msgspec.Struct):
    definition: definition_v1.DefinitionV1
    revision: int
    explicit: bool


class _Part(msgspec.Struct):
    """One label's part of a time slice. Times are Unix seconds."""

    first_at: float
    last_at: float
    loaded: bool
    summary: StoredSummary


class _Receipt(msgspec.Struct):
    accepted: int
    reasons: dict[str, int]
    notes: tuple[str, ...] = ()


def to_model(db: Connection, sizing: Sizing) -> Contents:
    slices = _slices(db)
    streams = {
        name: _stream(name, unseal(sealed, _Stream), slices.pop(name, []), sizing)
        for name, sealed in db.execute("SELECT name, record FROM streams")
    }
    if slices:
        raise DamageError("it holds data of a stream that it does not define")
    baselines = {
        name: _baseline(name, unseal(sealed, StoredBaseline))
        for name, sealed in db.execute("SELECT name, record FROM baselines")
    }
    acknowledged = {
        key: Acknowledgement(*structs.astuple(unseal(sealed, _Receipt)))
        for key, sealed in db.execute("SELECT key, record FROM receipts ORDER BY number")
    }
    node = db.execute("SELECT id, incarnation, cluster FROM node").fetchone()
    return Contents(
        node and Identity(node[0], node[1]),
        node[2] if node else "",
        dict(db.execute("SELECT id, address FROM peers")),
        Holdings(streams, baselines),
        acknowledged,
    )


def _slices(db: Connection) -> dict[str, list[Slice]]:
    """This format has only the wall clock's word for their age."""
    records: defaultdict[tuple[str, int], dict[str, _Part]] = defaultdict(dict)
    for name, number, label, sealed in db.execute(
        "SELECT stream, slice, label, record FROM summaries ORDER BY stream, slice"
    ):
        records[name, number][label] = unseal(sealed, _Part)
    slices, now = defaultdict(list), clock.now()
    for (name, number), by_label in records.items():
        latest = max(by_label.values(), key=lambda record: record.last_at)
        summaries = Summaries.of(
            {label or None: part.summary.to_model() for label, part in by_label.items()}
        )
        slices[name].append(
            Slice(number, now, now, latest.loaded, summaries, last_wall=latest.last_at)
        )
    return slices


def _stream(name: str, record: _Stream, slices: list[Slice], sizing: Sizing) -> LocalStream:
    """The rows' terms are those of the stored definition."""
    definition = definition_v1.to_model(_with_fit_names(name, record.definition))
    kept = tuple(replace(part, keep_s=definition.window_s or math.inf) for part in slices)
    stream = LocalStream(name, definition, sizing, record.revision, record.explicit, slices=kept)
    return stream.under_its_floor()


def _baseline(name: str, record: StoredBaseline) -> Baseline:
    return structs.replace(record, definition=_with_fit_names(name, record.definition)).to_model()


def _with_fit_names(stream: str, stored: definition_v1.DefinitionV1) -> definition_v1.DefinitionV1:
    """A table's header could name a column past the limit. All nodes shorten such a name alike."""
    columns = []
    for column in stored.columns:
        name = column.name
        if not 1 <= len(name) <= _LONGEST_NAME:
            name = f"{name[: _LONGEST_NAME - 9]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"
            _log.warning(
                "a column of stream %r had a name of %d characters, which no peer could read; "
                "its rows are kept, under the name %r",
                *(stream, len(column.name), name),
            )
        columns.append(structs.replace(column, name=name))
    return structs.replace(stored, columns=tuple(columns))
