"""The readings of cumulative series in storage format 2."""

from sqlite3 import Connection

import msgspec
import numpy as np

from dkde_node._daemon.storage.sealing import seal, unseal
from dkde_node._model.readings import Buckets, Reading, Readings, Run

SCHEMA = "CREATE TABLE readings (key BLOB PRIMARY KEY, record BLOB NOT NULL);"


class _Buckets(msgspec.Struct, array_like=True):
    table: bytes
    total: float | None
    extremes: tuple[float, float]
    reached: tuple[bool, bool]


class _Reading(msgspec.Struct, omit_defaults=True):
    """Of a series, if it has buckets, and otherwise of a run."""

    heard_at: float
    time_ns: int
    buckets: _Buckets | None = None
    since_ns: int = 0
    step_s: float | None = None


def to_model(db: Connection) -> Readings:
    rows = db.execute("SELECT key, record FROM readings")
    return Readings.of({key: _read(unseal(sealed, _Reading, (key,))) for key, sealed in rows})


def from_model(db: Connection, was: Readings, new: Readings) -> None:
    """Write what differs."""
    if was is new:
        return
    before, after = was.by_key, new.by_key
    db.executemany("DELETE FROM readings WHERE key = ?", zip(before.keys() - after.keys()))
    db.executemany(
        "INSERT INTO readings VALUES (?, ?) "
        "ON CONFLICT (key) DO UPDATE SET record = excluded.record",
        ((key, seal(_spelled(r), (key,))) for key, r in after.items() if before.get(key) is not r),
    )


def _read(stored: _Reading) -> Reading | Run:
    if (own := stored.buckets) is None:
        return Run(stored.heard_at, stored.time_ns, stored.since_ns, stored.step_s)
    table = np.frombuffer(own.table, "<f8").reshape(-1, 3)
    buckets = Buckets(table, own.total, own.extremes, own.reached)
    return Reading(stored.heard_at, stored.time_ns, buckets)


def _spelled(reading: Reading | Run) -> _Reading:
    if isinstance(reading, Run):
        return _Reading(reading.heard_at, reading.time_ns, None, reading.since_ns, reading.step_s)
    own = reading.buckets
    buckets = _Buckets(own.table.astype("<f8").tobytes(), own.total, own.extremes, own.reached)
    return _Reading(reading.heard_at, reading.time_ns, buckets)
